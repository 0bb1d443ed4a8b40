"""Which OpenEvolve evaluators can score otherwise than in release 0.1.0, and why.

Their hash changes, so that old and new scores are not pooled. Stored hashes depend on these rules.
"""

from __future__ import annotations

import ast
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from autoresearch_bench.core.evaluators import Convention, Evaluator
from autoresearch_bench.problems.source import identifiers, mentions, nodes

_ERROR_KEYS = ("error", "error_message")
_ARTIFACT_METHODS = {"get_artifact_keys", "get_artifact_size", "get_total_artifact_size"}
_CORRECTIONS = {
    "blank_error": "a score of 0 with an empty `error` is a failure",
    "artifact_methods": "`EvaluationResult` has all its methods",
}


def evaluator_sources(files: Mapping[str, bytes], side_files: Collection[str]) -> list[str]:
    """That of evaluator.py and of the modules that it names, directly or through others."""
    code = {name: data for name, data in files.items() if name.endswith(".py") and name not in side_files}
    sources, wanted = [], [name for name in code if name == "evaluator.py"]
    while wanted:
        found = [code.pop(name).decode(errors="replace") for name in wanted]
        named = set[str]().union(*map(mentions, found))
        wanted = [name for name in code if {name, *Path(name).with_suffix("").parts} & named]
        sources += found
    return sources


def corrections_for(sources: list[str]) -> tuple[str, ...]:
    """Those that can change a score of this code. Other evaluators keep the hash that they had."""
    applies = {
        "blank_error": any(map(_may_give_a_blank_error, sources)),
        "artifact_methods": any(_ARTIFACT_METHODS & identifiers(source) for source in sources),
    }
    return tuple(name for name in _CORRECTIONS if applies[name])


def changes_since_first_release(evaluator: Evaluator, stored_hash: str | None) -> list[str]:
    """How the evaluator is now read otherwise, if that is all that sets it apart from the stored one."""
    if stored_hash != replace(evaluator, convention=Convention()).hash:
        return []
    return list(_departures(evaluator.convention))


def _departures(convention: Convention) -> Iterator[str]:
    if convention.thresholds:
        yield "its cascade of stages is run"
    if convention.config:
        yield "it gets its sections of config.yaml"
    yield from (_CORRECTIONS[name] for name in convention.corrections)


def _may_give_a_blank_error(source: str) -> bool:
    """True unless each use of an error's key stands in a dict, beside a text that cannot be empty."""
    uses = safe_uses = 0
    for node in nodes(source):
        match node:
            case ast.Constant(value=key) | ast.keyword(arg=key) if key in _ERROR_KEYS:
                uses += 1
            case ast.Dict(keys=keys, values=values):
                safe_uses += sum(map(_is_worded_error, keys, values))
    return uses > safe_uses


def _is_worded_error(key: ast.expr | None, value: ast.expr) -> bool:
    parts = value.values if isinstance(value, ast.JoinedStr) else [value]
    has_words = any(isinstance(part, ast.Constant) and part.value != "" for part in parts)
    return isinstance(key, ast.Constant) and key.value in _ERROR_KEYS and has_words
