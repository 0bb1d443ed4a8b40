"""Tells Ray's autoscaler how many evaluations are queued in the driver, where it cannot see them.

Each is submitted as a placeholder: an empty task with an evaluation's resources, which only a new node may
run. Unlike `request_resources`, which is one value for the whole cluster that stays until it is set again,
the tasks of several sweeps add up, and they end with their driver even if that is killed.
"""

from collections.abc import Iterable
from typing import Any

import ray

from autoresearch_bench.cluster import worker
from autoresearch_bench.cluster.nodes import task_options
from autoresearch_bench.core import Limits

_placeholder: Any = ray.remote(max_retries=0)(worker.do_nothing)


class Demand:
    """One problem's request for more nodes. A cluster that does not autoscale ignores it."""

    def __init__(self, limits: Limits) -> None:
        self._options = task_options(limits)
        self._tasks: list[Any] = []
        self._existing_nodes: frozenset[str] = frozenset()

    def request(self, evaluations: int, existing_nodes: Iterable[str]) -> None:
        """Requests capacity for that many evaluations, on nodes other than those with these ids."""
        if (node_ids := frozenset(existing_nodes)) != self._existing_nodes:
            self.release()  # A node that has joined may have run some, or may yet.
            self._existing_nodes = node_ids
        self._cancel_all_but(evaluations)
        elsewhere = {"ray.io/node-id": f"!in({','.join(sorted(node_ids))})"}
        placeholder = _placeholder.options(**self._options, label_selector=elsewhere)
        self._tasks += [placeholder.remote() for _ in range(evaluations - len(self._tasks))]

    def release(self) -> None:
        self._cancel_all_but(0)

    def _cancel_all_but(self, count: int) -> None:
        while len(self._tasks) > count:
            ray.cancel(self._tasks.pop())
