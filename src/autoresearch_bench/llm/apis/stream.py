"""Joins the events of a stream into one reply."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from autoresearch_bench.core import Reply
from autoresearch_bench.llm.apis.replies import MALFORMED, MAX_REPLY_MB, oversized_reply, parse_json
from autoresearch_bench.llm.apis.usage import read_usage
from autoresearch_bench.llm.failures import Failure, error_text


class StreamedReply(ABC):
    """`add` the data of each server-sent event, and then take the `result`.

    An API's subclass builds the response that the server would have sent without a stream.
    """

    def __init__(self, read_response: Callable[[Mapping[str, Any]], Reply | Failure]) -> None:
        self._read_response = read_response
        self._usage: Any = None
        self._error: Any = None
        self._damaged: str | None = None
        self._is_complete = False
        self._size = 0
        """Of the text alone. The events around it are fifty times as large."""
        self._start()

    @property
    def usage(self) -> Reply:
        """The token counts that the stream has reported so far."""
        return read_usage(self._usage)

    def add(self, data: str) -> None:
        if (data := data.strip()) == "[DONE]":
            self._is_complete = True
        elif data:
            try:
                event = parse_json(data)
                self._error = event.get("error") or self._error
                self._add_event(event)
            except MALFORMED:
                self._damaged = data

    def result(self) -> Reply | Failure:
        usage = self.usage
        billed = usage if usage.total_tokens else None
        if self._is_oversized:
            return oversized_reply(usage)
        if self._error:
            result = self._read_response({"error": self._error, "usage": self._usage})
            return (
                replace(result, turned_away=False) if self._size and isinstance(result, Failure) else result
            )
        if not self._is_complete:
            return Failure("its stream ended before the reply did", "unavailable", billed=billed)
        if self._damaged:
            cause = error_text(self._damaged.encode())
            return Failure(f"its stream is damaged: {cause}", "error", billed=billed)
        return self._read_response({**self._response(), "usage": self._usage})

    @property
    def _is_oversized(self) -> bool:
        return self._size > MAX_REPLY_MB * 2**20

    @abstractmethod
    def _start(self) -> None: ...

    @abstractmethod
    def _add_event(self, event: dict[str, Any]) -> None:
        """Takes in an event, and keeps `_usage`, `_size` and `_is_complete` up to date."""

    @abstractmethod
    def _response(self) -> dict[str, Any]: ...
