"""From format 2 (release 0.2.0) to format 3.

Format 2 gives its release as 0.1.0. Its launches have no `package_version`, `packages` or `weights`, and its
bundles' evaluators no `format`. It stored in clear a key in a URL's query, and secrets in other settings.
"""

import re
from typing import Any

from autoresearch_bench.runtime import redact_url, without_secrets

_RELEASES = {1: "0.1.0", 2: "0.2.0"}
"""By the format that they wrote. Both called themselves 0.1.0."""
_KINDS = {"function": "openevolve", "shinka": "shinka", "printing": "skydiscover"}
_URL = re.compile(r"\b\w+://\S+\?\S+")


def journal_line(line: dict[str, Any]) -> dict[str, Any]:
    match line["type"]:
        case "run":
            return _without_url_keys(_with_isolation(_with_release(line)))
        case "launch":
            return _without_url_keys(_with_release(line))
        case "reply" if line.get("parameters"):
            return {**line, "parameters": without_secrets(line["parameters"])}
        case "end":
            return _without_url_keys(line)
    return line


def result(fields: dict[str, Any]) -> dict[str, Any]:
    versions = [_RELEASES[fields["format_version"]]]
    return {**_without_url_keys(_with_isolation(fields)), "package_versions": versions}


def manifest(fields: dict[str, Any]) -> dict[str, Any]:
    starts = {path: {"program": start["program"], "start": start} for path, start in fields["starts"].items()}
    return {**_with_release(fields), "starts": starts, "runs": list(map(_without_url_keys, fields["runs"]))}


def index(fields: dict[str, Any]) -> dict[str, Any]:
    return {**_with_release(fields), "problems": list(map(_packed_problem, fields["problems"]))}


def asks_consent_to_share(releases: list[str]) -> bool:
    """Tells whether one of a run's releases lets a program share its evaluator's process only by consent."""
    return not set(releases) <= set(_RELEASES.values())


def _packed_problem(packed: dict[str, Any]) -> dict[str, Any]:
    stored = packed["definition"]["evaluator"]
    evaluator = {**stored, "format": _evaluator_format(stored)}  # Keys that have gone are not read.
    evaluator["isolation"] = "apart" if stored["takes"] == "output" else "shared"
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
    return {"kind": "output", "program": program, **{key: stored[key] for key in ("instances", "anytime")}}


def _with_release(fields: dict[str, Any]) -> dict[str, Any]:
    return {**fields, "package_version": _RELEASES[fields["format_version"]]}


def _with_isolation(fields: dict[str, Any]) -> dict[str, Any]:
    """Adds the run's isolation, which these releases recorded only as a caution."""
    is_shared = any("could change its own score" in caution for caution in fields.get("cautions", ()))
    return {**fields, "isolation": "shared" if is_shared else "apart"}


def _without_url_keys(fields: dict[str, Any]) -> dict[str, Any]:
    """Hides keys in a URL's query and secrets in the settings, which these releases stored in clear."""

    def hidden(name: str, value: Any) -> Any:
        if name in ("config", "swept") and isinstance(value, dict):
            return without_secrets(value)
        if isinstance(value, dict) and "parameters" not in name:  # Those decide scores.
            return _without_url_keys(value)
        if name.endswith("base_url") and isinstance(value, list):
            return list(map(redact_url, value))
        if name.endswith(("base_url", "uri", "error")) and isinstance(value, str):
            return _URL.sub(lambda url: redact_url(url[0]), value)
        return value

    return {name: hidden(name, value) for name, value in fields.items()}
