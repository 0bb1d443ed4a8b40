"""Statistics as pure functions over arrays: tests, confidence intervals, stopping bounds and sample sizes.

Nothing here knows of runs or files. Start with `significance.py`, the rank test behind every verdict.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
