"""Stores a long conversation's request as its changes to an earlier one, so that files grow linearly.

Messages are compared by position, and not as a prefix: an agent also edits earlier ones, as when it moves a
cache mark, clears a tool's output or puts the time in its system prompt.
"""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from itertools import groupby, islice
from typing import Any, Generic, TypeVar

from autoresearch_bench.core import Message
from autoresearch_bench.store.journal.records import Call, Continuation

MOST_STORED_WHOLE = 8
"""A request of up to this many messages is always stored whole."""
_REPEATED_FIELDS = ("system", "instructions", "tools")
_OPEN_CONVERSATIONS = 64
_LOST = {"role": "unknown", "content": "(A line that was deleted from the journal held this message.)"}
_MOST_LOST = 100_000

Place = TypeVar("Place", bound=Hashable)
Request = tuple[list[Message], dict[str, Any]]
"""Its messages and its parameters."""


def changes(request: Request, continues: Continuation) -> Request:
    """Returns what is stored of a request."""
    messages, parameters = request
    edges = [0, *(edge for span in continues.messages for edge in span), len(messages)]
    own = [it for start, stop in zip(edges[::2], edges[1::2], strict=True) for it in messages[start:stop]]
    return own, {name: value for name, value in parameters.items() if name not in continues.parameters}


def restored(stored: Request, continues: Continuation, earlier: Request | None) -> Request:
    """Undoes `changes`. The `earlier` request is None if it is lost."""
    before, fields = earlier or ([_LOST] * _MOST_LOST, {})
    messages: list[Message] = []
    own = iter(stored[0])
    for start, stop in continues.messages:
        messages += islice(own, max(0, min(start - len(messages), len(stored[0]))))
        messages += before[len(messages) : stop]
    repeated = {name: fields[name] for name in continues.parameters if name in fields}
    return [*messages, *own], stored[1] | repeated


class Conversations(Generic[Place]):
    """Abridges and restores a journal's calls. It keeps the latest call of each conversation in memory."""

    def __init__(self, read: Callable[[Place], Call]) -> None:
        self.earlier: dict[Place, Place | None] = {}
        """For each line that continues another, that other line."""
        self._read = read
        self._latest: dict[Place, Call] = {}

    def abridged(self, call: Call, lines: dict[int, Place]) -> Call:
        """Returns a call as it is to be stored. `lines` has the place of each trial's call."""
        if len(call.messages) <= MOST_STORED_WHOLE:
            return call
        candidates = [
            (earlier, _same_spans(call.messages, earlier.messages))
            for place, earlier in self._latest.items()
            if earlier.index < call.index and lines.get(earlier.index) == place
        ]
        earlier, spans = max(candidates, key=lambda pair: _length(pair[1]), default=(call, []))
        if not spans:
            return call
        fields = call.parameters
        same = [it for it in _REPEATED_FIELDS if it in fields and fields[it] == earlier.parameters.get(it)]
        continues = Continuation(earlier.index, spans, same)
        messages, parameters = changes((call.messages, fields), continues)
        return replace(call, messages=messages, parameters=parameters, continues=continues)

    def whole(self, place: Place) -> Call:
        """Reads a call with all its messages."""
        chain: list[tuple[Place, Call]] = []
        link: Place | None = place
        while link is not None and link not in self._latest:
            chain.append((link, self._read(link)))
            link = self.earlier.get(link)
        call = None if link is None else self._latest[link]
        # A call that repeats little of another begins a new conversation, and the other may still go on.
        if link is not None and call and chain and 2 * _repeated(chain[-1][1]) >= len(call.messages):
            del self._latest[link]
        for _, stored in reversed(chain):
            call = _restored_call(stored, call)
        assert call
        if len(call.messages) > MOST_STORED_WHOLE:
            self._latest[place] = call
            if len(self._latest) > _OPEN_CONVERSATIONS:
                del self._latest[next(iter(self._latest))]
        return call


def _restored_call(stored: Call, earlier: Call | None) -> Call:
    if not stored.continues:
        return stored
    before = (earlier.messages, earlier.parameters) if earlier else None
    messages, parameters = restored((stored.messages, stored.parameters), stored.continues, before)
    continues = stored.continues if earlier else None
    return replace(stored, messages=messages, parameters=parameters, continues=continues)


def _same_spans(messages: Sequence[Message], earlier: Sequence[Message]) -> list[tuple[int, int]]:
    spans, start = [], 0
    for is_same, run in groupby(one == other for one, other in zip(messages, earlier, strict=False)):
        stop = start + len(list(run))
        if is_same:
            spans.append((start, stop))
        start = stop
    return spans


def _repeated(call: Call) -> int:
    return _length(call.continues.messages) if call.continues else 0


def _length(spans: Sequence[tuple[int, int]]) -> int:
    return sum(stop - start for start, stop in spans)
