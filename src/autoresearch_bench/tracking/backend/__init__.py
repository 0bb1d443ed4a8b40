"""Talks to an MLflow store, and knows nothing of journals."""
