"""Plans a study and stops it early. docs/comparing.md explains both.

`sample_size.py` is the `plan` command. For `study.stop_early`, `design.py` fixes the rule at launch,
`interim.py` says where a study stands under it, and `verdicts.py` judges a report by it.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
