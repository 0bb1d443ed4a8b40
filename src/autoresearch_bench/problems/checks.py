"""Refuses a problem whose settings would be ignored, or whose test would not be held out."""

import ast
import re
from pathlib import Path

from autoresearch_bench.core import (
    BenchError,
    OpenEvolveFormat,
    OutputFormat,
    PathFormat,
    Problem,
    SpeedUpFormat,
)
from autoresearch_bench.problems.parameters import PLACEHOLDER, strings_in
from autoresearch_bench.problems.source import arguments, find_function


def check_settings(problem: Problem, prompt: str) -> None:
    """Raises BenchError with the cause and the fix. `prompt` still has its placeholders."""
    if isinstance(problem.evaluator.format, PathFormat):
        _check_path_evaluator(problem, prompt)
    if (test := problem.test_parameters) is None:
        return
    search = problem.evaluator.parameters
    changed = [name for name in test if test[name] != search[name]]
    if not changed:
        raise BenchError(
            f"The test of {problem.id} has the parameters of the search, so it holds nothing out. "
            "Change one of them, in the test or in the search."
        )
    for name in changed:
        if not _is_used(problem, name):
            raise BenchError(
                f"No function of {problem.id} uses the test parameter `{name}`, so it would not change the "
                f"test. Use an argument `{name}` in the evaluator, or take it out of test_parameters."
            )
    for path in sorted({*strings_in(test)} - {*strings_in(search), ""}):
        if exposed := _readable_by_program(problem, path):
            raise BenchError(
                f"The test of {problem.id} names {path}, and the program can read {exposed} during the "
                "search, so it is not held out. Keep the test's data in the problem's folder, outside "
                "`candidate_files` and `readable`, and without `isolation: shared`."
            )


def _check_path_evaluator(problem: Problem, prompt: str) -> None:
    evaluator = problem.evaluator
    own = arguments(evaluator.files[evaluator.file].decode(errors="replace"), evaluator.entrypoint)
    cause = f"The evaluator of {problem.id} gets only the program's path"
    if problem.test_parameters is not None:
        raise BenchError(f"{cause}, so its test would repeat the search. Remove test_parameters.")
    for name in evaluator.parameters:
        if name in own or name not in PLACEHOLDER.findall(prompt):
            raise BenchError(f"{cause}, and not the parameter `{name}`. Remove it from `parameters`.")
    has_cascade = isinstance(evaluator.format, OpenEvolveFormat) and evaluator.format.thresholds
    if has_cascade and not problem.maximize:
        raise BenchError(
            f"{problem.id} is minimised, but its cascade stops the programs with the lowest scores at the "
            "first stage. Set `evaluator: {cascade_evaluation: false}` in its config.yaml."
        )


def _is_used(problem: Problem, parameter: str) -> bool:
    """Says whether a function that is offered the parameter may use it. In doubt, it does."""
    evaluator = problem.evaluator
    if evaluator.run and not evaluator.instances:  # The program reads all parameters as JSON.
        return True
    code = {
        name: data.decode(errors="replace") for name, data in evaluator.files.items() if name.endswith(".py")
    }
    offered = [
        (code.get(evaluator.file, ""), name)
        for name in filter(None, (evaluator.entrypoint, evaluator.instances, evaluator.interactor))
    ]
    if isinstance(evaluator.format, SpeedUpFormat):
        offered += [
            (code[evaluator.file], name) for name in (evaluator.format.instances, evaluator.format.reference)
        ]
    elif evaluator.harness:
        offered.append((code.get(evaluator.harness, ""), "run"))
    elif isinstance(evaluator.format, OutputFormat) and not evaluator.run:
        offered.append((problem.initial_program, evaluator.function_name))
    word = re.compile(rf"\b{re.escape(parameter)}\b")
    is_mentioned = any(map(word.search, [problem.initial_program, *code.values()]))
    for source, name in offered:
        function = find_function(source, name)
        if function is None or function.decorator_list:
            return is_mentioned
        used = {node.id for node in ast.walk(function) if isinstance(node, ast.Name)}
        if parameter in arguments(source, name):
            if parameter in used:
                return True
        elif function.args.kwarg and function.args.kwarg.arg in used and is_mentioned:
            return True
    return False


def _readable_by_program(problem: Problem, text: str) -> Path | None:
    """Returns a path that the program can read and that the text names, whole or as `test` does test.csv."""
    evaluator, path = problem.evaluator, Path(text)
    is_separate = isinstance(evaluator.format, OutputFormat) or evaluator.isolation == "apart"
    visible = (*evaluator.candidate_files, *evaluator.imported_files) if is_separate else evaluator.files
    readable = [*map(Path, visible)]
    for grant in map(Path, problem.limits.readable):
        if path.is_relative_to(grant):
            return path
        readable += [grant, *grant.glob("*")]
    for file in readable:
        if file.is_relative_to(path) or text == file.stem or file.as_posix().endswith(f"/{path.as_posix()}"):
            return file
    return None
