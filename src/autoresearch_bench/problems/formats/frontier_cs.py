"""Reads a problem of Frontier-CS: a statement, cases, and a testlib checker or interactor."""

import re
from pathlib import Path
from typing import Literal

from pydantic import ConfigDict, Field

from autoresearch_bench.config import Int, ProblemConfig, Settings, read_bytes, read_yaml, validate
from autoresearch_bench.core import BenchError
from autoresearch_bench.problems.definition import DEFAULT, ProblemDefinition
from autoresearch_bench.problems.files import MAX_FOLDER_MB
from autoresearch_bench.problems.source import read_statement
from autoresearch_bench.problems.spec import Spec

_EVALUATOR = Path(__file__).with_name("testlib_evaluator.py")
_TESTLIB = "judge/include/testlib.h"
_COMPILER = "g++ -O2 -pipe -std=gnu++17 -w"
_CHECKER_TIMEOUT_S = 20
_KILOBYTES = {"k": 1, "m": 2**10, "g": 2**20}
_EMPTY_PROGRAM = "#include <bits/stdc++.h>\nusing namespace std;\n\nint main() {\n    return 0;\n}\n"


class _Subtask(Settings):
    n_cases: Int = Field(gt=0)
    score: float = 0
    """The suite's judge ignores it, and weighs all cases alike."""


class _Config(Settings):
    """A problem's config.yaml, with the defaults of the suite's judge."""

    model_config = ConfigDict(extra="ignore")

    type: Literal["default", "interactive"] = "default"
    checker: str = "chk.cc"
    interactor: str = "interactor.cc"
    time: str = Field("1s", pattern=r"^\d*\.?\d+ *m?s$")
    memory: str = Field("256m", pattern=r"^\d+ *[kmgKMG]$")
    subtasks: list[_Subtask] = Field(min_length=1)

    @property
    def seconds(self) -> float:
        return float(self.time.rstrip("ms")) / (1000 if self.time.endswith("ms") else 1)

    @property
    def kilobytes(self) -> int:
        return int(self.memory[:-1]) * _KILOBYTES[self.memory[-1].lower()]


class FrontierReader:
    """The score is 100 times the mean of the ratios that the judge gives, and a failed case has 0."""

    def recognizes(self, folder: Path) -> bool:
        has_parts = all((folder / name).is_file() for name in ("statement.txt", "config.yaml"))
        return has_parts and not (folder / "evaluator.py").exists()

    def read(self, folder: Path, config: ProblemConfig) -> ProblemDefinition:
        file = read_yaml(folder / "config.yaml")
        if other := next(
            (key for key in file.data if re.fullmatch(r"\w+_(limit|prefix|suffix)", str(key))), None
        ):
            raise BenchError(
                f"{file.locate((other,))}: `{other}` is not supported. Give the limits as `time` and "
                "`memory`, and name the cases 1.in, 1.ans and so on."
            )
        own = validate(_Config, file.data, file.locate)
        count = sum(subtask.n_cases for subtask in own.subtasks)
        files = {
            "evaluator.py": _EVALUATOR.read_bytes(),
            "judge.cpp": read_bytes(folder / (own.interactor if own.type == "interactive" else own.checker)),
            "testlib.h": _testlib(folder),
            **_cases(folder, count),
        }
        prompt = (
            f"{read_statement(folder / 'statement.txt')}\n\nWrite the program in C++17. It reads standard "
            f"input, writes standard output, and may use {own.kilobytes // 2**10} MB of memory."
        )
        spec = _spec(f"frontier_cs/{folder.resolve().name}", own, count)
        return ProblemDefinition(spec, files, {DEFAULT: _EMPTY_PROGRAM}, {DEFAULT: prompt}, ".cpp")


def _spec(name: str, own: _Config, count: int) -> Spec:
    spec = Spec(
        name=name,
        source="Frontier-CS, algorithmic track",
        build=f"{_COMPILER} -o candidate candidate.cpp",
        run=f"ulimit -s {own.kilobytes}; ulimit -v {own.kilobytes}; exec ./candidate",
        evaluator_build=f"{_COMPILER} -o judge judge.cpp",
        timeout_seconds=own.seconds,
        time="cpu",
        failed_instance_score=0,
    )
    if own.type == "interactive":
        return spec.model_copy(
            update={"instances": "cases", "interactor": "interact", "evaluator_entrypoint": "accept"}
        )
    return spec.model_copy(
        update={
            "instances": "inputs",
            "evaluator_entrypoint": "check",
            "parameters": {"checker_timeout_s": float(_CHECKER_TIMEOUT_S)},
            "evaluator_timeout_seconds": spec.evaluator_timeout_seconds + count * _CHECKER_TIMEOUT_S,
        }
    )


def _testlib(folder: Path) -> bytes:
    places = folder / "testlib.h", folder.resolve().parent.parent / _TESTLIB
    for path in places:
        if path.is_file():
            return path.read_bytes()
    raise BenchError(
        f"{folder} needs testlib.h, which a checkout of Frontier-CS has as algorithmic/{_TESTLIB}. Leave the "
        "problem in its checkout, or copy that file into its folder."
    )


def _cases(folder: Path, count: int) -> dict[str, bytes]:
    files, size = {}, 0
    for name in (f"testdata/{case}.{kind}" for case in range(1, count + 1) for kind in ("in", "ans")):
        if not (folder / name).is_file():
            raise BenchError(f"{folder} lacks {name}, although its config.yaml counts {count} cases.")
        size += (folder / name).stat().st_size
        if size > MAX_FOLDER_MB * 2**20:
            raise BenchError(f"The cases of {folder} are past the limit of {MAX_FOLDER_MB} MB.")
        files[name] = (folder / name).read_bytes()
    return files
