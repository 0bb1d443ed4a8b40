"""Turns settings into finished runs, in three steps.

1. `compose` makes a config for each run, from Hydra overrides or an experiment file.
2. `plan` loads and checks all that the configs name, and matches them with a stored sweep on resume.
3. `execute` starts the services and drives the runs. Start reading at `execute/driver.py`.

Nothing here prints. Progress goes to a `Display`, notes go to the log, and the outcome is a `SweepReport`.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
