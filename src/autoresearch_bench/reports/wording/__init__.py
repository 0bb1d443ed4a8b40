"""The words and numbers that a comparison's text, page, LaTeX and CSV share.

`answer.py` has the opening sentences, `notes.py` what stands around a table, `stopping.py` what is said of a
stopping rule, and `numbers.py` the formats of scores.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
