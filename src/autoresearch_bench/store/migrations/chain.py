"""The migrations of each kind of stored file, in order. A new format adds one to each."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

from autoresearch_bench.core import BenchError
from autoresearch_bench.store.files import FORMAT_VERSION
from autoresearch_bench.store.migrations import v1_to_v2, v2_to_v3

FileKind = Literal["journal", "result", "manifest", "index"]

UNMARKED_VERSION = 1
"""The format of journal lines before any names one. Format 1 does so only in a line that may be lost."""

_MIGRATIONS: dict[FileKind, list[Callable[[dict[str, Any]], dict[str, Any]]]] = {
    "journal": [v1_to_v2.journal_line, v2_to_v3.journal_line],
    "result": [v1_to_v2.result, v2_to_v3.result],
    "manifest": [v1_to_v2.manifest, v2_to_v3.manifest],
    "index": [dict, v2_to_v3.index],  # Format 1 had no bundles.
}


def version_of(fields: Any, path: Path) -> int:
    """Returns the `format_version` of a stored object. Raises `BenchError` if it has none, or a newer one."""
    version = fields.get("format_version") if isinstance(fields, dict) else None
    if not isinstance(version, int) or version < 1:
        raise BenchError(f"{path} has no valid `format_version`.")
    if version > FORMAT_VERSION:
        raise BenchError(
            f"{path} is in format {version}, and this version reads up to format {FORMAT_VERSION}. "
            "Upgrade autoresearch-bench."
        )
    return version


def migrate_file(kind: FileKind, fields: Any, path: Path) -> dict[str, Any]:
    """Converts a JSON file's content from the format that it names to today's."""
    return migrate(kind, fields, version_of(fields, path))


def migrate(kind: FileKind, fields: dict[str, Any], version: int) -> dict[str, Any]:
    """Converts an object that was stored in that format to today's. `format_version` is left as it was."""
    for migration in _MIGRATIONS[kind][version - 1 :]:
        fields = migration(fields)
    return fields
