"""The driver's side of the client actors: starts them, and sends them requests in batches."""

import asyncio
import itertools
import pickle
import time
from dataclasses import dataclass, field
from typing import Any

import ray
from ray.exceptions import RayActorError, RayError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from autoresearch_bench.cluster.client_actor import ClientActor, RequestsLost
from autoresearch_bench.cluster.worker import INLINE_BYTES
from autoresearch_bench.core import InfrastructureError, Reply
from autoresearch_bench.llm import Endpoint, Failure

_MAX_ACTORS = 4
_MAX_BATCH = 32
# The servers' slots are the cap; this only keeps Ray from adding its own.
_UNCAPPED = 100_000


class ClientActors:
    """Starts the client actors, and routes each model request to one of them.

    They run on the driver's node: `localhost` then means what the user meant, and the key stays there.
    All requests to one server go through one actor, and so share its connections. An actor holds nothing
    else, so Ray may restart it at any time. Call all methods from one event loop.
    """

    def __init__(self, servers: int, startup_s: float) -> None:
        here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
        actor_class: Any = ray.remote(ClientActor)
        options = actor_class.options(
            num_cpus=0, max_restarts=-1, max_concurrency=_UNCAPPED, scheduling_strategy=here
        )
        self._actors = [options.remote() for _ in range(min(servers, _MAX_ACTORS))]
        self._batchers = [_Batcher(actor) for actor in self._actors]
        self._batcher_by_url: dict[str, _Batcher] = {}
        self._startup_s = startup_s

    async def ready(self) -> None:
        try:
            for actor in self._actors:
                await asyncio.wait_for(asyncio.ensure_future(actor.ping.remote()), self._startup_s)
        except asyncio.TimeoutError:
            raise InfrastructureError(
                f"Ray's workers did not start within cluster.startup_s={self._startup_s:g}."
            ) from None
        except RayActorError:
            return  # It is being restarted, and `send` waits for that.

    async def send(self, endpoint: Endpoint, body: dict[str, Any], timeout_s: float) -> Reply | Failure:
        """Makes one attempt at a request. Whatever the server or the network does wrong is a Failure.

        So is a lost actor, whose request the server may have seen. Actors that keep dying raise
        InfrastructureError.
        """
        next_batcher = self._batchers[len(self._batcher_by_url) % len(self._batchers)]
        batcher = self._batcher_by_url.setdefault(endpoint.url, next_batcher)
        arguments = pickle.dumps((endpoint, body, timeout_s))
        sent_at = time.monotonic()
        try:
            result = await batcher.send(arguments)
        except (RayActorError, RequestsLost) as error:
            await asyncio.sleep(0.2)
            since, batcher.lost_at = max(sent_at, batcher.lost_at), time.monotonic()
            # Capped, since most of a long request's time was spent before the actor was lost.
            batcher.lost_for_s += min(batcher.lost_at - since, self._startup_s / 5)
            if batcher.lost_for_s > self._startup_s:
                raise InfrastructureError(f"The model's client actor keeps dying: {error}") from error
            return Failure("the model's client actor was lost", "lost")
        except RayError as error:
            raise InfrastructureError(f"The model's client actor failed: {error}") from error
        batcher.lost_for_s = 0
        return result

    def close(self, *, kill: bool) -> None:
        """Stops calling the actors. Once Ray is disconnected, a call would start a new Ray."""
        for batcher in self._batchers:
            batcher.close()
        for actor in self._actors if kill else ():
            ray.kill(actor)


@dataclass
class _Batch:
    arguments: dict[int, bytes] = field(default_factory=dict)
    results: dict[int, asyncio.Future[Reply | Failure]] = field(default_factory=dict)
    """For the requests that have not ended. Both dicts are keyed by the request's number."""

    def has_room(self, arguments: bytes) -> bool:
        size = len(arguments) + sum(map(len, self.arguments.values()))
        return len(self.arguments) < _MAX_BATCH and size < INLINE_BYTES


class _Batcher:
    """Combines concurrent requests into one actor call, which costs more than a request.

    No request waits for another: each call returns all that have ended, as soon as one has. So there are
    never more calls than requests.
    """

    def __init__(self, actor: Any) -> None:
        self._actor = actor
        self._numbers = itertools.count()
        self.lost_at = self.lost_for_s = 0.0
        """When its actor was last found lost, and for how long it has been so."""
        self._unsent: _Batch | None = None
        self._tasks: set[asyncio.Task[None]] = set()

    async def send(self, arguments: bytes) -> Reply | Failure:
        if self._unsent is None or not self._unsent.has_room(arguments):
            self._unsent = _Batch()
            # It starts at the loop's next turn, and other requests can join it until then.
            task = asyncio.create_task(self._exchange(self._unsent))
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)
        number = next(self._numbers)
        result: asyncio.Future[Reply | Failure] = asyncio.get_running_loop().create_future()
        self._unsent.arguments[number], self._unsent.results[number] = arguments, result
        return await result

    def close(self) -> None:
        for task in self._tasks:
            task.cancel()

    async def _exchange(self, batch: _Batch) -> None:
        if batch is self._unsent:
            self._unsent = None
        new = batch.arguments
        try:
            while awaited := [number for number, result in batch.results.items() if not result.cancelled()]:
                ended = await self._actor.exchange.remote(pickle.dumps((new, awaited)))
                new = {}
                for number, value in pickle.loads(ended).items():
                    if not (result := batch.results.pop(number)).cancelled():
                        result.set_result(value)
        except Exception as error:
            for result in batch.results.values():
                if not result.cancelled():
                    result.set_exception(error)
