"""Sends one problem's programs to the nodes, in batches when they are quick.

All of it runs on the driver's event loop, so state changes only between awaits and needs no lock.

- An unresolved job is in one place: in `_waiting`, or in the batch of one `_collect` task. That task
  either resolves it or puts it back.
- `_waiting` is a heap, by priority and then by arrival. A job that is put back keeps its place.
- A job is resolved once. One whose caller has cancelled counts as resolved, and is not sent again.
- `Workers.tasks` is the sum of `len(_sent)` over all queues. Nothing is sent while that is at the cap, or
  while a queue has as many tasks as its nodes hold. So programs wait here and not in Ray, and can still
  be batched, or go to a node that joins.
- Whatever frees or adds room calls `dispatch`, so no job waits beside an idle worker.
- Ray retries no evaluation. We do, because only we can tell a lost node from a program that kills its worker.
"""

import asyncio
import heapq
import itertools
import math
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import ray
from ray import exceptions
from ray.exceptions import RayError

from autoresearch_bench.cluster import worker
from autoresearch_bench.cluster.nodes import Node, NodeCheck, live_nodes, task_options
from autoresearch_bench.core import PYTHON, Evaluation, InfrastructureError, OutputFormat, Priority, Problem

MAX_ATTEMPTS = 4
# A task costs up to 10 ms of CPU time on a busy machine. A batch of this length makes that a few percent.
_BATCH_S = 0.3
_MAX_BATCH = 32
# Ray takes a while to notice a dead node, and until then its loss looks like a worker's.
_NODE_LOSS_NOTICED_S = 2.0
# A harmless program. It lasts long enough to be killed too, where a node is short of memory anyway.
_PROBE_JOBS = [("import time; time.sleep(1.5)", 0)]
_PROBE_S = 120
_WORKER_LOST = (exceptions.WorkerCrashedError, exceptions.OutOfMemoryError)
_NODE_LOST = (
    exceptions.NodeDiedError,
    exceptions.LocalRayletDiedError,
    exceptions.TaskUnschedulableError,
    exceptions.TaskCancelledError,
)

_evaluate_batch: Any = ray.remote(max_retries=0)(worker.evaluate_batch)


@dataclass(order=True)
class _Job:
    priority: Priority
    arrival: int
    """Unique, so no later field is ever compared."""
    code: str
    seed: int
    result: asyncio.Future[Evaluation]
    workers_lost: int = 0
    faults: int = 0
    """Attempts that raised an error, which is never the program's doing."""


class Workers:
    """Counts the evaluations in flight against the sweep's cap, and the time that they took."""

    def __init__(self, cap: int | None) -> None:
        self.cap = cap
        self.tasks = 0
        self.busy_seconds = 0.0
        self.waited_seconds = 0.0
        self.queues: deque[EvaluationQueue] = deque()

    @property
    def full(self) -> bool:
        return self.cap is not None and self.tasks >= self.cap

    @property
    def waiting_share(self) -> float:
        """The share of the busy time in which evaluations lacked their cores."""
        return self.waited_seconds / max(self.busy_seconds, 1e-9)

    def dispatch(self) -> None:
        """Offers free workers to the queues, starting with another each time so that none starves."""
        self.queues.rotate()
        for queue in self.queues:
            queue.dispatch()


