"""The only importer of Ray: client actors, and evaluation tasks across nodes.

`session` connects to Ray. `clients` then sends model requests, and `evaluation_pool` evaluates programs.
Both import Ray, which reads some settings as it is imported, so import them only once a `RaySession` is
connected.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
