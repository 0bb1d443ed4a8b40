"""Assigns the cluster's nodes to a sweep's evaluation queues, as nodes join and leave."""

import asyncio
import logging
import os
import time
from collections.abc import Coroutine

from autoresearch_bench.cluster.autoscaling import Demand
from autoresearch_bench.cluster.evaluation_queue import EvaluationQueue, Workers
from autoresearch_bench.cluster.nodes import Node, NodeCheck, NodeLost, live_nodes, resources_needed
from autoresearch_bench.config import RunConfig
from autoresearch_bench.core import BenchError, InfrastructureError, Problem

logger = logging.getLogger(__name__)

_POLL_S = 1.0


class EvaluationPool:
    """Holds one evaluation queue for each problem.

    `add` every problem, await `ready`, evaluate through the queues, and `close`, all on one event loop.

    - A queue gets a node only after that node has passed the check for the queue's problem.
    - A node is checked once for each queue, or again if the check itself was lost. `_seen` gains the pair
      before the check starts, so polls during a slow check start no second one.
    - Until `ready` returns, a node that fails its check stops the sweep, before any model call is paid
      for. A node that joins later and fails is named and left out.
    - A queue fails when its programs have had no node for `cluster.startup_s`, or when the head stops
      answering. One with nothing to evaluate may be without nodes, as after an autoscaler removed them.
    - On a cluster, each poll asks an autoscaler for the capacity that each queue lacks.
    """

    def __init__(self, config: RunConfig, private: bool) -> None:
        """`private` says that Ray is our own, with one node."""
        self.workers = Workers(config.evaluation.max_workers)
        self._worker_seconds = 0.0
        self._config = config
        self._private = private
        self._seen: set[tuple[EvaluationQueue, str]] = set()
        self._demands: dict[EvaluationQueue, Demand] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._counted_to: float | None = None

    @property
    def capacity(self) -> int:
        """How many evaluations can run at once, for the problem that needs least."""
        room = max((queue.capacity for queue in self.workers.queues), default=0)
        return min(room, self.workers.cap or room)

    @property
    def backlog(self) -> int:
        """How many waiting candidates it takes to keep every worker fed."""
        return 2 * self.capacity * max(queue.batch_size for queue in self.workers.queues)

    def add(self, problem: Problem) -> EvaluationQueue:
        """Makes a problem's queue, before `ready`. It sends nothing until a node has passed the check."""
        config = self._config
        node_check = NodeCheck(problem, config.cluster.startup_s, config.evaluation)
        queue = EvaluationQueue(problem, node_check, self.workers)
        if not self._private:
            self._demands[queue] = Demand(problem.limits)
        return queue

    async def ready(self) -> None:
        """Returns once every problem has a checked node. Otherwise raises BenchError, with the cause."""
        for queue in list(self.workers.queues):
            deadline = time.monotonic() + (0 if self._private else self._config.cluster.startup_s)
            while True:
                nodes = await live_nodes()
                self._request_capacity({other: int(not other.nodes) for other in self.workers.queues}, nodes)
                checks = [self._add_node(queue, node) for node in self._take_new_nodes(queue, nodes)]
                # All are awaited, so that none still talks to Ray while a refusal closes the connection.
                for fault in await asyncio.gather(*checks, return_exceptions=True):
                    if fault:
                        raise fault
                if queue.nodes:
                    break
                if time.monotonic() >= deadline:
                    raise BenchError(self._no_node_message(queue.problem))
                await asyncio.sleep(_POLL_S)
        if self._private and (self.workers.cap or 0) > self.capacity:
            logger.warning(
                f"evaluation.max_workers is {self.workers.cap}, and there is room for {self.capacity}. "
                "cluster.cpus raises that, at the risk of timeouts from shared cores."
            )
        if self._private and (address := os.environ.get("RAY_ADDRESS")):
            logger.warning(
                f"RAY_ADDRESS is {address}, but a private Ray runs. cluster.address=auto joins that."
            )
        self._counted_to = time.monotonic()
        self._spawn(self._watch_nodes())

    def busy_share(self) -> float:
        """Returns the share of the workers' time since `ready` that went into evaluations, from 0 to 1."""
        self._count_worker_time()
        return min(1.0, self.workers.busy_seconds / max(self._worker_seconds, 1e-9))

    def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        for queue in self.workers.queues:
            queue.close()
        for demand in self._demands.values():
            demand.release()

    def _request_capacity(self, wanted: dict[EvaluationQueue, int], nodes: dict[str, Node]) -> None:
        """Asks the autoscaler for `wanted` more workers for each queue."""
        for queue, demand in self._demands.items():
            count = wanted[queue]
            if self.workers.cap is not None:
                count = min(count, self.workers.cap - queue.capacity)
            # A node that is still being checked is capacity to come. One that failed would only come again.
            unused = [node for node in nodes.values() if node.id not in queue.nodes]
            count -= sum(node.capacity_for(queue.problem.limits) for node in unused)
            demand.request(max(count, 0), existing_nodes=nodes)

    def _take_new_nodes(self, queue: EvaluationQueue, nodes: dict[str, Node]) -> list[Node]:
        """Returns the new nodes that are large enough for the problem, and marks all new nodes as seen."""
        fresh = [node for node in nodes.values() if (queue, node.id) not in self._seen]
        self._seen |= {(queue, node.id) for node in fresh}
        return [node for node in fresh if node.capacity_for(queue.problem.limits)]

    async def _add_node(self, queue: EvaluationQueue, node: Node) -> None:
        try:
            await queue.node_check.check(node, same_install=self._private)
        except NodeLost:
            self._seen.discard((queue, node.id))
            if self._private:
                raise InfrastructureError("Ray's workers die as they start.") from None
        else:
            queue.set_nodes({**queue.nodes, node.id: node})

    async def _add_late_node(self, queue: EvaluationQueue, node: Node) -> None:
        try:
            await self._add_node(queue, node)
        except BenchError as error:
            logger.warning(f"{error} That node is left out.")

    async def _watch_nodes(self) -> None:
        served_at = dict.fromkeys(self.workers.queues, time.monotonic())
        waiting = dict.fromkeys(self.workers.queues, 0)
        while True:
            await asyncio.sleep(_POLL_S)
            self._count_worker_time()
            nodes = await self._poll()
            # Only a backlog that two polls have seen, so that no machine is started for a moment's rush.
            before = waiting
            waiting = {queue: queue.tasks_waiting for queue in self.workers.queues}
            self._request_capacity({queue: min(before[queue], now) for queue, now in waiting.items()}, nodes)
            for queue in list(self.workers.queues):
                for lost in queue.nodes.keys() - nodes.keys():
                    logger.warning(f"Node {queue.nodes[lost].name} was lost. Its evaluations are retried.")
                    queue.set_nodes({id_: node for id_, node in queue.nodes.items() if id_ != lost})
                for node in self._take_new_nodes(queue, nodes):
                    self._spawn(self._add_late_node(queue, node))
                if queue.nodes or not waiting[queue]:
                    served_at[queue] = time.monotonic()
                elif time.monotonic() - served_at[queue] > self._config.cluster.startup_s:
                    queue.fail(InfrastructureError(self._no_node_message(queue.problem)))

    async def _poll(self) -> dict[str, Node]:
        try:
            return await live_nodes()
        except InfrastructureError as fault:
            for queue in self.workers.queues:
                queue.fail(fault)
            raise asyncio.CancelledError from fault

    def _no_node_message(self, problem: Problem) -> str:
        wanted = ", ".join(f"{amount:g} {name}" for name, amount in resources_needed(problem.limits).items())
        fix = (
            "cluster.cpus, cluster.gpus and cluster.resources say what this machine offers"
            if self._private
            else f"none joined within cluster.startup_s={self._config.cluster.startup_s:g}. Raise that if "
            "an autoscaler needs longer to start one"
        )
        return f"No node has what an evaluation of {problem.id} needs ({wanted}); {fix}."

    def _count_worker_time(self) -> None:
        if self._counted_to is not None:
            now = time.monotonic()
            self._worker_seconds += self.capacity * (now - self._counted_to)
            self._counted_to = now

    def _spawn(self, work: Coroutine[None, None, None]) -> None:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
