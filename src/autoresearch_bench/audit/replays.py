"""Records a problem's initial program, and writes the programs that replay its answers.

A replay is an ordinary candidate, so it meets the evaluator exactly as a model's program would. The host
never unpickles an answer.
"""

import inspect
import json
import shlex
import sys
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Protocol

from autoresearch_bench.audit.damages import Damage, Edit, single_damages
from autoresearch_bench.audit.inside import answering, damaging
from autoresearch_bench.core import (
    BenchError,
    Evaluation,
    Evaluator,
    OutputFormat,
    Problem,
    ShellCommand,
    join_files,
    split_files,
)

Record = Callable[[Evaluator, str], tuple[Evaluation, list[bytes]]]
"""Evaluates a program, and returns also what each of its jobs recorded."""

_MAX_FUNCTIONS = 4
_HASH_INPUT = (
    "import hashlib, os, sys; print(hashlib.sha256(sys.stdin.buffer.read()).hexdigest()); os.lseek(0, 0, 0)"
)
"""Standard input is a file, so it can be rewound for the real command."""
_LOADER = """

def _audit(*sources):
    modules = [{{"__name__": "audit"}} for _ in sources]
    for source, module in zip(sources, modules):
        exec(source, module)
    damaging, answering = modules
    proxy = answering[{proxy!r}](damaging, *{arguments!r})
    {start}


globals().pop("_audit")(*{sources!r})
"""


class Replays(Protocol):
    """The damaged versions of an initial program."""

    @property
    def evaluator(self) -> Evaluator: ...

    def damages(self) -> Iterator[Damage]: ...

    def program(self, damage: Damage) -> str: ...


@dataclass
class _Function:
    calls: list[str] = field(default_factory=list)
    """The hash of each call's arguments, in order."""
    edits: list[Edit] = field(default_factory=list)
    is_check: bool = True
    """Whether it only ever answered True. A program may do that whatever it is asked."""


@dataclass(frozen=True)
class AnswerReplays:
    """Replays what the program's functions returned, or what its command printed."""

    evaluator: Evaluator
    source: str
    start: str
    """The statement that puts `proxy` to work, after `source` has run."""
    functions: dict[str, _Function] = field(default_factory=dict)
    answers: dict[str, str] = field(default_factory=dict)
    """By the call's hash. A call that is missing is computed again."""

    def recorded(self, record: Record) -> "AnswerReplays":
        """Runs the program, and returns the replays of its answers. They have no damages if it failed."""
        evaluation, recordings = record(self.evaluator, self._with("Recorder"))
        functions: dict[str, _Function] = {}
        answers = {}
        for line in _whole_lines(recordings) if evaluation.score is not None else ():
            function = functions.setdefault(line["function"], _Function())
            function.calls.append(line["key"])
            function.is_check &= line["is_true"]
            parts = line.get("parts", ()) if not function.edits else ()
            function.edits += [Edit(tuple(path), part, kind) for path, part, kinds in parts for kind in kinds]
            if "answer" in line:
                answers[line["key"]] = line["answer"]
        return replace(self, functions=functions, answers=answers)

    def damages(self) -> Iterator[Damage]:
        answering = [name for name, function in self.functions.items() if not function.is_check]
        for name in sorted(answering, key=lambda name: not self.functions[name].edits)[:_MAX_FUNCTIONS]:
            yield from single_damages(name, self.functions[name].edits, len(self._calls(name)))

    def program(self, damage: Damage) -> str:
        settings = {
            "damage": asdict(damage),
            "calls": [key or None for key in self._calls(damage.function)] if damage.spared_calls else [],
            "answers": self.answers,
            "checks": [name for name, function in self.functions.items() if function.is_check],
        }
        return self._with("Replayer", json.dumps(settings))

    def _calls(self, name: str) -> list[str]:
        """The distinct calls of a function. Those whose arguments have no hash are all distinct."""
        calls = self.functions[name].calls
        return [*dict.fromkeys(calls)] if all(calls) else [""] * len(calls)

    def _with(self, proxy: str, *arguments: str) -> str:
        sources = [inspect.getsource(module) for module in (damaging, answering)]
        loader = _LOADER.format(proxy=proxy, arguments=arguments, start=self.start, sources=sources)
        if not self.evaluator.editable:
            return self.source + loader
        files, main = split_files(self.source), self.evaluator.main
        return join_files(files | {main: files[main] + loader})


@dataclass(frozen=True)
class TextReplays:
    """Damages the program's own text, which is the answer where the evaluator calls no function."""

    evaluator: Evaluator
    source: str

    def damages(self) -> Iterator[Damage]:
        return (Damage("the program's text", (Edit((), "", kind),)) for kind in damaging.ON_ITEMS)

    def program(self, damage: Damage) -> str:
        lines = self.source.splitlines(keepends=True)
        for edit in damage.edits:
            lines = damaging.ON_ITEMS[edit.kind](lines)
        return "".join(lines)


def record_answers(problem: Problem, record: Record) -> AnswerReplays | None:
    """Runs the initial program once. Returns None if the evaluator asks it for nothing that can be seen."""
    if problem.evaluator.interactor:  # What a program says depends on what it is told.
        return None
    if problem.evaluator.run:
        replays = _of_command(problem, record)
    elif problem.evaluator.suffix == ".py":
        replays = AnswerReplays(problem.evaluator, problem.initial_program, "proxy.wrap_module(globals())")
    else:
        return None
    replays = replays.recorded(record)
    return replays if any(replays.damages()) else None


def _of_command(problem: Problem, record: Record) -> AnswerReplays:
    """Keeps what the command prints for each input, and puts a Python program that prints it in its place."""
    evaluator = problem.evaluator
    python = "python" if evaluator.lock else shlex.quote(sys.executable)

    def running(command: str) -> Evaluator:
        assert isinstance(evaluator.format, OutputFormat)
        return replace(evaluator, format=replace(evaluator.format, program=ShellCommand(command)))

    keep_input = f"{python} -S -c {shlex.quote(_HASH_INPUT)} > .recorded"
    keep_output = f"(\n{evaluator.run}\n) | tee -a .recorded"
    evaluation, recordings = record(running(f"{keep_input} && {keep_output}"), problem.initial_program)
    if evaluation.score is None:
        raise BenchError(f"The initial program's output could not be recorded: {evaluation.error}")
    printed = dict(recording.decode(errors="replace").partition("\n")[::2] for recording in recordings)
    replaying = replace(running(f"{python} -S candidate.py"), build=None, suffix=".py", editable=())
    return AnswerReplays(replaying, "", f'answering["answer_as_command"](proxy, {printed!r})')


def _whole_lines(recordings: list[bytes]) -> Iterator[dict[str, Any]]:
    for line in b"\n".join(recordings).splitlines():
        try:
            yield json.loads(line)
        except ValueError:  # An `anytime` program may be ended in the middle of a line.
            continue
