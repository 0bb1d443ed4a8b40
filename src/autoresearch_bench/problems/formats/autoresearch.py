"""Reads our own format, which is that of autoresearch-problems: spec.yaml beside evaluator.py."""

import shlex
from pathlib import Path

from autoresearch_bench.config import ProblemConfig
from autoresearch_bench.core import PROGRAM_STEM, PYTHON, OutputFormat, language_of
from autoresearch_bench.problems.definition import ProblemDefinition
from autoresearch_bench.problems.formats.folder import ProblemFolder, takes_program_path
from autoresearch_bench.problems.spec import Spec, read_spec_file


class AutoresearchReader:
    """The evaluator takes the program's output, or its function."""

    def recognizes(self, folder: Path) -> bool:
        if (folder / "evaluator.py").is_file():
            return not takes_program_path(folder)
        return "printed_score" in read_spec_file(folder).data

    def read(self, folder: Path, config: ProblemConfig) -> ProblemDefinition:
        problem = ProblemFolder(folder, "evaluator.py", config)
        if isinstance(problem.spec.evaluator_format(), OutputFormat):
            problem.spec = _with_commands(problem)
        evaluator_format = problem.spec.evaluator_format()
        return problem.definition(evaluator_format, problem.read_files(evaluator_format))


def _with_commands(problem: ProblemFolder) -> Spec:
    """Returns the spec with its language's default commands. Raises BenchError for keys that conflict."""
    spec, language = problem.spec, language_of(problem.suffix)
    build, run = spec.build or language.build, spec.run or language.run
    if language.name == "Java" and f"{PROGRAM_STEM}.java" in (spec.run or ""):  # `java` runs a source too.
        build = spec.build
    if spec.editable:  # The default commands are for one file.
        build, run = spec.build, spec.run
    script = problem.main or PROGRAM_STEM + problem.suffix
    if spec.printed_score and language is PYTHON:
        run = run or f"python {shlex.quote(script)}"
    if language is not PYTHON and not run:
        raise problem.error(
            (),
            f"it needs `run`, the shell command that runs the {language.name} program "
            f"{script}. If that must be compiled first, add `build` too.",
        )
    if spec.harness and run:
        raise problem.error(
            ("harness",),
            f"a harness calls a Python function, and this program is run as `{run}`. List the code that "
            "drives it under `candidate_files`, and use it in the commands.",
        )
    for name in "instance", "seconds":
        if spec.instances and name in spec.parameters:
            message = f"with `instances`, `{name}` is an argument of the evaluator. Rename the parameter."
            raise problem.error(("parameters", name), message)
    return spec.model_copy(update={"build": build, "run": run})
