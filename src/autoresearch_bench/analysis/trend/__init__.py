"""Finds the series of runs in MLflow that are getting worse. Start reading in analyzer.py."""
