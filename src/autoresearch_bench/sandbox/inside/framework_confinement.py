"""The guards of a framework's command: a candidate's, with a folder that lasts and a way to the gateway."""

import fcntl
import os
import socket
import struct
from collections.abc import Iterator
from errno import EACCES
from pathlib import Path

from autoresearch_bench.sandbox.inside.confinement import Ancestors, Confinement
from autoresearch_bench.sandbox.inside.linux import landlock, namespaces, paths, seccomp, views
from autoresearch_bench.sandbox.inside.linux.libc import succeeds
from autoresearch_bench.sandbox.inside.linux.seccomp import Condition, Rule

GUARDS = ("files", "network", "syscalls", "signals", "cleanup")

_PORT = 8800
"""In a network namespace of its own. A framework may keep the address in its checkpoint."""
_MAX_TASKS = 1024
_MAX_FILE_MB = 1024
_CERTIFICATES = "/etc/ssl/certs /etc/ssl/cert.pem /etc/ssl/openssl.cnf /etc/pki/ca-trust /etc/pki/tls/certs"
"""The public ones. HTTP clients load them even for a plain connection, and fail without them."""
_GOLDEN_RATIO = 0.618
"""Its multiples fall far from each other, however many there are."""
_SET_INTERFACE_FLAGS, _UP = 0x8914, 1


class CommandConfinement(Confinement):
    """Confines the monitor, whose children then share its namespaces. `enter` binds only the command."""

    def __init__(self, ancestors: Ancestors, root: Path, is_agent: bool, starts: int) -> None:
        super().__init__(ancestors, root, _MAX_FILE_MB)
        if self._own_network:
            _bring_up_loopback()
        # A socket stays in the namespace where it was made, whoever accepts on it. So the gateway can
        # be reached from a network that has no way out.
        self.listener = socket.create_server(("127.0.0.1", _PORT if self._own_network else 0))
        self._port = self.listener.getsockname()[1]
        if is_agent:
            namespaces.cap_tasks(_MAX_TASKS, self._own_users)
        elif self._own_pids:
            succeeds(_begin_with_fresh_pids, starts)
        works = self._seal(_policy(self._protected_pids))
        works["network"] &= self._own_network  # The filter lets TCP through.
        self.guards = [name for name in GUARDS if works[name]]

    def enter(self, folder: str, readable: list[str]) -> None:
        readable = [*readable, *self._readable, *_CERTIFICATES.split()]
        access = readable, [folder, *paths.writable(gpu=False)], paths.problem_packages()
        if self._uses_views:
            self._enter_view(views.build(self._root, *access))
        elif self._abi:
            rules = landlock.ruleset(self._abi, *access)
            landlock.allow_connecting(self._abi, rules, self._port)
            landlock.restrict(rules)
            os.close(rules)


def _begin_with_fresh_pids(starts: int) -> None:
    """Makes each start of a run use other process ids.

    ShinkaEvolve drops a program whose evaluation had a process id that its database has seen.
    So ids must not begin at 2 in every start, nor wrap around soon, as they do under `cap_tasks`.
    """
    highest = int(Path("/proc/sys/kernel/pid_max").read_text())
    Path("/proc/sys/kernel/ns_last_pid").write_text(str(max(1, int(highest * (starts * _GOLDEN_RATIO % 1)))))


def _bring_up_loopback() -> None:
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, _SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", _UP))


def _policy(protected_pids: list[int]) -> Iterator[Rule]:
    """Yields a job's rules, but allows TCP sockets alone. A Unix socket could reach local services."""
    usual = seccomp.policy(gpu=False, may_connect=True, protected_pids=protected_pids)
    yield from (rule for rule in usual if rule.syscall != "socket")
    yield Rule("socket", EACCES, (Condition(0, socket.AF_INET, equal=False),))
    yield Rule("socket", EACCES, (Condition(1, socket.SOCK_STREAM, equal=False, mask=0xF),))
    yield Rule(
        "socket", EACCES, (Condition(2, 0, equal=False), Condition(2, socket.IPPROTO_TCP, equal=False))
    )
