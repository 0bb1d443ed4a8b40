"""Lists the cluster's nodes, and checks that each has a problem's resources, our code and its packages."""

import asyncio
import logging
import threading
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any

import ray
from ray.exceptions import RayError, RayTaskError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from autoresearch_bench.cluster import worker
from autoresearch_bench.config import EvaluationConfig
from autoresearch_bench.core import BenchError, InfrastructureError, Limits, Lock, Problem, T
from autoresearch_bench.runtime import LockedEnvironment
from autoresearch_bench.sandbox import MAX_EVALUATIONS, MAX_TRIES

logger = logging.getLogger(__name__)

_package_version: Any = ray.remote(num_cpus=0)(worker.package_version)
_has_environment: Any = ray.remote(num_cpus=0)(worker.has_environment)
_build_environment: Any = ray.remote(num_cpus=0)(worker.build_environment)
_check_readiness: Any = ray.remote(num_cpus=0)(worker.check_readiness)


@dataclass(frozen=True)
class Node:
    id: str
    name: str
    resources: dict[str, float]

    def capacity_for(self, limits: Limits) -> int:
        """Returns how many evaluations with these limits fit on the node at once."""
        needed = resources_needed(limits)
        # The small term keeps 0.3 / 0.1 from rounding down to 2.
        return min(int(self.resources.get(name, 0) / amount + 1e-9) for name, amount in needed.items())


class NodeLost(InfrastructureError):
    """A node died while it was being checked, which says nothing about its set-up."""


def resources_needed(limits: Limits) -> dict[str, float]:
    wanted = {"CPU": limits.cpus, "GPU": limits.gpus, **limits.resources}
    return {name: amount for name, amount in wanted.items() if amount}


def task_options(limits: Limits) -> dict[str, Any]:
    return {"num_cpus": limits.cpus, "num_gpus": limits.gpus, "resources": dict(limits.resources)}


async def live_nodes() -> dict[str, Node]:
    """Lists the live nodes by id."""
    return await ask_head(_list_nodes)


async def ask_head(call: Callable[[], T]) -> T:
    """Makes a call of Ray's in a daemon thread, since it blocks while the head is down."""
    answer: Future[T] = Future()
    answer.set_running_or_notify_cancel()

    def ask() -> None:
        try:
            answer.set_result(call())
        except Exception as error:
            answer.set_exception(InfrastructureError(f"The Ray cluster's head no longer answers ({error})."))

    threading.Thread(target=ask, name="ray-head", daemon=True).start()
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
        evaluator = worker.serialize(problem.evaluator)
        self.workload = worker.Workload(evaluator, problem.limits, evaluation.allow_unconfined)
        self._problem = problem
        self._startup_s = startup_s
        self._require_confinement = evaluation.require_confinement
        self._first_node: Node | None = None
        self.packages: dict[str, str] = {}
        """The version of each package that the problem declares or installs, on all nodes that passed."""

    async def check(self, node: Node, *, same_install: bool) -> None:
        """Checks one node. Raises BenchError if it must not evaluate, and NodeLost if it died.

        Several checks may run at once. `same_install` says that the node runs this very installation.
        """
        version = await self._run_on(node, _package_version, self._startup_s)
        if not same_install and version != worker.package_version():
            raise BenchError(
                f"Node {node.name} has autoresearch-bench {version}, and this machine has "
                f"{worker.package_version()}. Install the same version on both."
            )
        if lock := self._problem.evaluator.lock:
            await self._build_environment(node, lock)
        limits = self._problem.limits
        timeout_s = self._startup_s + limits.evaluator_timeout_s
        if self._problem.evaluator.calls_program:  # The launch check evaluates the initial program.
            timeout_s += MAX_EVALUATIONS * MAX_TRIES * (limits.timeout_s + limits.evaluator_timeout_s)
        readiness = await self._run_on(node, _check_readiness, timeout_s, self.workload)
        where = "" if same_install else f" on node {node.name}"
        if readiness.fault:
            raise BenchError(f"Problem {self._problem.id} cannot be evaluated{where}: {readiness.fault}")
        self._check_guards(readiness.missing_guards, where)
        if self._first_node is None:
            self._first_node, self.packages = node, readiness.dependencies
        first, expected = self._first_node, self.packages
        for name, found in readiness.dependencies.items():
            if found != expected.get(name):
                raise BenchError(
                    f"Node {node.name} has {name} {found}, and node {first.name} has {expected.get(name)}. "
                    f"Scores on {self._problem.id} could differ between them: install one version on all."
                )

    async def _build_environment(self, node: Node, lock: Lock) -> None:
        if await self._run_on(node, _has_environment, self._startup_s, lock):
            return
        logger.info(f"Installing {LockedEnvironment(lock)} on node {node.name}. This happens once.")
        # No time limit: a large package may take long, and uv gives up a download that stalls.
        if fault := await self._run_on(node, _build_environment, None, lock):
            raise BenchError(
                f"The environment of {self._problem.id} cannot be built on node {node.name}. {fault}\n"
                "For a node without access to packages, see `autoresearch-bench problems install`."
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

    async def _run_on(self, node: Node, function: Any, timeout_s: float | None, *arguments: object) -> Any:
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
