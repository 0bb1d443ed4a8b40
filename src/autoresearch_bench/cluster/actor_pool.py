"""Places the actors of frameworks on a cluster's nodes, where they reserve cores and memory.

A framework waits for evaluations, so the frameworks must never hold the cores that those need. Ray cannot
be told that, and we choose each actor's node: together they leave half of its cores, and enough for one
evaluation of any of the sweep's problems. An actor's name states what it holds, so that sweeps which share
a cluster count each other's.
"""

import asyncio
import logging
import math
import pickle
import secrets
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import Any, NamedTuple, cast

import ray
from ray.exceptions import RayError, RayTaskError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from autoresearch_bench.cluster.hosted_actor import HostedActor
from autoresearch_bench.cluster.nodes import Node, ask_head, live_nodes
from autoresearch_bench.core import ActorLost, BenchError, InfrastructureError, Limits, Reservation, T

logger = logging.getLogger(__name__)

_PREFIX = "autoresearch-framework"
_POLL_S = 1.0
_RELEASE_S = 5
# A dying node may lose a command before its actor, and the two then look like different faults.
_NODE_LOSS_NOTICED_S = 3.0
_ROUNDING = 1e-6
_MB = 2**20


class Share(NamedTuple):
    """Of one node's resources."""

    cpus: float
    memory: float

    def holds(self, shares: Sequence["Share"]) -> bool:
        cpus, memory = sum(share.cpus for share in shares), sum(share.memory for share in shares)
        return cpus <= self.cpus + _ROUNDING and memory <= self.memory


def room_on(node: Node, limits: Sequence[Limits]) -> Share:
    """What all frameworks together may reserve on a node that evaluates under these limits."""
    cpus = node.resources.get("CPU", 0)
    kept = max([cpus / 2, *(each.cpus for each in limits if node.capacity_for(each))])
    return Share(cpus - kept, node.resources.get("memory", 0))


def share_for(wanted: Reservation, rooms: Sequence[Share]) -> Share:
    """What an actor reserves: what it wants, or the most that any node could give, which may be no core."""
    cpus = min(wanted.cpus, max(room.cpus for room in rooms))
    cpus = math.floor(cpus) if cpus > 1 else round(cpus, 4)  # Ray takes no other fractions.
    memory = max(room.memory for room in rooms if room.cpus + _ROUNDING >= cpus)
    return Share(cpus, min(wanted.memory_mb * _MB, memory))


class ActorPool:
    """An `ActorHost`. Actors get their places in the order of asking, on the node with most to spare."""

    def __init__(self, limits: Sequence[Limits], startup_s: float) -> None:
        self._limits = limits
        self._startup_s = startup_s
        self._class: Any = ray.remote(HostedActor)
        self._turn = asyncio.Lock()
        self._refusals: defaultdict[str, dict[str, str]] = defaultdict(dict)
        """By a reservation's key and a node's id, why that node is left out."""

    @asynccontextmanager
    async def actor(
        self, kind: type[T], wanted: Reservation, prepare: Callable[[T], Awaitable[None]]
    ) -> AsyncIterator[tuple[T, str]]:
        while True:
            async with self._turn:
                handle, node = await self._place(wanted)
            remote = _Remote(handle, node)
            try:
                try:
                    await remote.wait_for(handle.create.remote(pickle.dumps(kind)))
                    await prepare(cast(T, remote))
                except BenchError as error:
                    self._leave_out(node, wanted, error)
                    continue
                try:
                    yield cast(T, remote), node.name
                except InfrastructureError as fault:
                    if not isinstance(fault, ActorLost):
                        await asyncio.sleep(_NODE_LOSS_NOTICED_S)
                        await remote.wait_for(handle.ping.remote())
                    raise
                return
            finally:
                await _release(handle)

    def _leave_out(self, node: Node, wanted: Reservation, error: BenchError) -> None:
        if node.id not in (refusals := self._refusals[wanted.key]):
            refusals[node.id] = f"`{wanted.name}` cannot run on node {node.name}. {error}"
            logger.warning(f"{refusals[node.id]} That node is left out.")

    async def _place(self, wanted: Reservation) -> tuple[Any, Node]:
        """Waits for room, and starts an actor there. Raises if no node could hold one for `startup_s`."""
        refusals, deadline = self._refusals[wanted.key], time.monotonic() + self._startup_s
        while True:
            nodes = {id_: node for id_, node in (await live_nodes()).items() if node.resources.get("CPU")}
            rooms = {id_: room_on(node, self._limits) for id_, node in nodes.items() if id_ not in refusals}
            if rooms:
                deadline = time.monotonic() + self._startup_s
                if placed := await self._start_in(rooms, share_for(wanted, list(rooms.values()))):
                    return placed[0], nodes[placed[1]]
            elif nodes:
                raise InfrastructureError(f"No node is left. {refusals[next(iter(nodes))]}")
            elif time.monotonic() > deadline:
                raise InfrastructureError(
                    f"No node has cores for `{wanted.name}`, and none joined within "
                    f"cluster.startup_s={self._startup_s:g}."
                )
            await asyncio.sleep(_POLL_S)

    async def _start_in(self, rooms: dict[str, Share], share: Share) -> tuple[Any, str] | None:
        held = await ask_head(_shares_by_node)
        fitting = [id_ for id_, room in rooms.items() if room.holds([*held[id_], share])]
        if not fitting:
            return None

        def crowding(id_: str) -> tuple[float, int]:
            return sum(each.cpus for each in held[id_]) - rooms[id_].cpus, len(held[id_])

        node_id = min(fitting, key=crowding)
        options = self._class.options(
            name=f"{_PREFIX} {node_id} {share.cpus} {share.memory} {secrets.token_hex(8)}",
            num_cpus=share.cpus,
            memory=int(share.memory),
            scheduling_strategy=NodeAffinitySchedulingStrategy(node_id, soft=False),
        )
        handle = await ask_head(options.remote)
        # Another sweep may have taken the same room meanwhile.
        if rooms[node_id].holds((await ask_head(_shares_by_node))[node_id]):
            return handle, node_id
        await _release(handle)
        return None


class _Remote:
    """Stands for the object in an actor: any method of that can be awaited here."""

    def __init__(self, handle: Any, node: Node) -> None:
        self._handle = handle
        self._node = node

    def __getattr__(self, method: str) -> Callable[..., Awaitable[Any]]:
        return partial(self._call, method)

    async def wait_for(self, call: Any) -> Any:
        try:
            return await call
        except RayTaskError as error:
            cause = str(error).strip().splitlines()[-1]
            raise InfrastructureError(f"A framework's actor failed on {self._node.name}: {cause}") from error
        except RayError as error:
            raise ActorLost(f"Node {self._node.name} was lost, or its actor was killed.") from error

    async def _call(self, method: str, *arguments: object) -> Any:
        result = pickle.loads(
            await self.wait_for(self._handle.call.remote(pickle.dumps((method, arguments))))
        )
        if isinstance(result, BenchError):
            raise result
        return result


def _shares_by_node() -> defaultdict[str, list[Share]]:
    shares = defaultdict(list)
    for actor in cast(list[dict[str, str]], ray.util.list_named_actors(all_namespaces=True)):
        if actor["name"].startswith(f"{_PREFIX} "):
            _, node_id, cpus, memory, _ = actor["name"].split()
            shares[node_id].append(Share(float(cpus), float(memory)))
    return shares


async def _release(handle: Any) -> None:
    with suppress(InfrastructureError, asyncio.TimeoutError):
        await asyncio.wait_for(ask_head(partial(ray.kill, handle)), _RELEASE_S)
