"""Samplers: the search algorithms that choose each trial's prompt. docs/samplers.md explains each.

Start with base.py, which has the interface. builtin/ has the built-in samplers, loading.py builds a sampler
from its settings, and identity.py hashes its code.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
