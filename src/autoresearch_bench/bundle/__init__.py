"""Packs a study for a reviewer, and scores its winners again. docs/results.md describes a bundle.

Start with `packer`, which writes one. `reader` opens one, and `verifier` scores its winners.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
