"""Brings data of earlier formats up to today's as it is read. No file is rewritten.

This is the only package that names a release or an old format. Start with `chain`, which lists the pure
functions from each format to the next. The other modules freeze the old rules for seeds and hashes, and
serve only to read and to verify. What a release stored never changes, so neither does what is read here.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
