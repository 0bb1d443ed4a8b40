"""The guards of a framework's command: a candidate's, with a folder that lasts and a way to the gateway."""

from __future__ import annotations

import fcntl
import os
import socket
import struct
from collections.abc import Iterator
from errno import EACCES
from pathlib import Path

from autoresearch_bench.sandbox.inside.linux import (
    landlock,
    libc as linux,
    namespaces,
    paths,
    processes,
    seccomp,
)
from autoresearch_bench.sandbox.inside.linux.libc import succeeds
from autoresearch_bench.sandbox.inside.linux.seccomp import Rule, Test

GUARDS = ("files", "network", "syscalls", "signals", "cleanup")

_PORT = 8800
"""In a network namespace of its own. A framework may keep the address in its checkpoint."""
_MAX_TASKS = 1024
_CERTIFICATES = "/etc/ssl/certs /etc/ssl/cert.pem /etc/ssl/openssl.cnf /etc/pki/ca-trust /etc/pki/tls/certs"
"""The public ones. HTTP clients load them even for a plain connection, and fail without them."""
_GOLDEN_RATIO = 0.618
"""Its multiples fall far from each other, however many there are."""
_SET_INTERFACE_FLAGS, _UP = 0x8914, 1


class CommandGuards:
    """Made by the monitor, whose children then share its namespaces. `enter` binds only the command."""

    def __init__(self, own_users: bool, outer_pids: list[int], is_agent: bool, starts: int) -> None:
        own_pids = os.getpid() == 1
        own_network = namespaces.unshare(namespaces.NEW_NET)
        if own_network:
            _bring_up_loopback()
        # A socket stays in the namespace where it was made, whoever accepts on it. So the gateway can
        # be reached from a network that has no way out.
        self.listener = socket.create_server(("127.0.0.1", _PORT if own_network else 0))
        self._port = self.listener.getsockname()[1]

        namespaces.unshare(namespaces.NEW_IPC)
        own_mounts = namespaces.unshare_mounts()
        if own_mounts:
            namespaces.mount_in_memory("/dev/shm")
        self._readable = ["/proc"] if own_mounts and own_pids and namespaces.mount_proc() else []
        if is_agent:
            namespaces.cap_tasks(_MAX_TASKS, own_users)
        elif own_pids:
            succeeds(_begin_with_fresh_pids, starts)

        self._abi = landlock.abi()
        filtered = succeeds(seccomp.install, _policy([] if own_pids else [1, os.getpid(), *outer_pids]))
        succeeds(linux.drop_privileges, bool(self._abi) and filtered and not own_users)
        works = {
            "files": bool(self._abi),
            "network": own_network and filtered,
            "syscalls": filtered,
            "signals": own_pids or self._abi >= landlock.SIGNALS_ABI,
            "cleanup": processes.adopt_orphans(),
        }
        self.active = [name for name in GUARDS if works[name]]

    def enter(self, folder: str, readable: list[str]) -> None:
        if self._abi:
            rules = landlock.ruleset(
                self._abi,
                readable=[*readable, *self._readable, *_CERTIFICATES.split()],
                writable=[folder, *paths.writable(gpu=False)],
                hidden=paths.problem_packages(),
            )
            landlock.allow_connecting(self._abi, rules, self._port)
            landlock.restrict(rules)
            os.close(rules)


def _begin_with_fresh_pids(starts: int) -> None:
    """ShinkaEvolve drops a program whose evaluation had a process id that its database has seen.

    So ids must not begin at 2 in every start, nor wrap around soon, as they do under `cap_tasks`.
    """
    highest = int(Path("/proc/sys/kernel/pid_max").read_text())
    Path("/proc/sys/kernel/ns_last_pid").write_text(str(max(1, int(highest * (starts * _GOLDEN_RATIO % 1)))))


def _bring_up_loopback() -> None:
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, _SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", _UP))


def _policy(protected_pids: list[int]) -> Iterator[Rule]:
    """A candidate's, but the only kind of socket is TCP. A Unix socket could reach the machine's services."""
    usual = seccomp.policy(gpu=False, may_connect=True, protected_pids=protected_pids)
    yield from (rule for rule in usual if rule.syscall != "socket")
    yield Rule("socket", EACCES, (Test(0, socket.AF_INET, equal=False),))
    yield Rule("socket", EACCES, (Test(1, socket.SOCK_STREAM, equal=False, mask=0xF),))
    yield Rule("socket", EACCES, (Test(2, 0, equal=False), Test(2, socket.IPPROTO_TCP, equal=False)))
