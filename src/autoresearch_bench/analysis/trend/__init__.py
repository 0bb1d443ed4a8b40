"""Finds the series of runs in MLflow that are getting worse. Start reading in analyzer.py."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
