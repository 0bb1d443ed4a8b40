"""The guards that programs and frameworks have in common: namespaces, resource limits and seccomp."""

import os
import resource
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from autoresearch_bench.sandbox.inside.linux import landlock, libc, namespaces, processes, seccomp, views
from autoresearch_bench.sandbox.inside.protocol import MB


class Ancestors(NamedTuple):
    """What a service is told by its supervisor."""

    pids: list[int]
    """The host's and the supervisor's."""
    own_users: bool
    """Whether the supervisor entered a user namespace."""


class Confinement:
    """Confines this process, which must have one thread, and its descendants, as far as the system can.

    A subclass does what needs privileges between `__init__` and `_seal`. Its `enter` applies the `files`
    guard, in the fork that runs untrusted code: Landlock's rules or, without Landlock, a view.
    """

    def __init__(self, ancestors: Ancestors, root: Path, max_file_mb: int, private_shm: bool = True) -> None:
        self._root = root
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
        self._uses_views = not self._abi and self._own_mounts and views.available(root)
        self._job_capabilities = 0
        # Where nothing else guards signals, at least a plain `kill` misses the sandbox and its host.
        self._protected_pids = [] if self._own_pids else [1, os.getpid(), *ancestors.pids]

    def _seal(self, rules: Iterable[seccomp.Rule]) -> dict[str, bool]:
        """Installs the seccomp filter and drops privileges. Returns for each guard whether it works."""
        filtered = libc.succeeds(seccomp.install, rules)
        guards_files = bool(self._abi) or self._uses_views
        if guards_files and filtered and not self._own_users:
            self._job_capabilities = libc.CAP_DAC_READ_SEARCH  # Root's libraries may be another user's.
        kept = self._job_capabilities | (views.CAPABILITIES if self._uses_views else 0)
        dropped = libc.succeeds(libc.drop_privileges, kept)
        self._uses_views &= dropped  # A process with capabilities could leave its view.
        return {
            "files": bool(self._abi) or self._uses_views,
            "network": filtered,
            "syscalls": filtered,
            "signals": self._own_pids or self._abi >= landlock.SIGNALS_ABI,
            "memory": processes.visible(),
            "processes": processes.visible(),
            "cleanup": processes.adopt_orphans(),
            "private_shm": self._own_shm,
        }

    def _enter_view(self, view: Path) -> None:
        views.enter(view)
        libc.drop_privileges(self._job_capabilities)
