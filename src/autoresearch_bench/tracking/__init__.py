"""Copies runs from their journals to MLflow, and reads them back. Start reading in writer.py.

This is the only importer of MLflow, and imports it only when a store is opened.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
