"""Starts a private Ray, joins a cluster, or borrows the connection that the caller already has."""

import asyncio
import atexit
import logging
import os
import sys
import threading
import warnings
from collections.abc import Iterator, Mapping
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager

from autoresearch_bench.cluster import liveness, ray_internals
from autoresearch_bench.cluster.existing_ray import JoinedRay
from autoresearch_bench.cluster.private_ray import AUTH_VARIABLES, PrivateRay
from autoresearch_bench.cluster.ray_internals import COMMON_VARIABLES, LOOPBACK_VARIABLES, PRIVATE_VARIABLES
from autoresearch_bench.config import ClusterConfig
from autoresearch_bench.core import BenchError, InfrastructureError, brief

_FOR_PRIVATE_RAY = COMMON_VARIABLES | PRIVATE_VARIABLES | AUTH_VARIABLES
_DISCONNECT_S = 10
_WATCH_EVERY_S = 0.25


class RaySession:
    """The driver's connection to Ray.

    `start` returns at once, `connected` waits for Ray, and `close` may be called at any time.
    `ray.init` can hang, so it runs in a daemon thread, which can be left behind.

    - That thread alone calls `ray.init` and `ray.shutdown`, and it resolves `_connected` exactly once.
      In between, it watches the head and the raylet, and resolves `_lost` if one of them goes.
    - It sets `_connecting` before it reads `_closing`, and `close` sets `_closing` before it reads
      `_connecting`. So either the thread never connects, or `close` waits for it to disconnect.
    - A connection that the caller already had is used as it is, and stays open.
    """

    def __init__(self, config: ClusterConfig) -> None:
        self._config = config
        self._connected: Future[None] = Future()
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._run_connection, name="ray-session", daemon=True)
        self._ray: PrivateRay | JoinedRay | None = None
        self._connecting = False
        self._lost: Future[InfrastructureError] = Future()

    @property
    def private(self) -> bool:
        return isinstance(self._ray, PrivateRay)

    @property
    def borrowed(self) -> bool:
        return self._ray is None

    def start(self) -> None:
        self._connected.set_running_or_notify_cancel()
        self._lost.set_running_or_notify_cancel()
        if "ray" in sys.modules and sys.modules["ray"].is_initialized():
            self._connected.set_result(None)
            return
        config = self._config
        if address := config.address or ray_internals.cluster_of_this_job():
            self._ray = JoinedRay(address, config.startup_s, COMMON_VARIABLES)
        else:
            offered = {"num_cpus": config.cpus, "num_gpus": config.gpus, "resources": config.resources}
            self._ray = PrivateRay(offered, _FOR_PRIVATE_RAY | LOOPBACK_VARIABLES)
        self._thread.start()

    async def connected(self) -> None:
        try:
            await asyncio.wait_for(asyncio.wrap_future(self._connected), self._config.startup_s)
        except asyncio.TimeoutError:
            raise InfrastructureError(
                f"Ray and its workers were not ready within cluster.startup_s={self._config.startup_s:g}."
            ) from None

    async def until_lost(self) -> InfrastructureError:
        """Waits until the head or this node's raylet dies, and returns the error that says so."""
        return await asyncio.wrap_future(self._lost)

    def close(self) -> None:
        self._closing.set()
        # Ray ends a process whose cluster vanishes under it, so a connection is closed first.
        if self._connecting and self._thread.is_alive():
            self._thread.join(_DISCONNECT_S)
        if self._ray:
            self._ray.close()
        if self._connecting and self._thread.is_alive():
            # It would wait at exit for the `ray.init` that hangs.
            atexit.unregister(sys.modules["ray"].shutdown)

    def _run_connection(self) -> None:
        with ExitStack() as stack:
            try:
                services = self._connect(stack)
            except BenchError as error:
                self._connected.set_exception(error)
            except Exception as error:
                self._connected.set_exception(InfrastructureError(f"Cannot connect to Ray ({brief(error)})."))
            else:
                self._connected.set_result(None)
                self._watch(services)
                self._closing.wait()

    def _watch(self, services: list[liveness.Service]) -> None:
        """Returns when the session closes, or when a service dies, which resolves `_lost`."""
        while not self._closing.wait(_WATCH_EVERY_S):
            if lost := next((service for service in services if not service.is_alive()), None):
                advice = "Check the machine's free memory" if self.private else "Start the cluster again"
                cause = f"{lost.name} ({lost.host}:{lost.port}) was killed or cut off. {advice}."
                self._lost.set_result(InfrastructureError(cause))
                return

    def _connect(self, stack: ExitStack) -> list[liveness.Service]:
        """Connects to Ray, and returns the services that the connection depends on."""
        assert self._ray
        with (
            _temporary_variables(_FOR_PRIVATE_RAY if self.private else COMMON_VARIABLES),
            warnings.catch_warnings(),
        ):
            warnings.simplefilter("ignore")
            import ray

            # Imported while Ray starts, since they are needed as soon as it has.
            from autoresearch_bench.cluster import clients, evaluation_pool  # noqa: F401

            address = self._ray.address()
            self._connecting = True
            if self._closing.is_set():
                return []
            if self.private:
                stack.enter_context(_temporary_variables(LOOPBACK_VARIABLES))
                stack.enter_context(ray_internals.driver_on_loopback())
                ray_internals.reread_variables()
            stack.enter_context(ray_internals.without_printed_errors())
            stack.callback(ray.shutdown)
            job = ray_internals.job_without_working_folder()
            ray.init(address, job_config=job, logging_level=logging.CRITICAL, log_to_driver=False)
            return liveness.required_services()


@contextmanager
def _temporary_variables(variables: Mapping[str, str]) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in variables}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value
