"""Renders a comparison's `Report` as text, a page, LaTeX, CSV and charts. Start with `comparison.py`."""
