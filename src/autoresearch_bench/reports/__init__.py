"""Renders the results of `analysis` as text, JSON, HTML, LaTeX, CSV and charts.

Start with `compare/comparison.py`, which offers each form of a comparison.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
