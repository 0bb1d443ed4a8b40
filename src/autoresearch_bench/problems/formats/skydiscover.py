"""Reads SkyDiscover's format, which is OpenEvolve's with the evaluator in a folder of its own."""

from dataclasses import replace
from pathlib import Path

from autoresearch_bench.config import ProblemConfig
from autoresearch_bench.core import OpenEvolveFormat, SkyDiscoverFormat
from autoresearch_bench.problems.definition import DEFAULT, ProblemDefinition
from autoresearch_bench.problems.formats.folder import ProblemFolder
from autoresearch_bench.problems.formats.openevolve import read_with_config
from autoresearch_bench.problems.source import identifiers, referenced_names
from autoresearch_bench.problems.spec import read_spec_file

_EVALUATOR = "evaluator/evaluator.py"


class SkyDiscoverReader:
    """The evaluator is a function as OpenEvolve's is, or a script that prints its metrics."""

    def recognizes(self, folder: Path) -> bool:
        is_nested = (folder / _EVALUATOR).is_file() and not (folder / "evaluator.py").is_file()
        return is_nested and not read_spec_file(folder / "evaluator").data

    def read(self, folder: Path, config: ProblemConfig) -> ProblemDefinition:
        problem = ProblemFolder(folder, _EVALUATOR, config)
        is_function = bool({problem.spec.evaluator_entrypoint, "*"} & identifiers(problem.source))
        # With evaluate.sh, SkyDiscover starts a container, and that runs no cascade.
        may_cascade = is_function and not (folder / "evaluator/evaluate.sh").exists()
        evaluator_format = OpenEvolveFormat() if is_function else SkyDiscoverFormat()
        definition = read_with_config(problem, evaluator_format, may_cascade)
        if "initial_program" not in referenced_names(problem.source):
            return definition
        baseline = {f"initial_program{problem.suffix}": problem.programs.get(DEFAULT, "").encode()}
        return replace(definition, files={**baseline, **definition.files})
