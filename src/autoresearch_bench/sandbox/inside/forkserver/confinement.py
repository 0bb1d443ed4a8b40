"""Sets up every guard that the system has, and keeps the little that is left to do in each fork."""

from __future__ import annotations

import os
import resource
import signal
from pathlib import Path
from typing import get_args

from autoresearch_bench.sandbox.inside.linux import (
    landlock,
    libc as linux,
    namespaces,
    paths,
    processes,
    seccomp,
)
from autoresearch_bench.sandbox.inside.linux.libc import succeeds
from autoresearch_bench.sandbox.inside.protocol import MAX_FILES_MB, MAX_TASKS, MB, WRAPPERS, Profile, Role


class Confinement:
    """Made by the fork server while it has one thread. All but `enter` binds the server too."""

    def __init__(self, root: Path, profile: Profile, own_users: bool, outer_pids: list[int]) -> None:
        scratch = str(root / "scratch")
        readable = [*paths.readable(profile.gpu), *profile.readable, str(root / WRAPPERS)]
        self._own_pids = os.getpid() == 1
        self._gpu = profile.gpu
        self.max_tasks = MAX_TASKS + 4 * profile.threads

        namespaces.unshare(namespaces.NEW_NET)
        namespaces.unshare(namespaces.NEW_IPC)
        own_shm = False
        if namespaces.unshare_mounts():
            namespaces.mount_in_memory(scratch)
            shm_needed = any(Path(path).is_relative_to("/dev/shm") for path in readable)
            own_shm = not shm_needed and namespaces.mount_in_memory("/dev/shm")
            if self._own_pids and namespaces.mount_proc():
                readable.append("/proc")
        self.folders = [scratch, "/dev/shm"] if own_shm else [scratch]
        """Those that must be emptied between jobs."""

        namespaces.cap_tasks(self.max_tasks, own_users)
        namespaces.lower_limit(resource.RLIMIT_FSIZE, MAX_FILES_MB * MB)
        namespaces.lower_limit(resource.RLIMIT_CORE, 0)

        abi = landlock.abi()
        writable = [scratch, *paths.writable(profile.gpu)]

        def ruleset(role: Role, *also_writable: str) -> int:
            problems = [str(root / "problems")] if role == "evaluator" else []
            hidden = paths.problem_packages() if role == "candidate" else []
            return landlock.ruleset(abi, [*readable, *problems], [*writable, *also_writable], hidden)

        self._ruleset = ruleset
        self._rules: dict[Role, int] = {role: ruleset(role) for role in get_args(Role) if abi}

        # Where nothing else guards signals, at least a plain `kill` misses the sandbox and its owner.
        protected = [] if self._own_pids else [1, os.getpid(), *outer_pids]
        policy = seccomp.policy(profile.gpu, abi >= landlock.UNIX_SOCKETS_ABI, protected)
        filtered = succeeds(seccomp.install, policy)
        succeeds(linux.drop_privileges, bool(abi) and filtered and not own_users)
        succeeds(linux.prctl, linux.PR_SET_PDEATHSIG, signal.SIGKILL)

        active = {
            "files": bool(abi),
            "network": filtered,
            "syscalls": filtered,
            "signals": self._own_pids or abi >= landlock.SIGNALS_ABI,
            "memory": processes.visible(),
            "processes": processes.visible(),
            "cleanup": processes.adopt_orphans(),
            "private_shm": own_shm,
        }
        self.guards = [name for name, works in active.items() if works]
        self._address_space = self.resident = 0

    def measure(self) -> None:
        """Call once the libraries are loaded: a job's memory limit is on top of what it inherits."""
        if processes.visible():
            self._address_space, self.resident = processes.own_size()

    def enter(self, role: Role, memory: int) -> None:
        if not self._own_pids:
            succeeds(linux.prctl, linux.PR_SET_PDEATHSIG, signal.SIGKILL)
        if self._address_space and not self._gpu:  # CUDA reserves terabytes that it never uses
            namespaces.lower_limit(resource.RLIMIT_AS, self._address_space + memory)
        if self._rules:
            if self._gpu:
                # CUDA names its threads through /proc/self/task/TID/comm. That folder is new in each fork,
                # and it stays open because the kernel may otherwise replace it, which would void the rule.
                succeeds(os.open, "/proc/self", os.O_PATH)
                os.close(self._rules[role])
                self._rules[role] = self._ruleset(role, "/proc/self")
            landlock.restrict(self._rules[role])
            # Whoever holds a rule set can widen it for all later jobs.
            for rules in self._rules.values():
                os.close(rules)
