"""Reads what folders of all built-in formats may have: spec.yaml, initial programs and prompts."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path, PurePosixPath

from autoresearch_bench.config import ProblemConfig, read_text
from autoresearch_bench.core import (
    KNOWN_SUFFIXES,
    PROGRAM_STEM,
    PYTHON,
    BenchError,
    EvaluatorFormat,
    OutputFormat,
    PathFormat,
    SpeedUpFormat,
    editable_pattern,
    join_files,
)
from autoresearch_bench.problems.definition import DEFAULT, ProblemDefinition
from autoresearch_bench.problems.editable import NEVER_EDITABLE, main_file, read_editable
from autoresearch_bench.problems.files import read_evaluator_files
from autoresearch_bench.problems.parameters import require_json, strings_in, unquote_numbers
from autoresearch_bench.problems.source import arguments, read_evaluator, read_program, referenced_names
from autoresearch_bench.problems.spec import Spec, parse_spec, read_spec_file
from autoresearch_bench.problems.tree import IGNORE_FILE

_NAME_THE_PROGRAM = "name its file with problem.initial_program=FILE (`evaluate --initial-program FILE`)"
_PRINTED_SCORE = Path(__file__).with_name("printed_score.py")
_NEAR_NAMES = {
    "spec.yaml": r"specs?\.(ya?ml|json|toml)",
    "initial_program.py": r"initial.?program(\.\w+)?",
    "initial_programs": r"initial.?programs",
    "initial_prompt.md": r"initial.?prompt(\.md|\.markdown)?",
    "initial_prompts": r"initial.?prompts",
    IGNORE_FILE: r"\.?autoresearch.?ignore",
}


class ProblemFolder:
    """A problem's folder, which a format's reader completes with what is particular to it."""

    def __init__(
        self, path: Path, evaluator: str, config: ProblemConfig, programs: Sequence[Path] = ()
    ) -> None:
        """`evaluator` is a relative path. `programs` are initial programs under the format's own names."""
        self.path, self.evaluator, self.config = path, path / evaluator, config
        self.spec_file = read_spec_file(path)
        spec = parse_spec(self.spec_file)
        self.source = self._printed_score_source(spec) or read_evaluator(self.evaluator)
        self.spec = self._resolve(spec)
        self._editable, self.main = self._read_editable(), ""
        if self._editable:
            self.main = main_file(self._editable, spec.editable, spec.function_name)
            self.suffix, self.programs = Path(self.main).suffix, {DEFAULT: join_files(self._editable)}
        else:
            program = self._chosen_program(programs)
            self.suffix = program.suffix if program else self._program_suffix()
            self.programs = {program.stem: read_program(program)} if program else {}
            self.programs |= self._variants("initial_program", self.suffix, read_program)
        self.prompts = self._variants("initial_prompt", ".md", read_text)
        found = {"spec.yaml": self.spec_file.data, "initial_program.py": self.programs}
        for name, pattern in _NEAR_NAMES.items():
            if not found.get(name):
                self.refuse_near_names(name, pattern)

    def refuse_near_names(self, wanted: str, pattern: str) -> None:
        """Raises BenchError if the folder lacks `wanted`, and has a file that was probably meant as it."""
        names = {path.name for path in self.path.iterdir()}
        for name in [] if wanted in names else sorted(names):
            # Editors on Windows add `.txt`, and hide it.
            if re.fullmatch(rf"{pattern}(\.txt)?", name, re.I) and name not in referenced_names(self.source):
                if wanted == "initial_program.py":
                    wanted = f"initial_program{Path(name.lower().removesuffix('.txt')).suffix or '.py'}"
                fix = _NAME_THE_PROGRAM if wanted == name else f"name it {wanted}"
                raise BenchError(f"{self.path / name} is not read. To have it read, {fix}.")

    def error(self, key: tuple[str, ...], message: str) -> BenchError:
        """Returns an error that names the key's line in spec.yaml."""
        return BenchError(f"{self.spec_file.locate(key)}: {message}")

    def read_files(
        self, evaluator_format: EvaluatorFormat, withheld: str = "", ignored: str = ""
    ) -> dict[str, bytes]:
        """Reads the files that reach the evaluator. The patterns are those of `read_evaluator_files`."""
        spec, config, root = self.spec, self.config, self.evaluator.parent
        parameters = [spec.parameters, spec.test_parameters, config.parameters, config.test_parameters]
        needed = [*strings_in([spec.harness, *spec.candidate_files, *parameters])]
        withheld += f" initial_program{self.suffix}"
        if isinstance(evaluator_format, OutputFormat):
            return read_evaluator_files(root, needed, withheld, ignored)
        # The program needs the files that it names. With `isolation: shared` it sees all, so none has a key.
        needed += referenced_names(self.programs.get(DEFAULT, ""))
        files = read_evaluator_files(root, needed, f"{withheld} *config*.y*ml* configs", ignored)
        return {name: data for name, data in files.items() if name not in ("config.yaml", "config.yml")}

    def definition(self, evaluator_format: EvaluatorFormat, files: dict[str, bytes]) -> ProblemDefinition:
        """Returns the problem's definition. Raises BenchError for a key that does not suit the format."""
        is_timed = isinstance(evaluator_format, SpeedUpFormat)
        if self.spec.speed_up_over and not (is_timed and self.spec.maximize and self.suffix == PYTHON.suffix):
            message = "`speed_up_over` needs `instances`, a program in Python, and `maximize: true`."
            raise self.error(("speed_up_over",), message)
        for key in () if isinstance(evaluator_format, OutputFormat) else ("instances", "run", "harness"):
            if getattr(self.spec, key) and not (is_timed and key == "instances"):
                message = f"`{key}` needs an evaluator that takes the program's output, and not the program."
                raise self.error((key,), message)
        self._check_judging(evaluator_format)
        if isinstance(evaluator_format, PathFormat) and not self.programs:
            raise BenchError(
                f"{self.path} has no initial_program.py. Add one, or {_NAME_THE_PROGRAM}. If the evaluator "
                "takes a program's output and not its path, add a spec.yaml."
            )
        files = {name: data for name, data in files.items() if name not in self._editable}
        if self.spec.harness and self.spec.harness not in files:
            raise self.error(("harness",), f"{self.path} has no file {self.spec.harness}.")
        visible = {
            name for entry in self.spec.candidate_files for name in self._candidate_files(entry, files)
        }
        if self.spec.printed_score:  # No evaluator has anything to hide.
            visible, files = visible or {*files}, {**files, self.evaluator.name: self.source.encode()}
        spec = self.spec.model_copy(update={"candidate_files": tuple(sorted(visible))})
        return ProblemDefinition(
            spec, files, self.programs, self.prompts, self.suffix, evaluator_format, main=self.main
        )

    def _printed_score_source(self, spec: Spec) -> str | None:
        """Returns the evaluator that `printed_score` stands for."""
        if not spec.printed_score:
            return None
        if self.evaluator.exists():
            raise self.error(("printed_score",), f"it takes the place of {self.evaluator.name}. Keep one.")
        return f"{read_program(_PRINTED_SCORE)}\n\nNAME = {spec.printed_score!r}\n"

    def _read_editable(self) -> dict[str, str]:
        if not (patterns := self.spec.editable):
            return {}
        fixed = {self.evaluator.relative_to(self.path).as_posix(), self.spec.harness or "", *NEVER_EDITABLE}
        files = read_editable(self.path, patterns, fixed)
        for entry in (entry for entry in patterns if not re.search(r"^!|[*?]", entry)):
            if not any(map(editable_pattern((entry,)).match, files)):
                fault = f"`{entry}` is no file or folder of {self.path} that a program could change."
                raise self.error(("editable",), fault)
        if not files:
            raise self.error(("editable",), f"it matches no file of {self.path}.")
        return files

    def _check_judging(self, evaluator_format: EvaluatorFormat) -> None:
        spec = self.spec
        if spec.failed_instance_score is not None and not spec.instances:
            raise self.error(("failed_instance_score",), "`failed_instance_score` needs `instances`.")
        if spec.failed_instance_score is not None and spec.speed_up_over:
            raise self.error(("failed_instance_score",), "a speed-up needs a right answer to every input.")
        if spec.interactor and not (spec.instances and spec.run):
            message = "an `interactor` needs `instances`, and a program that is run by a command (`run`)."
            raise self.error(("interactor",), message)
        is_called = spec.harness or not isinstance(evaluator_format, OutputFormat)
        for key, is_set in ("time", spec.time == "cpu"), ("evaluator_build", spec.evaluator_build):
            if is_set and is_called:
                message = f"`{key}` is for a program that runs by itself, and is not called by the problem."
                raise self.error((key,), message)

    def _resolve(self, spec: Spec) -> Spec:
        """Parses the spec's quoted numbers, and resolves its paths against the folder."""
        is_string, parameters = arguments(self.source, spec.evaluator_entrypoint), {}
        for name, value in spec.parameters.items():
            place = f"{self.spec_file.locate(('parameters', name))}: the parameter `{name}`"
            parameters[name] = value if is_string.get(name) else unquote_numbers(value, place)
            require_json(parameters[name], place)
        readable = tuple(str((self.path / Path(path).expanduser()).resolve()) for path in spec.readable)
        harness = spec.harness and Path(spec.harness).as_posix()
        return spec.model_copy(update={"parameters": parameters, "readable": readable, "harness": harness})

    def _chosen_program(self, programs: Sequence[Path]) -> Path | None:
        """Returns the file that `problem.initial_program` names, or else the one among `programs`."""
        name = self.config.initial_program
        variants = {path.stem for path in self.path.glob("initial_programs/*")}
        if name and Path(name).stem not in variants and (self.path / name).is_file():
            return self.path / name
        programs = [path for path in programs if path.suffix == PYTHON.suffix] or programs
        if len(programs) > 1:
            names = " and ".join(path.name for path in programs)
            raise BenchError(f"{self.path} has {names}. To choose the initial program, {_NAME_THE_PROGRAM}.")
        return next(iter(programs), None)

    def _program_suffix(self) -> str:
        """Returns the suffix of the initial program, or else of its variants. Python comes first."""
        for pattern in "initial_program.*", "initial_programs/[!.]*":
            found = {path.suffix for path in programs_matching(self.path, pattern)}
            # An unknown suffix may be a backup's or an object file's, unless a command says how to run it.
            suffixes = sorted(found & KNOWN_SUFFIXES or (found if self.spec.run else ()))
            if PYTHON.suffix in suffixes or any(self.path.glob("initial_programs/[!.]*.py")):
                break
            if len(suffixes) > 1:
                raise BenchError(f"{self.path} has initial programs in {' and '.join(suffixes)}. Keep one.")
            if suffixes:
                return suffixes[0]
        return PYTHON.suffix

    def _variants(self, stem: str, suffix: str, read: Callable[[Path], str]) -> dict[str, str]:
        paths = {DEFAULT: self.path / f"{stem}{suffix}"}
        paths |= {path.stem: path for path in sorted(self.path.glob(f"{stem}s/[!.]*{suffix}"))}
        return {name: read(path) for name, path in paths.items() if path.is_file()}

    def _candidate_files(self, entry: str, files: dict[str, bytes]) -> set[str]:
        """Returns the file that an entry of `candidate_files` names, or those in the folder that it names."""
        found = {name for name in files if PurePosixPath(name).is_relative_to(entry)}
        if not found and not any(PurePosixPath(name).is_relative_to(entry) for name in self._editable):
            fault = (
                f"`{entry}` is not among the files of {self.path}. Give a path inside that folder. "
                "Dot files, ignored files and settings that hold a key are left out of it."
            )
        elif secret := min(found & {"evaluator.py", "spec.yaml", "spec.yml"}, default=None):
            fault = f"`{entry}` would show the program {secret}. Move what it needs to another file."
        elif PROGRAM_STEM + self.suffix in found and not (self._editable and self.spec.run):
            fault = f"the program itself is saved as {PROGRAM_STEM}{self.suffix}. Rename yours."
        else:
            return found
        raise self.error(("candidate_files",), fault)


def programs_matching(folder: Path, pattern: str) -> list[Path]:
    """Lists the files that match, except those with two suffixes, such as initial_program.old.c."""
    return [path for path in sorted(folder.glob(pattern)) if path.is_file() and path.name.count(".") == 1]


def takes_program_path(folder: Path) -> bool:
    """Says whether evaluator.py takes the program's path. OpenEvolve's folders usually have no spec.yaml."""
    spec = read_spec_file(folder).data
    entrypoint = spec.get("evaluator_entrypoint") or "evaluate"
    first = next(iter(arguments(read_evaluator(folder / "evaluator.py"), entrypoint)), "")
    return first in ("program_path", "program_file") if spec else first != "output"
