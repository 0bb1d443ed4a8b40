"""From format 2 (release 0.2.0) to format 3."""

from __future__ import annotations

from typing import Any

_RELEASES = {1: "0.1.0", 2: "0.2.0"}
"""By the format that they wrote. Both called themselves 0.1.0."""


def journal_line(line: dict[str, Any]) -> dict[str, Any]:
    return _with_release(line) if line["type"] in ("run", "launch") else line


def result(fields: dict[str, Any]) -> dict[str, Any]:
    return {**fields, "package_versions": [_RELEASES[fields["format_version"]]]}


def manifest(fields: dict[str, Any]) -> dict[str, Any]:
    starts = {
        path: {"program": start["program"], "start": {"source": start["source"], "spend": start["spend"]}}
        for path, start in fields["starts"].items()
    }
    return {**_with_release(fields), "starts": starts}


def index(fields: dict[str, Any]) -> dict[str, Any]:
    return _with_release(fields)


def _with_release(fields: dict[str, Any]) -> dict[str, Any]:
    return {**fields, "package_version": _RELEASES[fields["format_version"]]}
