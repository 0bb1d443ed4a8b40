"""The interfaces that the layers meet at: a model, an evaluator, a searcher and a host for actors."""

from collections.abc import Awaitable, Callable, Mapping
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Protocol, TypeVar

from autoresearch_bench.core.records import ApiName, Evaluation, Message, Reply

_Actor = TypeVar("_Actor")

Priority = tuple[int, ...]
"""A place in the queue for a model or an evaluator. The lowest is served first."""
FIRST: Priority = ()

Waste = Literal["probe", "fault"]
"""Why an attempt is not a request's reply."""


class Account(Protocol):
    """Pays for the attempts and probes that are made, one at a time, on behalf of one request."""

    async def reserve(self) -> bool:
        """Comes just before each. False if the request is no longer wanted; raises if the run cannot pay."""

    def settle(self, cause: Waste, usage: Reply | None) -> None:
        """Comes at once after each that is not the request's reply.

        `usage` is None if it was free, and has no counts if it may have been billed and reported none.
        """


@dataclass(frozen=True, kw_only=True)
class ModelRequest:
    """A request for one reply."""

    messages: list[Message]
    seed: int
    sampling: Mapping[str, Any]
    """Overrides the model's own settings, such as `temperature`."""
    priority: Priority
    wanted: Callable[[], bool]
    """Once it returns false, nothing more is sent."""
    account: Account
    api: ApiName = "chat"


class ModelResponse(NamedTuple):
    """A reply, with the parameters that the successful attempt sent beside the messages."""

    parameters: dict[str, Any]
    reply: Reply


class Model(Protocol):
    """A language model, with one run's settings."""

    @property
    def weights(self) -> str | None:
        """Identifies the weights behind the model's name, if its server reports them."""

    async def complete(self, request: ModelRequest) -> ModelResponse | None:
        """Sends a request, and returns the one reply that is to be charged for it.

        It waits its turn by `priority` and retries the server's faults. It returns None if the request is
        no longer `wanted`. A request that the server will not answer, although it answers others, gets a
        `refused` reply. It raises `BenchError` when no request would get one. Cancelling it may lose a
        reply that was paid for.
        """


class ProgramEvaluator(Protocol):
    """The evaluator of one problem."""

    async def evaluate(self, code: str, seed: int, priority: Priority) -> Evaluation:
        """Scores a program, with all randomness drawn from `seed`. It waits its turn by `priority`.

        Whatever the program does is an `Evaluation`. A fault of ours, such as a lost node, is retried or
        raises `InfrastructureError`, and is never returned as an outcome. It may be cancelled at any time.
        """


class Searcher(Protocol):
    """The source of a run's trials: a sampler or a framework. It makes them through the run's meter."""

    def replay(self) -> None:
        """Catches up with the run's journal, without writing, calling or evaluating anything."""

    async def search(self, on_progress: Callable[[], None]) -> str:
        """Makes trials until the run is over, and returns what ended it, as in `calls` or `crashed`.

        The initial program has been evaluated by then. `BenchError` fails the run, which can be resumed.
        """


class Reservation(NamedTuple):
    """What an actor wants of a node."""

    name: str
    key: str
    """A node that cannot prepare one actor gets no other with this key."""
    cpus: float
    memory_mb: int


class ActorHost(Protocol):
    """Runs objects on a cluster's nodes."""

    def actor(
        self, kind: type[_Actor], wanted: Reservation, prepare: Callable[[_Actor], Awaitable[None]]
    ) -> AbstractAsyncContextManager[tuple[_Actor, str]]:
        """Waits for room, makes a `kind()` there, and yields a proxy for it with the node's name.

        Only its coroutine methods can be called, and they raise `ActorLost` once it is gone. If `prepare`
        raises `BenchError`, another node is tried. The actor ends with the block.
        """
