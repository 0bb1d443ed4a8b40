"""From format 2 (release 0.2.0) to format 3."""

from __future__ import annotations

from typing import Any

_RELEASES = {1: "0.1.0", 2: "0.2.0"}
"""By the format that they wrote. Both called themselves 0.1.0."""
_KEPT_OF_EVALUATOR = (
    "files",
    "parameters",
    "dependencies",
    "entrypoint",
    "function_name",
    "suffix",
    "build",
    "candidate_files",
)
_KINDS = {"function": "openevolve", "shinka": "shinka", "printing": "skydiscover"}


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
    return {**_with_release(fields), "problems": list(map(_packed_problem, fields["problems"]))}


def _packed_problem(packed: dict[str, Any]) -> dict[str, Any]:
    stored = packed["definition"]["evaluator"]
    evaluator = {name: stored[name] for name in _KEPT_OF_EVALUATOR} | {"format": _evaluator_format(stored)}
    definition = {**packed["definition"], "evaluator": evaluator}
    return {**packed, "definition": definition, "unhashed_files": stored["side_files"]}


def _evaluator_format(stored: dict[str, Any]) -> dict[str, Any]:
    if stored["takes"] == "function":
        return {"kind": "callable"}
    if stored["takes"] == "path":
        old = stored["convention"]
        cascade = {"thresholds": old["thresholds"]} if old["style"] == "function" else {}
        return {"kind": _KINDS[old["style"]], "metric": old["metric"], "config": old["config"], **cascade}
    program = {"kind": "function", "harness": stored["harness"]}
    if stored["run"]:
        program = {"kind": "command", "run": stored["run"]}
    return {
        "kind": "output",
        "program": program,
        "instances": stored["instances"],
        "anytime": stored["anytime"],
    }


def _with_release(fields: dict[str, Any]) -> dict[str, Any]:
    return {**fields, "package_version": _RELEASES[fields["format_version"]]}
