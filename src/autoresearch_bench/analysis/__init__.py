"""Turns stored runs into typed results: comparisons, studies, trends and overviews.

`stats` does the arithmetic, and `reports` renders the results. Start with `compare/build.py`.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
