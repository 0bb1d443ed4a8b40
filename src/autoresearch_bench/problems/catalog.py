"""Finds a problem by its id or its folder."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from autoresearch_bench.config.settings import EvaluationConfig, ProblemConfig
from autoresearch_bench.config.validation import normal_name, suggest
from autoresearch_bench.core.errors import BenchError
from autoresearch_bench.core.problem import Problem
from autoresearch_bench.problems import library
from autoresearch_bench.problems.checks import check_settings
from autoresearch_bench.problems.definition import ProblemDefinition
from autoresearch_bench.problems.formats.autoresearch import AutoresearchReader
from autoresearch_bench.problems.formats.protocol import find_reader
from autoresearch_bench.problems.library_notes import BUILT_IN_EQUIVALENTS, MAXIMIZE
from autoresearch_bench.problems.spec import parse_spec, read_spec_file

BUILT_IN = Path(__file__).parent / "builtin"


def load_problem(
    config: ProblemConfig, evaluation: EvaluationConfig | None = None, *, strict: bool = True
) -> Problem:
    """Loads the problem that the settings name. A library id may give its built-in equivalent.

    `strict` refuses settings that would be ignored or would mislead. Verifying stored runs goes without,
    since their settings can no longer be corrected.
    """
    if config.id in (None, "folder"):
        if not config.path:
            raise BenchError("problem=folder needs the folder: add problem.path=DIR.")
        definition = _from_folder(Path(config.path), config)
    elif config.path or config.format:
        setting = "problem.path" if config.path else "problem.format"
        raise BenchError(f"{setting} is set, but the problem is {config.id}. Add problem=folder.")
    else:
        definition = _from_id(normal_name(config.id))
    problem = definition.configure(config, evaluation or EvaluationConfig())
    if strict:
        check_settings(problem, definition.prompt(config))
    return problem


def problem_ids() -> list[str]:
    return _built_in_ids() + (library.library_ids() if library.is_installed() else [])


def known_direction(problem_id: str) -> bool | None:
    """Returns whether the problem is maximised, or None for an unknown id."""
    if problem_id in _built_in_ids():
        return parse_spec(read_spec_file(BUILT_IN / problem_id)).maximize
    if problem_id in MAXIMIZE:
        return MAXIMIZE[problem_id]
    try:
        listed = problem_id in library.library_ids()
        return library.read_library_problem(problem_id).spec.maximize if listed else None
    except BenchError:
        return None


def _built_in_ids() -> list[str]:
    return sorted(path.parent.name for path in BUILT_IN.glob("*/spec.yaml"))


def _from_folder(path: Path, config: ProblemConfig) -> ProblemDefinition:
    try:
        folder = path.expanduser()
        definition = find_reader(folder, config.format).read(folder, config)
    except (OSError, RuntimeError) as error:
        raise BenchError(f"Cannot read the folder {path}: {error}.") from error
    name = " ".join(definition.spec.name.split()) or folder.resolve().name
    if normal_name(name) in (*_built_in_ids(), *MAXIMIZE):
        name = f"folder/{name}"
    return replace(definition, spec=definition.spec.model_copy(update={"name": name}))


def _from_id(problem_id: str) -> ProblemDefinition:
    if problem_id in _built_in_ids():
        return AutoresearchReader().read(BUILT_IN / problem_id, ProblemConfig())
    if library.is_installed():
        known = library.library_ids()
        if listed := next((each for each in known if normal_name(each) == problem_id), None):
            return library.read_library_problem(listed)
    elif problem_id in BUILT_IN_EQUIVALENTS:
        return _from_id(BUILT_IN_EQUIVALENTS[problem_id])
    else:
        known = list(MAXIMIZE)
    raise BenchError(_unknown_id_message(problem_id, _built_in_ids() + known))


def _unknown_id_message(problem_id: str, known: list[str]) -> str:
    install = f"Install autoresearch-problems with:\n  {library.INSTALL}"
    if problem_id in known:
        return f"{problem_id} is a problem of a library that is not installed. {install}"
    same_name = [each for each in known if each.endswith(f"/{problem_id}")]
    advice = f"Did you mean `{same_name[0]}`?" if same_name else suggest(problem_id, known)
    if "/" in problem_id and not library.is_installed():
        advice += f" An id with a slash belongs to the library. {install}"
    return f"There is no problem `{problem_id}`. {advice}"
