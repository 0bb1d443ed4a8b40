"""What each guard protects against, which guards this machine has, and how to get those that it lacks."""

import json
import socket
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from autoresearch_bench.core import BenchError, InfrastructureError
from autoresearch_bench.runtime import PIPE
from autoresearch_bench.sandbox import workspace
from autoresearch_bench.sandbox.launcher import STOP_GRACE_S, launch

CANDIDATE_RISKS = {
    "files": "candidates can read and change all that your user can, the evaluator too "
    "(needs Landlock or user namespaces)",
    "network": "candidates may reach the network and local services (needs seccomp)",
    "syscalls": "candidates can change files' modes and times, and use your keyrings (needs seccomp)",
    "signals": "candidates can signal your other processes (needs user namespaces or Linux 6.12)",
    "memory": "a candidate's memory is not limited (needs Linux)",
    "processes": "a candidate can start any number of processes (needs Linux)",
    "cleanup": "a process that leaves its group can outlive the evaluation (needs Linux)",
    "private_shm": "candidates can read, change and leave files in /dev/shm (needs user namespaces)",
}

REQUIRED_GUARDS = {"files": "read, change or delete your files", "network": "reach the network"}
"""The guards that code written by a model needs, each with what it could otherwise do."""

_KERNEL_SETTINGS = Path("/proc/sys")
_NAMESPACE_SWITCHES = (  # Each setting, the value that forbids user namespaces, and one that allows them.
    ("kernel.apparmor_restrict_unprivileged_userns", "1", "0"),  # Ubuntu, from 23.10
    ("kernel.unprivileged_userns_clone", "0", "1"),
    ("user.max_user_namespaces", "0", "15000"),
)


def command_guards() -> list[str]:
    """Finds the guards that a framework would have here, by starting a monitor that gets no command."""
    with workspace.temporary_root() as root:
        settings = {"root": str(root), "is_agent": False, "starts": 0}
        supervisor, control = launch("framework_monitor", settings, stderr=PIPE, env={})
        try:
            with control, control.makefile("rb") as lines:
                control.shutdown(socket.SHUT_WR)
                lines.readline()  # It carries the listening socket, which a plain read discards.
                if greeting := lines.readline():
                    return list(json.loads(greeting))
            log = supervisor.communicate(timeout=STOP_GRACE_S)[1].decode(errors="replace").strip()
            raise InfrastructureError(f"The sandbox did not start:\n{log[-2000:]}")
        finally:
            supervisor.stop(STOP_GRACE_S)


def candidates_lack(of_commands: Collection[str]) -> list[str]:
    """Returns the required guards that candidates lack, on a machine that gives commands these guards."""
    # A candidate needs no gateway, so the seccomp filter alone keeps it off the network.
    needs = {"files": "files", "network": "syscalls"}
    return [guard for guard in REQUIRED_GUARDS if needs[guard] not in of_commands]


def refusal(missing: Collection[str]) -> BenchError:
    """The error for candidates that lack these required guards, where there is no consent."""
    lacks = "; ".join(f"{guard}: {CANDIDATE_RISKS[guard]}" for guard in missing)
    return BenchError(
        f"This machine cannot confine programs, so none was run. It lacks {lacks}. {remedy()} Or, where "
        "nothing of value is at risk, set evaluation.allow_unconfined=true (for `evaluate`, `audit` and "
        "`verify`, --allow-unconfined; for `evaluate_program`, allow_unconfined=True)."
    )


def remedy() -> str:
    """Says how to get the missing guards. It names the system's setting, if one forbids user namespaces."""
    for name, forbids, allows in _NAMESPACE_SWITCHES:
        with suppress(OSError):
            if (_KERNEL_SETTINGS / name.replace(".", "/")).read_text().strip() == forbids:
                return (
                    f"The system's setting {name}={forbids} forbids the user namespaces that the sandbox "
                    f"needs here. An administrator can allow them with: sudo sysctl -w {name}={allows}."
                )
    return "Use Linux with seccomp and user namespaces, which a container's profile may forbid."
