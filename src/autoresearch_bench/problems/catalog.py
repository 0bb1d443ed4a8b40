"""Finds a problem by its id or its folder."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from autoresearch_bench.config.settings import EvaluationConfig, ProblemConfig
from autoresearch_bench.config.validation import normal_name, suggest
from autoresearch_bench.config.yaml_file import read_yaml
from autoresearch_bench.core.errors import BenchError
from autoresearch_bench.core.problem import Problem
from autoresearch_bench.problems import library
from autoresearch_bench.problems.definition import Definition
from autoresearch_bench.problems.folder import read_folder
from autoresearch_bench.problems.library_notes import BUILT_IN_EQUIVALENTS, MAXIMIZE
from autoresearch_bench.problems.spec import parse_spec

BUILT_IN = Path(__file__).parent / "builtin"


def load_problem(config: ProblemConfig, evaluation: EvaluationConfig | None = None) -> Problem:
    """Without the library, an id that has a built-in equivalent gives that problem, under its own id."""
    if config.path and config.id not in (None, "folder"):
        raise BenchError(
            f"Both the problem {config.id} and problem.path are set. Use problem=folder with a path."
        )
    if config.path:
        definition = _from_folder(config.path, config)
    elif config.id in (None, "folder"):
        raise BenchError("problem=folder needs the folder: add problem.path=DIR.")
    else:
        definition = _from_id(normal_name(config.id))
    return definition.configured(config, evaluation or EvaluationConfig())


def problem_ids() -> list[str]:
    return _built_in_ids() + (library.library_ids() if library.is_installed() else [])


def known_direction(problem_id: str) -> bool | None:
    """Whether the problem is maximised, or None for an unknown one."""
    if problem_id in _built_in_ids():
        return parse_spec(read_yaml(BUILT_IN / problem_id / "spec.yaml")).maximize
    if problem_id in MAXIMIZE:
        return MAXIMIZE[problem_id]
    try:
        listed = problem_id in library.library_ids()
        return library.read_library_problem(problem_id).spec.maximize if listed else None
    except BenchError:
        return None


def _built_in_ids() -> list[str]:
    return sorted(path.parent.name for path in BUILT_IN.glob("*/spec.yaml"))


def _from_folder(path: str, config: ProblemConfig) -> Definition:
    try:
        definition = read_folder(Path(path).expanduser(), config.initial_prompt, config.initial_program)
    except (OSError, RuntimeError) as error:
        raise BenchError(f"Cannot read the folder {path}: {error}.") from error
    if normal_name(definition.id) in (*_built_in_ids(), *MAXIMIZE):
        return replace(definition, id=f"folder/{definition.id}")
    return definition


def _from_id(problem_id: str) -> Definition:
    if problem_id in _built_in_ids():
        return read_folder(BUILT_IN / problem_id)
    if library.is_installed():
        known = library.library_ids()
        if listed := next((each for each in known if normal_name(each) == problem_id), None):
            return library.read_library_problem(listed)
    elif problem_id in BUILT_IN_EQUIVALENTS:
        return _from_id(BUILT_IN_EQUIVALENTS[problem_id])
    else:
        known = list(MAXIMIZE)
    raise BenchError(_why_unknown(problem_id, _built_in_ids() + known))


def _why_unknown(problem_id: str, known: list[str]) -> str:
    install = f"Install autoresearch-problems with:\n  {library.INSTALL}"
    if problem_id in known:
        return f"{problem_id} is a problem of a library that is not installed. {install}"
    same_name = [each for each in known if each.endswith(f"/{problem_id}")]
    advice = f"Did you mean `{same_name[0]}`?" if same_name else suggest(problem_id, known)
    if "/" in problem_id and not library.is_installed():
        advice += f" An id with a slash belongs to the library. {install}"
    return f"There is no problem `{problem_id}`. {advice}"
