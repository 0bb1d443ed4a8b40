"""Finds evaluators that reward nonsense, by replaying the initial program's answers with damage.

Start with auditor.py. `inside` is the code that is added to the audited program.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
