"""A problem's evaluator, and the limits of an evaluation."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

from autoresearch_bench.core.hashing import digest
from autoresearch_bench.core.languages import PROGRAM_STEM, PYTHON

Style = Literal["function", "shinka", "printing"]
"""An evaluator is a function, a script that writes ShinkaEvolve's files, or one that prints its result."""


@dataclass(frozen=True)
class Convention:
    """How an evaluator that takes a program's path is called and read. The defaults are release 0.1.0's."""

    style: Style = "function"
    metric: str = "combined_score"
    """The key of the score in its result."""
    thresholds: tuple[float, ...] = ()
    """Of a cascade: what a program must reach to meet the second stage, and the third."""
    config: str = ""
    """The sections of config.yaml that it reads. The whole file may hold a key, and does not travel."""
    corrections: tuple[str, ...] = ()
    """Fixes since that release that can change its scores. They serve only to change its hash."""

    @property
    def file(self) -> str:
        return "evaluate.py" if self.style == "shinka" else "evaluator.py"


@dataclass(frozen=True)
class Evaluator:
    """All that a node needs to score a program. It travels by value, so nodes need no shared disk."""

    files: Mapping[str, bytes]
    """The problem's folder by relative POSIX path: `evaluator.py`, its helpers and its data."""
    takes: Literal["output", "function", "path"] = "output"
    """What the entry point is given. With `function` and `path` it shares the candidate's process."""
    entrypoint: str = "evaluate"
    function_name: str = "solve"
    harness: str | None = None
    """A file whose `run(function, **parameters)` runs beside the candidate and returns its output."""
    parameters: Mapping[str, Any] = field(default_factory=dict)
    dependencies: tuple[str, ...] = ()
    side_files: frozenset[str] = frozenset()
    """Those of `files` that nothing refers to, such as a README. They stay out of the hash."""
    instances: str | None = None
    """A function of the evaluator that makes inputs. The program is then run on each, and timed."""
    candidate_files: tuple[str, ...] = ()
    """Those of `files` that lie beside the program."""
    suffix: str = PYTHON.suffix
    build: str | None = None
    run: str | None = None
    """Shell commands. With `run`, the program reads standard input and answers on standard output."""
    anytime: bool = False
    """The program may give many answers, and its last one within the time limit counts."""
    convention: Convention = field(default_factory=Convention)
    quotes_prints: bool = True
    """What the evaluator printed may explain a failure. Errors reach prompts, so older sweeps go without."""

    @property
    def program_file(self) -> str:
        return PROGRAM_STEM + self.suffix

    @property
    def called_function(self) -> str | None:
        """The function that a program must define. None if it is run, or handed over, as a file."""
        return None if self.takes == "path" or self.run else self.function_name

    @cached_property
    def hash(self) -> str:
        """Identifies the scoring code. Parameters are left out: they name the instance.

        So is `anytime`, which changes how an answer is handed in and not what it scores.
        """
        names = self.files.keys() - self.side_files
        files = {name: hashlib.sha256(self.files[name]).hexdigest() for name in names}
        parts: list[object] = [files, self.takes, self.entrypoint, self.function_name, self.harness]
        # Added only where they are used, so that other problems keep their stored hashes.
        if self.instances or self.candidate_files or self.build or self.run or self.suffix != PYTHON.suffix:
            parts.append([self.instances, self.candidate_files, self.suffix, self.build, self.run])
        if self.convention != Convention():
            parts.append({name: value for name, value in vars(self.convention).items() if value})
        return digest(*parts)


@dataclass(frozen=True)
class Limits:
    """What one evaluation may use, and what it is granted."""

    timeout_s: float = 30.0
    evaluator_timeout_s: float = 60.0
    memory_mb: int = 4096
    cpus: float = 1
    gpus: float = 0
    resources: Mapping[str, float] = field(default_factory=dict)
    readable: tuple[str, ...] = ()
    env: tuple[str, ...] = ()
    """Names of variables passed on from the environment of the node that evaluates."""
