"""A run's append-only JSON Lines file. Only the offsets of its trials stay in memory."""

import os
from collections.abc import Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, cast, get_args

from autoresearch_bench.core import BenchError, digest
from autoresearch_bench.runtime import map_values, redact, writing
from autoresearch_bench.store.files import (
    DAMAGE,
    FORMAT_VERSION,
    describe_damage,
    from_json,
    load_record,
    to_json,
)
from autoresearch_bench.store.journal import records
from autoresearch_bench.store.journal.conversations import Conversations
from autoresearch_bench.store.migrations.chain import UNMARKED_VERSION, migrate, version_of

JOURNAL = "journal.jsonl"
MAX_LINE_MB = 256
"""More than the largest request and the largest reply take together, with every character escaped."""

_PURPOSES = get_args(records.Purpose)


class _Line(NamedTuple):
    offset: int
    length: int
    format_version: int


class Journal:
    """Appends records to a run's journal, and looks them up. Any number may read while one appends.

    No file stays open between calls, since a sweep can have more runs than a process has handles.
    """

    def __init__(self, directory: Path, secrets: Sequence[str] = ()) -> None:
        """`secrets` are taken out of every record that is appended."""
        self.directory = directory
        self.secrets = secrets
        self.path = directory / JOURNAL
        self.header: records.Header | None = None
        self.launches: list[records.Launch] = []
        self.spans: list[records.Span] = []
        """One for the first launch, and for each that changed the budget."""
        self._is_resumed = False
        """Whether the latest launch kept the budget, and so has no span."""
        self.end: records.End | None = None
        """How the latest launch ended; None while it runs, and after a kill."""
        self.reevaluations: dict[tuple[records.Purpose, int], records.Reevaluation] = {}
        self.calls: dict[int, _Line] = {}
        self.completed: dict[int, int] = {}
        """For each complete trial, the number of the line that completed it."""
        self.starved: set[int] = set()
        """The indices of the programs whose evaluation was starved."""
        self.index_by_key: dict[str, int] = {}
        self.command_starts: list[records.CommandStart] = []
        self.command_cpu: dict[int, float] = {}
        """A framework's own CPU time, by the trial that it is charged to."""
        self.command_end: records.CommandEnd | None = None
        """How the latest start of a framework's command ended."""
        self.reservations: list[records.Reservation] = []
        """Those that were not released: the attempts in flight, or those that a kill cut off."""
        self.withheld: dict[str, records.Overspend] = {}
        """By key, a framework's replies that would have crossed its budget."""
        self._conversations = Conversations[_Line](lambda line: cast(records.Call, self._read(line)))
        self._overspend: list[records.Overspend] = []
        self._evaluations: dict[int, _Line] = {}
        self._line_by_code: dict[int, _Line] = {}
        """By the code's `hash`, which stays in this process and costs far less than a digest."""
        self._rolled_back: dict[int, list[_Line]] = {}
        """By index, the replies of trials that were rolled back."""
        self._format_version = UNMARKED_VERSION
        self._size = 0
        """The bytes of the whole lines that were read or written."""
        self._line_count = 0
        self._synced_size = 0
        self._ends_cleanly = False
        """Whether the file is known to end at `_size`. If not, the next append cuts off a torn line."""
        self.refresh()

    @property
    def launch(self) -> records.Launch | None:
        """The latest launch, whose settings are in force."""
        return self.launches[-1] if self.launches else None

    def refresh(self) -> None:
        """Reads the new lines. A last line without its newline is torn or being written, and is left."""
        try:
            with self.path.open("rb") as file:
                file.seek(self._size)
                while line := self._next_line(file):
                    self._apply(self._parse(line), len(line))
        except FileNotFoundError:
            return
        except OSError as error:
            raise BenchError(f"Cannot read {self.path}: {error.strerror}.") from error
        self._synced_size = self._size

    def append(self, record: records.Record) -> None:
        """Writes a line, which then survives a kill. Raises `InfrastructureError` if the disk fails."""
        if isinstance(record, records.Call):
            record = self._conversations.abridged(record, self.calls)
        text = records.to_line(record)
        if any(to_json(secret)[1:-1] in text for secret in self.secrets):
            record = _load(self.without_secrets(from_json(text.encode())), FORMAT_VERSION)
            text = records.to_line(record)
        line = text.encode()
        with writing(self.path):
            if not self._ends_cleanly:
                self.directory.mkdir(parents=True, exist_ok=True)
            with self.path.open("ab") as file:
                if not self._ends_cleanly:
                    file.truncate(self._size)
                self._ends_cleanly = False
                file.write(line)
        self._ends_cleanly, self._format_version = True, FORMAT_VERSION
        self._apply(record, len(line))

    def without_secrets(self, data: Any) -> Any:
        """Returns JSON data as this journal would store it."""
        if not self.secrets:
            return data
        return map_values(data, lambda _, it: redact(it, self.secrets) if isinstance(it, str) else it)

    def sync(self) -> None:
        """Makes the journal survive a power cut. Safe to call from another thread."""
        size = self._size
        if size > self._synced_size:
            with suppress(OSError), self.path.open("ab") as file:
                os.fsync(file.fileno())
            self._synced_size = size

    def call(self, index: int) -> records.Call | None:
        return self._conversations.whole(self.calls[index]) if index in self.calls else None

    def evaluation(self, index: int) -> records.EvaluationRecord | None:
        line = self._evaluations.get(index)
        return cast(records.EvaluationRecord, self._read(line)) if line else None

    def evaluation_of(self, code: str) -> records.EvaluationRecord | None:
        """Returns this run's first evaluation of that program that was not starved."""
        line = self._line_by_code.get(hash(code))
        return cast(records.EvaluationRecord, self._read(line)) if line else None

    def trial(self, index: int) -> records.TrialRecord | None:
        """Returns the trial with that index, or None until it is complete."""
        if index not in self.completed:
            return None
        call, record = self.call(index), self.evaluation(index)
        if record is None:
            assert call, "a question is complete with its reply"
            answer = records.unevaluated(call.reply)
            record = records.EvaluationRecord(
                index=index, at=call.at, kind=call.kind, code=None, evaluation=answer
            )
        return records.TrialRecord(**{**vars(record), "parents": (call or record).parents}, call=call)

    def rolled_back_replies(self, index: int) -> list[records.Call]:
        """Returns the replies that this trial had before a rollback, and that it has not used again."""
        return list(map(self._conversations.whole, self._rolled_back.get(index, ())))

    def overspend_records(self) -> list[records.Call | records.Overspend]:
        """Returns the billed requests that are not trials: probes, faults and replies set aside."""
        rolled_back = chain.from_iterable(map(self.rolled_back_replies, self._rolled_back))
        return [*self._overspend, *self.withheld.values(), *rolled_back]

    def roll_back(self, first: int) -> None:
        """Forgets the trials from `first` on. The file says so only once a `Rollback` is appended."""
        for index in {*self.calls, *self._evaluations}:
            if index >= first:
                self._forget_outcome(index)
                if line := self.calls.pop(index, None):
                    self._rolled_back.setdefault(index, []).append(line)
        self.index_by_key = {key: index for key, index in self.index_by_key.items() if index < first}

    def _read(self, line: _Line) -> records.Record:
        with self.path.open("rb", buffering=0) as file:
            fields = from_json(os.pread(file.fileno(), line.length, line.offset))
        return _load(fields, line.format_version)

    def _next_line(self, file: BinaryIO) -> bytes | None:
        """Reads a whole line, if there is one. A long one is measured before it is held in memory."""
        for megabytes in range(MAX_LINE_MB):
            piece = file.readline(2**20)
            if piece.endswith(b"\n"):
                return os.pread(file.fileno(), file.tell() - self._size, self._size) if megabytes else piece
            if len(piece) < 2**20:
                return None
        raise BenchError(
            f"{self.path}, line {self._line_count + 1} is longer than the limit of {MAX_LINE_MB} MB. "
            "The file was left as it is. Restore it, or delete that line and resume."
        )

    def _parse(self, line: bytes) -> records.Record:
        try:
            fields: dict[str, Any] = from_json(line)
            if "format_version" in fields or fields["type"] == "run":
                self._format_version = version_of(fields, self.path)
            return _load(fields, self._format_version)
        except DAMAGE as error:
            raise BenchError(
                f"{self.path}, line {self._line_count + 1} is damaged ({describe_damage(error)}). "
                "The file was left as it is. Restore it, or delete that line and resume: its work is done "
                "again, and so is whatever then turns out differently."
            ) from error

    def _apply(self, record: records.Record, length: int) -> None:
        """Indexes the next line. Reading and appending both end here, so they leave the same state."""
        line = _Line(self._size, length, self._format_version)
        self._size += length
        self._line_count += 1
        self._apply_to_spans(record)
        match record:
            case records.Call() | records.EvaluationRecord():
                self._apply_to_trial(record, line)
            case records.Header():
                self.header = record
            case records.Launch():
                self.launches.append(record)
                self.end = None
            case records.Reevaluation():
                self.reevaluations[record.purpose, record.index] = record
            case records.Reservation():
                self.reservations.append(record)
            case records.Release():
                with suppress(ValueError):  # Its reservation's line was deleted.
                    self.reservations.remove(records.Reservation(**vars(record)))
            case records.Overspend(key=str(key)):
                self.withheld[key] = record
            case records.Overspend():
                self._overspend.append(record)
            case records.Rollback():
                self.roll_back(record.index)
            case records.End():
                self.end = record
            case records.CommandStart():
                self.command_starts.append(record)
                self.command_end = None
            case records.CommandCpu():
                self.command_cpu[record.index] = self.command_cpu.get(record.index, 0) + record.cpu_s
            case records.CommandEnd():
                self.command_end = record

    def _apply_to_spans(self, record: records.Record) -> None:
        if isinstance(record, records.Launch):
            self._is_resumed = self.launch is not None and _limits(self.launch) == _limits(record)
            if not self._is_resumed:
                self.spans.append(records.Span(record.at, record.at))
        elif self.spans and not self._is_resumed and (at := getattr(record, "at", None)):
            self.spans[-1] = records.Span(self.spans[-1].start, at)

    def _apply_to_trial(self, record: records.Call | records.EvaluationRecord, line: _Line) -> None:
        # An earlier outcome at this index belongs to a reply or a program whose line was deleted.
        self._forget_outcome(record.index)
        if isinstance(record, records.Call):
            if record.continues:
                self._conversations.earlier[line] = self.calls.get(record.continues.index)
            self.calls[record.index] = line
            self._reuse_rolled_back(record.index, line)
            is_complete = record.kind == "question"
        else:
            self._evaluations[record.index] = line
            if record.evaluation.starved:
                self.starved.add(record.index)
            elif record.code is not None:
                self._line_by_code.setdefault(hash(record.code), line)
            is_complete = record.kind == "candidate" or record.index in self.calls
        if is_complete:
            self.completed[record.index] = self._line_count
        if record.key is not None:
            self.index_by_key[record.key] = record.index
            self.withheld.pop(record.key, None)

    def _forget_outcome(self, index: int) -> None:
        self._evaluations.pop(index, None)
        self.completed.pop(index, None)
        self.starved.discard(index)
        for purpose in _PURPOSES:
            self.reevaluations.pop((purpose, index), None)

    def _reuse_rolled_back(self, index: int, line: _Line) -> None:
        for position, old in enumerate(self.rolled_back_replies(index)):
            call = self._conversations.whole(line)
            if old.reply == call.reply and digest(old.messages) == digest(call.messages):
                del self._rolled_back[index][position]
                return


def _load(fields: dict[str, Any], format_version: int) -> records.Record:
    fields = migrate("journal", fields, format_version)
    return load_record(records.RECORD_TYPES[fields["type"]], fields)


def _limits(launch: records.Launch) -> dict[str, float]:
    return {unit: limit for unit, limit in launch.config.get("budget", {}).items() if limit is not None}
