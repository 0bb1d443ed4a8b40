"""Renders a comparison's `Report` as text, a page, LaTeX, CSV and charts. Start with `comparison.py`."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
