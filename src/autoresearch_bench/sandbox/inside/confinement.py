"""The guards that programs and frameworks have in common: namespaces, resource limits and seccomp."""

import os
import resource
from collections.abc import Iterable
from typing import NamedTuple

from autoresearch_bench.sandbox.inside.linux import landlock, libc, namespaces, processes, seccomp
from autoresearch_bench.sandbox.inside.protocol import MB


class Ancestors(NamedTuple):
    """What a service is told by its supervisor."""

    pids: list[int]
    """The host's and the supervisor's."""
    own_users: bool
    """Whether the supervisor entered a user namespace."""


class Confinement:
    """Confines this process, which must have one thread, and its descendants, as far as the system can.

    A subclass does what needs privileges between `__init__` and `_seal`. Its `enter` applies the Landlock
    rules, in the fork that runs untrusted code.
    """

    def __init__(self, ancestors: Ancestors, max_file_mb: int, private_shm: bool = True) -> None:
        self._own_users = ancestors.own_users
        self._own_pids = os.getpid() == 1
        self._own_network = namespaces.unshare(namespaces.NEW_NET)
        namespaces.unshare(namespaces.NEW_IPC)
        self._own_mounts = namespaces.unshare_mounts()
        self._own_shm = self._own_mounts and private_shm and namespaces.mount_in_memory("/dev/shm")
        self._readable = ["/proc"] if self._own_mounts and self._own_pids and namespaces.mount_proc() else []
        namespaces.lower_limit(resource.RLIMIT_FSIZE, max_file_mb * MB)
        namespaces.lower_limit(resource.RLIMIT_CORE, 0)
        self._abi = landlock.abi()
        # Where nothing else guards signals, at least a plain `kill` misses the sandbox and its host.
        self._protected_pids = [] if self._own_pids else [1, os.getpid(), *ancestors.pids]

    def _seal(self, rules: Iterable[seccomp.Rule]) -> dict[str, bool]:
        """Installs the seccomp filter and drops privileges. Returns for each guard whether it works."""
        filtered = libc.succeeds(seccomp.install, rules)
        libc.succeeds(libc.drop_privileges, bool(self._abi) and filtered and not self._own_users)
        return {
            "files": bool(self._abi),
            "network": filtered,
            "syscalls": filtered,
            "signals": self._own_pids or self._abi >= landlock.SIGNALS_ABI,
            "memory": processes.visible(),
            "processes": processes.visible(),
            "cleanup": processes.adopt_orphans(),
            "private_shm": self._own_shm,
        }
