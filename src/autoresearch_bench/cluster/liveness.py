"""Detects within a second that Ray's head, or the raylet of the driver's node, has died.

No driver can outlive either. But Ray takes up to a minute to see it, and then ends the process at once,
without saying how to resume. So their ports are tried directly. A process that is merely slow or suspended
still accepts connections, since the kernel does that for it.
"""

import socket
import time
from dataclasses import dataclass

# For a host that is cut off: 20 to 40 s in all, which is less than Ray's own timeout.
_TRIES, _TRY_S = 10, 2


@dataclass(frozen=True)
class Service:
    name: str
    host: str
    port: int

    def is_alive(self) -> bool:
        for _ in range(_TRIES):
            try:
                socket.create_connection((self.host, self.port), _TRY_S).close()
            except ConnectionRefusedError:
                return False
            except OSError:  # silence, no route or no file descriptor left, any of which may pass
                time.sleep(_TRY_S)
            else:
                return True
        return False


def required_services() -> list[Service]:
    """Returns the head and this node's raylet. The head is first, since the raylets die with it."""
    import ray

    context = ray.get_runtime_context()
    host, _, port = context.gcs_address.rpartition(":")
    nodes = ray.nodes()  # type: ignore[no-untyped-call]
    own = next(node for node in nodes if node["NodeID"] == context.get_node_id())
    return [
        Service("Ray's head", host.strip("[]"), int(port)),
        Service("Ray's raylet on this machine", own["NodeManagerAddress"], own["NodeManagerPort"]),
    ]
