"""Shows runs and trials: as text for `show`, and as the explorer page."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
