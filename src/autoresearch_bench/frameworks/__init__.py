"""Runs other frameworks, and any other command, on the meter of our own samplers.

docs/frameworks.md is the manual. Start reading at searcher.py; adapters/ holds the presets.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
