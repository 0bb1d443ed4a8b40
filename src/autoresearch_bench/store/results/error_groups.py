"""Groups the trials that failed by their kind of error."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Generic, TypeVar

from autoresearch_bench.core import Outcome, grouped
from autoresearch_bench.store.journal.ledger import Step
from autoresearch_bench.store.results.exchange_text import prompt_text, reply_text
from autoresearch_bench.store.results.run_result import RunResult
from autoresearch_bench.store.results.transcript import Entry, Transcript

MAX_MESSAGE = 300
MASK = "*"

ExampleT = TypeVar("ExampleT")
ErrorKind = tuple[Outcome, tuple[str, ...]]
"""An outcome, and the words of an error between its details."""

_PLACE = re.compile(r" \(line \d+: .*")
"""What the sandbox adds to an exception: the line of the program that raised it."""
_NUMBER = r"[-+]?(?:\d+(?:\.\d+)?(?:e[-+]?\d+)?|inf\b|nan\b)"
_DETAIL = re.compile(
    rf"""(
        (?<!\w) (?: '[^']*' | "[^"]*" | `[^`]*` )         # a quoted name, and no apostrophe
        | [\[(]+ {_NUMBER} [-+\d.e,\s\[\]()]* (?<=[\])])  # a list or a shape, of any length
        | (?<![\w.]) (?: 0x[0-9a-f]+ | {_NUMBER} )
    )""",
    re.VERBOSE,
)


@dataclass(frozen=True)
class Example:
    """One trial that failed. Its texts are read from disk when first used."""

    run: str
    """The run's name."""
    index: int
    error: str
    """The whole error, with nothing masked."""
    _transcript: Transcript

    @cached_property
    def call_index(self) -> int | None:
        """The call that `prompt` and `reply` show: the trial's own, or the last before a candidate.

        A framework submits its programs apart from its calls, and that call most likely wrote this one.
        """
        return self._transcript.last_call(self.index)

    @property
    def prompt(self) -> str:
        return prompt_text(self._call)

    @property
    def reply(self) -> str:
        return reply_text(self._call)

    @cached_property
    def _call(self) -> Entry:
        return {} if self.call_index is None else self._transcript.entry(self.call_index)


@dataclass(frozen=True)
class ErrorGroup(Generic[ExampleT]):
    """The trials that failed with one kind of error. A report swaps the example for a record of its own."""

    outcome: Outcome
    message: str
    """One line. The numbers, lists and quoted names that differ within the group are masked."""
    count: int
    example: ExampleT
    """The group's first trial."""


def commonest_errors(runs: Iterable[RunResult], limit: int | None) -> list[ErrorGroup[Example]]:
    """Returns the groups of failed trials, largest first. No file is read until an example is used."""
    failures = [
        (run.name, step, transcript)
        for run, transcript in ((run, Transcript(run)) for run in runs)
        for step in run.steps
        if has_failed(step)
    ]
    by_kind = grouped(failures, lambda failure: kind_of(failure[1]))
    groups = []
    for members in sorted(by_kind.values(), key=len, reverse=True)[:limit]:
        name, first, transcript = members[0]
        message = _shared_message({step.error or "" for _, step, _ in members})
        example = Example(name, first.step, first.error or "", transcript)
        groups.append(ErrorGroup(first.outcome, message, len(members), example))
    return groups


def has_failed(step: Step) -> bool:
    return step.outcome not in ("scored", "answered")


def kind_of(step: Step) -> ErrorKind:
    return step.outcome, _split(step.error or "")[::2]  # The details stand between the words.


def _shared_message(errors: set[str]) -> str:
    columns = zip(*map(_split, errors), strict=True)
    return "".join(column[0] if len(set(column)) == 1 else MASK for column in columns)


@lru_cache(maxsize=4096)
def _split(error: str) -> tuple[str, ...]:
    """Splits the error's most telling line into words and details, in turn."""
    lines = [line for line in error.splitlines() if line.strip()] or [""]
    if lines[0].startswith("Traceback"):
        headline = lines[-1]
    else:  # A compiler's first lines may be only context or warnings.
        headline = next((line for line in lines if re.search(r"(?i)error\b", line)), lines[0])
    return tuple(_DETAIL.split(" ".join(_PLACE.sub("", headline).split())[:MAX_MESSAGE]))
