"""Withholds each verdict that something other than merit could explain. docs/comparing.md lists the threats.

`find.py` finds them, `bounds.py` says which scores the runs in doubt could have had, and `withhold.py`
applies the threats to a report's tables. `exploratory.py` marks what was chosen after the sweep had run.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
