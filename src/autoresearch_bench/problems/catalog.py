"""Finds a problem by its id or its folder, and the direction of one that is only named."""

import logging
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path

from autoresearch_bench.config import EvaluationConfig, ProblemConfig, normal_name, suggest
from autoresearch_bench.core import BenchError, Problem
from autoresearch_bench.plugins import PROBLEM_FORMATS
from autoresearch_bench.problems import library
from autoresearch_bench.problems.checks import check_settings
from autoresearch_bench.problems.definition import ProblemDefinition, ProblemReader
from autoresearch_bench.problems.formats.autoresearch import AutoresearchReader
from autoresearch_bench.problems.requirements import check_requirements, requirements_file
from autoresearch_bench.problems.spec import parse_spec, read_spec_file

logger = logging.getLogger(__name__)


BUILT_IN = Path(__file__).parent / "builtin"
_DIRECTION_WORDS = {
    **dict.fromkeys(("max", "maximize", "maximise"), True),
    **dict.fromkeys(("min", "minimize", "minimise"), False),
}


def load_problem(
    config: ProblemConfig, evaluation: EvaluationConfig | None = None, *, strict: bool = True
) -> Problem:
    """Loads the problem that the settings name. A library id may give its built-in equivalent.

    `strict` refuses settings that would be ignored or would mislead. Verifying stored runs goes without,
    since their settings can no longer be corrected.
    """
    if config.id in (None, "folder"):
        if not config.path:
            raise BenchError("problem=folder needs the folder: add problem.path=DIR, or write problem=./DIR.")
        definition = _from_folder(Path(config.path), config)
    elif config.path or config.format:
        setting = "problem.path" if config.path else "problem.format"
        raise BenchError(f"{setting} is set, but the problem is {config.id}. Add problem=folder.")
    else:
        definition = _from_id(normal_name(config.id))
    problem = definition.configure(config, evaluation or EvaluationConfig())
    problem = _with_requirements(problem, definition, config)
    if strict:
        check_settings(problem, definition.prompt(config))
    return problem


def problem_ids() -> list[str]:
    return _built_in_ids() + (library.library_ids() if library.is_installed() else [])


def is_problem_folder(folder: Path) -> bool:
    """Says whether a folder is meant as a problem, even if it cannot load."""
    try:
        has_parts = any(any(folder.glob(name)) for name in ("spec.y*ml", "initial_program*"))
        return has_parts or any(_recognizes(name, folder) for name in PROBLEM_FORMATS.names())
    except (BenchError, OSError):
        return True


def known_direction(problem_id: str) -> bool | None:
    """Returns whether the problem is maximised, or None for an unknown id."""
    if problem_id in _built_in_ids():
        return parse_spec(read_spec_file(BUILT_IN / problem_id)).maximize
    if problem_id in library.MAXIMIZE:
        return library.MAXIMIZE[problem_id]
    try:
        listed = problem_id in library.library_ids()
        return library.read_library_problem(problem_id).spec.maximize if listed else None
    except BenchError:
        return None


def direction_lookup(flags: Iterable[str]) -> Callable[[str], bool | None]:
    """Returns a function that says whether a problem is maximised, or None if that is unknown.

    Imported results do not store their direction. It is looked up in `--direction`, then in the catalog.
    """
    given: dict[str, bool] = {}
    for text in flags:
        problem, _, word = (part.strip() for part in text.rpartition("="))
        maximize = _DIRECTION_WORDS.get(word.lower())
        if maximize is None:
            raise BenchError(f"`--direction {text}` should end in max or min, as in `my_problem=min`.")
        if given.setdefault(problem, maximize) != maximize:
            raise BenchError(f"`--direction` gives both max and min for {problem or 'the unknown problems'}.")

    def direction_of(problem: str) -> bool | None:
        if problem in given:
            return given[problem]
        known = known_direction(problem)
        return given.get("") if known is None else known

    return direction_of


def _with_requirements(problem: Problem, definition: ProblemDefinition, config: ProblemConfig) -> Problem:
    folder = Path(config.path or "").expanduser()
    if config.requirements is None:
        requirements = check_requirements(definition.spec.requirements, [folder])
    else:
        requirements = check_requirements(config.requirements, [folder, Path()])
    evaluator = replace(
        problem.evaluator,
        requirements=requirements,
        requirements_file=requirements_file(folder) if config.path else None,
    )
    return replace(problem, evaluator=evaluator)


def _built_in_ids() -> list[str]:
    return sorted(path.parent.name for path in BUILT_IN.glob("*/spec.yaml"))


def _from_folder(path: Path, config: ProblemConfig) -> ProblemDefinition:
    try:
        folder = path.expanduser()
        definition = _find_reader(folder, config.format).read(folder, config)
    except (OSError, RuntimeError) as error:
        raise BenchError(f"Cannot read the folder {path}: {error}.") from error
    name = " ".join(definition.spec.name.split()) or folder.resolve().name
    if normal_name(name) in (*_built_in_ids(), *library.MAXIMIZE):
        name = f"folder/{name}"
    return replace(definition, spec=definition.spec.model_copy(update={"name": name}))


def _find_reader(folder: Path, name: str | None) -> ProblemReader:
    """Returns the reader of the named format or, without a name, the one that recognizes the folder."""
    if not folder.is_dir():
        fault = "is a file, and a problem is a folder" if folder.exists() else "does not exist"
        raise BenchError(f"{folder} {fault}.")
    found = [name] if name else [each for each in PROBLEM_FORMATS.names() if _recognizes(each, folder)]
    if len(found) > 1:
        raise BenchError(
            f"{folder} fits the formats {' and '.join(found)}. Choose one with problem.format=NAME "
            "(`evaluate --format NAME`)."
        )
    if not found:
        raise BenchError(_no_problem_message(folder))
    return _load_reader(found[0])


def _no_problem_message(folder: Path) -> str:
    """Points to the problems inside the folder, since a suite's folder is easily given for one of them."""
    inner = [each for each in sorted(folder.iterdir()) if each.is_dir() and is_problem_folder(each)]
    if len(inner) > 1:
        return (
            f"{folder} is not a problem, but holds {len(inner)}. Name one, such as {inner[0]}, "
            f"or all of them as '{folder}/*'."
        )
    fix = f"Did you mean {inner[0]}?" if inner else "Add one that defines `evaluate`."
    return f"{folder} has no evaluator.py. {fix}"


def _load_reader(name: str) -> ProblemReader:
    reader = PROBLEM_FORMATS.load(name)
    if not (isinstance(reader, type) and issubclass(reader, ProblemReader)):
        raise PROBLEM_FORMATS.error(name, "it should be a class with the methods `recognizes` and `read`")
    return reader()


def _recognizes(name: str, folder: Path) -> bool:
    try:
        reader = _load_reader(name)
    except BenchError as error:  # One broken plug-in must not keep all other folders from loading.
        logger.warning(str(error))
        return False
    return reader.recognizes(folder)


def _from_id(problem_id: str) -> ProblemDefinition:
    if problem_id in _built_in_ids():
        return AutoresearchReader().read(BUILT_IN / problem_id, ProblemConfig())
    if library.is_installed():
        known = library.library_ids()
        if listed := next((each for each in known if normal_name(each) == problem_id), None):
            return library.read_library_problem(listed)
    elif problem_id in library.BUILT_IN_EQUIVALENTS:
        return _from_id(library.BUILT_IN_EQUIVALENTS[problem_id])
    else:
        known = list(library.MAXIMIZE)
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
