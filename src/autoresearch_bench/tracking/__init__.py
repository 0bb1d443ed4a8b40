"""Copies runs from their journals to MLflow, and reads them back. Start reading in writer.py.

This is the only importer of MLflow, and imports it only when a store is opened.
"""

from autoresearch_bench.tracking.backend.uri import resolve_uri
from autoresearch_bench.tracking.writer import RunWriter

__all__ = ["RunWriter", "resolve_uri"]
