"""Renders a comparison's `Report` as text, a page, LaTeX, CSV, charts and a notebook's table.

Start with `comparison.py`. `tables.py` lays out one ranking, and `grid.py` the problems by strategies.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
