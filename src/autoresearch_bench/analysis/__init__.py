"""Turns stored runs into typed results: comparisons, studies, trends and overviews.

`stats` does the arithmetic, and `reports` renders the results. Start with `compare/build.py`.
"""
