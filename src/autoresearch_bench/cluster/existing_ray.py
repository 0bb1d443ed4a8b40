"""Checks that an existing Ray cluster can be joined, in a child process, before the driver joins it.

Where a node's workers cannot start, `ray.init` hangs holding the GIL, past any deadline.
"""

import math
import os
import signal
import socket
import sys
from collections.abc import Mapping

from autoresearch_bench.core import BenchError, brief
from autoresearch_bench.runtime import PIPE, ChildProcess, python_calling

_REFUSED = "refused: "


class JoinedRay:
    """An existing cluster. It has the same methods as `PrivateRay`."""

    def __init__(self, address: str, startup_s: float, variables: Mapping[str, str]) -> None:
        _check_reachable(address)
        self._address = address
        self._probe = ChildProcess(
            [*python_calling(__name__, "probe"), address, str(math.ceil(startup_s) + 5)],
            env={**os.environ, **variables},
            stdout=PIPE,
        )

    def address(self) -> str:
        """Returns the address once the child has joined the cluster. It blocks until then, or `close`."""
        output = self._probe.communicate()[0].decode(errors="replace")
        cause = output.partition(_REFUSED)[2].partition(". ")[0].strip()
        if self._probe.returncode:
            raise BenchError(
                f"Cannot join the Ray cluster at {self._address} ({cause or 'Ray gave no cause'}). Check "
                "cluster.address, and that RAY_AUTH_MODE and RAY_AUTH_TOKEN are as on the head."
            )
        return self._address

    def close(self) -> None:
        self._probe.stop()


def probe() -> None:
    """Joins the cluster and leaves it, in the child. If Ray refuses, it prints the cause and exits with 1."""
    signal.alarm(int(sys.argv[2]))  # In case the driver is killed while this hangs.
    import ray

    try:
        ray.init(sys.argv[1], log_to_driver=False)
    except Exception as error:
        print(f"{_REFUSED}{brief(error, 400)}", flush=True)
        os._exit(1)
    ray.shutdown()


def _check_reachable(address: str) -> None:
    """Refuses an address where nothing listens, which Ray would go on trying for many minutes."""
    if address == "auto":
        return
    host, _, port = address.rpartition(":")
    if not host or not port.isdigit() or "/" in host or int(port) > 65535:
        raise BenchError(f"cluster.address should be `auto` or `host:port` (it is {address!r}).")
    try:
        socket.create_connection((host.strip("[]"), int(port)), timeout=10).close()
    except OSError as error:
        raise BenchError(
            f"No Ray cluster answers at {address} ({error}). Start one, or leave cluster.address unset."
        ) from error
