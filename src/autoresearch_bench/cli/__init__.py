"""The commands, one module for each, and what they print. Start reading at `main.py`."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
