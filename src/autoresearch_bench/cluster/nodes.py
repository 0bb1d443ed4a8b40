"""Which nodes may evaluate a problem: those with the resources, our code and the same dependencies."""

from __future__ import annotations

import asyncio
import logging
import threading
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any

import ray
from ray.exceptions import RayError, RayTaskError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from autoresearch_bench.cluster import on_node
from autoresearch_bench.config.settings import EvaluationConfig
from autoresearch_bench.core.errors import BenchError, InfrastructureError
from autoresearch_bench.core.evaluators import Limits
from autoresearch_bench.core.problem import Problem

logger = logging.getLogger(__name__)

_package_version: Any = ray.remote(num_cpus=0)(on_node.package_version)
_check_readiness: Any = ray.remote(num_cpus=0)(on_node.check_readiness)


@dataclass(frozen=True)
class Node:
    id: str
    name: str
    resources: dict[str, float]

    def room_for(self, limits: Limits) -> int:
        """How many such evaluations fit at once."""
        needed = resources_needed(limits)
        # The small term keeps 0.3 / 0.1 from rounding down to 2.
        return min(int(self.resources.get(name, 0) / amount + 1e-9) for name, amount in needed.items())


class NodeLost(InfrastructureError):
    """It went away while it was being checked, which says nothing about its set-up."""


def resources_needed(limits: Limits) -> dict[str, float]:
    wanted = {"CPU": limits.cpus, "GPU": limits.gpus, **limits.resources}
    return {name: amount for name, amount in wanted.items() if amount}


def task_options(limits: Limits) -> dict[str, Any]:
    return {"num_cpus": limits.cpus, "num_gpus": limits.gpus, "resources": dict(limits.resources)}


async def live_nodes() -> dict[str, Node]:
    """Asks in a daemon thread: the call blocks while the head is away, and must hold up no loop or exit."""
    answer: Future[dict[str, Node]] = Future()
    answer.set_running_or_notify_cancel()

    def ask() -> None:
        try:
            answer.set_result(_list_nodes())
        except Exception as error:
            answer.set_exception(InfrastructureError(f"The Ray cluster's head no longer answers ({error})."))

    threading.Thread(target=ask, name="ray-nodes", daemon=True).start()
    return await asyncio.wrap_future(answer)


def _list_nodes() -> dict[str, Node]:
    return {
        node["NodeID"]: Node(
            node["NodeID"], f"{node['NodeManagerHostname']}/{node['NodeID'][:8]}", node["Resources"]
        )
        for node in ray.nodes()  # type: ignore[no-untyped-call]
        if node["Alive"]
    }


class NodeCheck:
    """Checks nodes for one problem. The first that passes sets the dependency versions for the rest."""

    def __init__(self, problem: Problem, startup_s: float, evaluation: EvaluationConfig) -> None:
        self.evaluator = on_node.ship(problem.evaluator)
        self._problem = problem
        self._startup_s = startup_s
        self._require_confinement = evaluation.require_confinement
        self.allow_unconfined = evaluation.allow_unconfined
        self._reference: tuple[Node, dict[str, str]] | None = None

    async def check(self, node: Node, *, same_install: bool) -> None:
        """Raises BenchError, naming the node, if it must not evaluate, and NodeLost if it went away.

        Several checks may run at once. `same_install` says that the node runs this very installation.
        """
        version = await self._ask(node, _package_version, self._startup_s)
        if not same_install and version != on_node.package_version():
            raise BenchError(
                f"Node {node.name} has autoresearch-bench {version}, and this machine has "
                f"{on_node.package_version()}. Install the same version on both."
            )
        limits = self._problem.limits
        timeout_s = self._startup_s + limits.evaluator_timeout_s
        readiness = await self._ask(
            node, _check_readiness, timeout_s, self.evaluator, limits, self.allow_unconfined
        )
        where = "" if same_install else f" on node {node.name}"
        if readiness.fault:
            raise BenchError(f"Problem {self._problem.id} cannot be evaluated{where}: {readiness.fault}")
        self._check_guards(readiness.missing_guards, where)
        if self._reference is None:
            self._reference = node, readiness.dependencies
        first, expected = self._reference
        for name, found in readiness.dependencies.items():
            if found != expected.get(name):
                raise BenchError(
                    f"Node {node.name} has {name} {found}, and node {first.name} has {expected.get(name)}. "
                    f"Scores on {self._problem.id} could differ between them: install one version on all."
                )

    def _check_guards(self, missing: dict[str, str], where: str) -> None:
        if not missing:
            return
        gaps = "; ".join(f"{guard} ({consequence})" for guard, consequence in missing.items())
        if self._require_confinement:
            raise BenchError(f"evaluation.require_confinement is set, and the sandbox{where} lacks: {gaps}.")
        logger.warning(
            f"The sandbox{where} lacks: {gaps}. evaluation.require_confinement=true makes this an error."
        )

    async def _ask(self, node: Node, function: Any, timeout_s: float, *arguments: object) -> Any:
        there = NodeAffinitySchedulingStrategy(node.id, soft=False)
        task = function.options(scheduling_strategy=there).remote(*arguments)
        try:
            return await asyncio.wait_for(asyncio.ensure_future(task), timeout_s)
        except asyncio.TimeoutError:
            ray.cancel(task, force=True)
            raise InfrastructureError(
                f"Ray's workers on node {node.name} did not start within "
                f"cluster.startup_s={self._startup_s:g}."
            ) from None
        except RayTaskError as error:
            cause = str(error).strip().splitlines()[-1]
            raise BenchError(
                f"Node {node.name} cannot run autoresearch-bench ({cause}). Install the same version there."
            ) from error
        except RayError as error:
            raise NodeLost(f"Node {node.name} was lost while it was checked.") from error
