"""Fair, repeatable comparisons of LLM-driven program search strategies.

The names in `__all__`, with `samplers` and `trend`, are the public interface. The rest is private.
"""

import lazy_loader

from autoresearch_bench.version import __version__ as __version__

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
