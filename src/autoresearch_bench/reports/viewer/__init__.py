"""Shows a study: as a site that `view` serves, as a file that needs no server, and one trial as text.

Start with `site.py`, which answers all that the pages ask for. `server.py` and `files.py` only deliver that.
`templates/` renders the comparison, and the scripts in `page/` render runs and trials.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
