"""The HTTP server that a framework takes for its model server and its evaluator.

Start reading at server.py, which hands each request to the run's session in session.py.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
