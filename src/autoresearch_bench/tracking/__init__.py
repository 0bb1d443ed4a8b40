"""MLflow as a view of the journals. MLflow itself is imported only when a store is opened."""

from autoresearch_bench.tracking.backend.uri import resolve_uri
from autoresearch_bench.tracking.writer import RunWriter

__all__ = ["RunWriter", "resolve_uri"]
