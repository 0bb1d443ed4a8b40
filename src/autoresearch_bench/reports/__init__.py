"""Renders the results of `analysis` as text, JSON, HTML, LaTeX, CSV and charts.

Start with `compare/comparison.py`, which offers each form of a comparison.
"""
