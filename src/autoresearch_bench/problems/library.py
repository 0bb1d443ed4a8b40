"""Loads problems from the installed autoresearch-problems library. Its own runner is never used."""

from __future__ import annotations

import importlib
import importlib.util
import re
from collections.abc import Iterable
from typing import Any

from autoresearch_bench.config.validation import validate
from autoresearch_bench.core.errors import BenchError
from autoresearch_bench.problems.definition import DEFAULT, ProblemDefinition
from autoresearch_bench.problems.library_notes import CAUTIONS, RECORDS_BEHIND_SCORES
from autoresearch_bench.problems.spec import Spec

PACKAGE = "autoresearch_problems"
INSTALL = (
    'pip install "autoresearch-problems @ git+https://github.com/vicruz99/autoresearch-problems'
    '@f6970488eba96a544254a742dcd006f4410912ed"'
)

_NUMBER = re.compile(r"(?<![\w.])\d+(\.\d+)?(?!\w|\.\d)")


def is_installed() -> bool:
    return importlib.util.find_spec(PACKAGE) is not None


def library_ids() -> list[str]:
    return [str(problem_id) for problem_id in _registry().list_problems()]


def read_library_problem(problem_id: str) -> ProblemDefinition:
    registry = _registry()
    try:
        loaded = registry.load(problem_id)
    except Exception as error:
        parent = problem_id.rpartition("/")[0]
        fix = f"Use {parent} with problem.parameters." if parent in library_ids() else "Choose another."
        raise BenchError(
            f"autoresearch-problems lists {problem_id} but cannot load it ({error}). {fix}"
        ) from error
    fields = {name: getattr(loaded, name, None) for name in Spec.model_fields} | {"name": problem_id}
    spec = validate(
        Spec, {name: value for name, value in fields.items() if value is not None}, lambda _: problem_id
    )
    records = RECORDS_BEHIND_SCORES.get(problem_id, (spec.known_best_score,))
    hidden = [record for record in records if record and record not in spec.parameters.values()]
    prompts = _variants(loaded.initial_prompt, loaded.initial_prompts) or {DEFAULT: spec.description}
    return ProblemDefinition(
        spec=spec,
        files={"evaluator.py": loaded.evaluator_code.encode()},
        programs=_variants(loaded.initial_program, loaded.initial_programs),
        prompts={name: _redact_records(hidden, prompt) for name, prompt in prompts.items()},
        cautions=(CAUTIONS[problem_id],) if problem_id in CAUTIONS else (),
    )


def _registry() -> Any:
    if not is_installed():
        raise BenchError(f"The library autoresearch-problems is not installed. Install it with:\n  {INSTALL}")
    try:
        return importlib.import_module(PACKAGE).registry
    except Exception as error:
        raise BenchError(
            f"autoresearch-problems cannot be imported ({error}). Install it again with:\n  {INSTALL}"
        ) from error


def _variants(default: str | None, named: dict[str, str]) -> dict[str, str]:
    return ({DEFAULT: default} if default else {}) | named


def _redact_records(records: Iterable[float], prompt: str) -> str:
    """Redacts each record from a prompt, rounded or not. A plain figure, such as 0.5, is kept."""

    def replace(match: re.Match[str]) -> str:
        value, decimals = float(match[0]), len(match[1] or ".") - 1
        if decimals >= 3:
            stated = any(abs(value - abs(record)) < max(10**-decimals, 1e-12) for record in records)
        else:
            stated = (value >= 10 or decimals == 2) and value in map(abs, records)
        return "[withheld]" if stated else match[0]

    return _NUMBER.sub(replace, prompt)