class EvaluationQueue:
    """Evaluates one problem's programs. Runs call `evaluate`; the other methods are the pool's."""

    def __init__(self, problem: Problem, node_check: NodeCheck, workers: Workers) -> None:
        self.problem = problem
        self.node_check = node_check
        self.nodes: dict[str, Node] = {}
        self.capacity = 0
        """How many of its evaluations the nodes hold at once."""
        self._workers = workers
        self._waiting: list[_Job] = []
        self._arrivals = itertools.count()
        self._sent: dict[Any, frozenset[str]] = {}
        """Ray's unfinished tasks, each with the ids of the nodes where it may run."""
        self._tasks: set[asyncio.Task[None]] = set()
        self._names: dict[str, str] = {}
        self._remote: Any = None
        self._typical_s = _BATCH_S
        self._fault: InfrastructureError | None = None
        workers.queues.append(self)

    @property
    def batch_size(self) -> int:
        return max(1, min(_MAX_BATCH, int(_BATCH_S / self._typical_s)))

    @property
    def tasks_waiting(self) -> int:
        """How many more workers it could use at once."""
        return math.ceil(sum(not job.result.done() for job in self._waiting) / self.batch_size)

    async def evaluate(self, code: str, seed: int, priority: Priority) -> Evaluation:
        """Waits its turn for a worker and evaluates the program. Any number of calls may wait at once.

        Whatever the program does is an outcome. A lost worker or node is retried with the same seed, so
        a program may run more than once. A fault that lasts raises InfrastructureError. A cancelled call
        withdraws its program, unless that has been sent already.
        """
        if self._fault:
            raise self._fault
        job = _Job(priority, next(self._arrivals), code, seed, asyncio.get_running_loop().create_future())
        heapq.heappush(self._waiting, job)
        self.dispatch()
        return await job.result

    def set_nodes(self, nodes: dict[str, Node]) -> None:
        """Evaluates on these checked nodes from now on. A task with none of its nodes left is sent again."""
        limits = self.problem.limits
        self.nodes = nodes
        self._names |= {node.id: node.name for node in nodes.values()}
        self.capacity = sum(node.capacity_for(limits) for node in nodes.values())
        if nodes:
            self._remote = _evaluate_batch.options(
                **task_options(limits), label_selector=_node_selector(nodes)
            )
        for task, allowed in self._sent.items():
            if not allowed & nodes.keys():
                ray.cancel(task)
        self.dispatch()

    def dispatch(self) -> None:
        while self._waiting and len(self._sent) < self.capacity and not self._workers.full:
            if not (batch := self._next_batch()):
                continue
            jobs = [(job.code, job.seed) for job in batch]
            sent = self._remote.remote(self.node_check.workload, jobs, 2 * _BATCH_S)
            self._sent[sent] = frozenset(self.nodes)
            self._workers.tasks += 1
            task = asyncio.create_task(self._collect(sent, batch))
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)

    def fail(self, fault: InfrastructureError) -> None:
        """Makes waiting and later calls raise the fault. Programs that were sent may still return."""
        self._fault = fault
        while self._waiting:
            _resolve(self._waiting.pop(), fault)

    def close(self) -> None:
        """Ends the running evaluations. Calls that still wait get no answer, so cancel them first."""
        self._waiting.clear()
        for sent in self._sent:
            ray.cancel(sent, force=True)
        for task in self._tasks:
            task.cancel()

    def _next_batch(self) -> list[_Job]:
        """Takes the next jobs. One that was on a lost worker goes alone, so a second loss has one suspect."""
        even_share = math.ceil(len(self._waiting) / self.capacity)
        size = min(self.batch_size, even_share)
        batch = [heapq.heappop(self._waiting)]
        while len(batch) < size and not (batch[0].workers_lost or self._waiting[0].workers_lost):
            batch.append(heapq.heappop(self._waiting))
        return [job for job in batch if not job.result.done()]

    async def _collect(self, sent: Any, batch: list[_Job]) -> None:
        fault: RayError | None = None
        try:
            node_id, seconds, evaluations = await sent
        except RayError as error:
            fault = error
        else:
            self._workers.busy_seconds += seconds
            self._workers.waited_seconds += sum(done.waited_s or 0 for done in evaluations)
            # A moving average. It is capped, or one timeout would stop batching for long.
            self._typical_s += (min(seconds / len(evaluations), _BATCH_S) - self._typical_s) / 4
            # A slow batch returns early, with the evaluations of its first jobs only.
            for job, evaluation in zip(batch, evaluations, strict=False):
                _resolve(job, replace(evaluation, node=self._names[node_id]))
        finally:
            allowed = self._sent.pop(sent)
            self._workers.tasks -= 1
        if fault:
            self._workers.dispatch()
            try:
                for job in batch:
                    await self._count_failure(job, fault, allowed)
            except InfrastructureError as error:
                self._fault = error
        for job in batch:
            if not job.result.done():
                heapq.heappush(self._waiting, job)
        if self._fault:
            self.fail(self._fault)
        self._workers.dispatch()

    async def _count_failure(self, job: _Job, fault: RayError, allowed: frozenset[str]) -> None:
        """Counts a fault against a job. A lost node is not the job's doing, and costs it nothing."""
        if isinstance(fault, _WORKER_LOST):
            job.workers_lost += 1
            if job.workers_lost >= MAX_ATTEMPTS:
                await self._diagnose_lost_workers(job, allowed)
        elif not isinstance(fault, _NODE_LOST):
            job.faults += 1
            if job.faults >= MAX_ATTEMPTS:
                cause = str(fault).strip().splitlines()[-1]
                _resolve(job, InfrastructureError(f"Evaluation failed {MAX_ATTEMPTS} times: {cause}"))

    async def _diagnose_lost_workers(self, job: _Job, allowed: frozenset[str]) -> None:
        """Decides whether the program kills its workers, or they would die whatever they ran.

        It has crashed only if its nodes are alive and their workers can run a probe.
        If a node was lost, the job is left unresolved, and so is retried.
        """
        await asyncio.sleep(_NODE_LOSS_NOTICED_S)
        if not allowed <= (await live_nodes()).keys():
            return
        options = _evaluate_batch.options(
            max_retries=MAX_ATTEMPTS, num_cpus=0, label_selector=_node_selector(allowed)
        )
        # The probe is Python. As a program of another language, it would fail its build at once.
        evaluator = replace(
            self.problem.evaluator, suffix=PYTHON.suffix, build=None, format=OutputFormat(), editable=()
        )
        workload = self.node_check.workload._replace(evaluator=worker.serialize(evaluator))
        probe = options.remote(workload, _PROBE_JOBS, 0)
        try:
            await asyncio.wait_for(asyncio.ensure_future(probe), _PROBE_S)
        except (RayError, asyncio.TimeoutError):
            ray.cancel(probe, force=True)
            if allowed <= (await live_nodes()).keys():
                cause = "Ray's workers keep dying, whatever they evaluate. Check the nodes' free memory."
                _resolve(job, InfrastructureError(cause))
        else:
            _resolve(job, Evaluation("crashed", error=f"It took its worker down {MAX_ATTEMPTS} times."))


def _node_selector(node_ids: Iterable[str]) -> dict[str, str]:
    return {"ray.io/node-id": f"in({','.join(node_ids)})"}


def _resolve(job: _Job, result: Evaluation | Exception) -> None:
    if job.result.done():
        return
    if isinstance(result, Exception):
        job.result.set_exception(result)
    else:
        job.result.set_result(result)
