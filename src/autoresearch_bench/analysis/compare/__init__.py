"""Compares stored runs at equal spend, and returns a typed `Report`. docs/comparing.md explains each figure.

Start with `build.py`, which calls the rest in order, and `report.py`, which has the records of the result.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
