"""Confines a fork server once, so that little is left to do in each job."""

import os
import resource
import signal
from pathlib import Path
from typing import get_args

from autoresearch_bench.sandbox.inside.confinement import Ancestors, Confinement
from autoresearch_bench.sandbox.inside.linux import (
    landlock,
    libc,
    namespaces,
    paths,
    processes,
    seccomp,
    views,
)
from autoresearch_bench.sandbox.inside.linux.libc import succeeds
from autoresearch_bench.sandbox.inside.protocol import FIXED, MAX_FILES_MB, MAX_TASKS, WRAPPERS, Profile, Role


def _allow_deep_stacks() -> None:
    """Leaves a command's stack to the memory limit. A finite limit would be each thread's size as well."""
    if resource.getrlimit(resource.RLIMIT_STACK)[1] == resource.RLIM_INFINITY:
        succeeds(resource.setrlimit, resource.RLIMIT_STACK, (resource.RLIM_INFINITY, resource.RLIM_INFINITY))


class JobConfinement(Confinement):
    """Jobs write only to a scratch folder, have no network, and read files according to their role."""

    def __init__(self, ancestors: Ancestors, root: Path, profile: Profile) -> None:
        readable = [*paths.readable(profile.gpu), *profile.readable, str(root / WRAPPERS), str(root / FIXED)]
        shm_needed = any(Path(path).is_relative_to("/dev/shm") for path in readable)
        super().__init__(ancestors, root, MAX_FILES_MB, private_shm=not shm_needed)
        self._gpu, scratch = profile.gpu, str(root / "scratch")
        self._readable += readable
        self._writable = [scratch, *paths.writable(profile.gpu)]
        if self._own_mounts:
            namespaces.mount_in_memory(scratch)
        self.folders = [scratch, "/dev/shm"] if self._own_shm else [scratch]
        """Those that must be emptied between jobs."""
        self.max_tasks = MAX_TASKS + 4 * profile.threads
        namespaces.cap_tasks(self.max_tasks, self._own_users)
        _allow_deep_stacks()
        self._rules: dict[Role, int] = {role: self._ruleset(role) for role in get_args(Role) if self._abi}
        self._views = {role: self._view(role) for role in get_args(Role) if self._uses_views}
        may_connect = self._abi >= landlock.UNIX_SOCKETS_ABI
        works = self._seal(seccomp.policy(profile.gpu, may_connect, self._protected_pids))
        succeeds(libc.prctl, libc.PR_SET_PDEATHSIG, signal.SIGKILL)
        self.guards = [name for name in works if works[name]]
        self._address_space = self.resident = 0

    def _access(self, role: Role) -> tuple[list[str], list[str], list[Path]]:
        """Returns the paths that a role may read, those that it may write, and those hidden within."""
        readable = [*self._readable, str(self._root / "problems")] if role == "evaluator" else self._readable
        hidden = paths.problem_packages() if role == "candidate" else []
        return readable, self._writable, hidden

    def _ruleset(self, role: Role, *also_writable: str) -> int:
        readable, writable, hidden = self._access(role)
        return landlock.ruleset(self._abi, readable, [*writable, *also_writable], hidden)

    def _view(self, role: Role) -> Path:
        readable, writable, hidden = self._access(role)
        if self._gpu and "/proc" in readable:  # As in `enter`. The machine's own entries stay read-only.
            of_machine = [str(entry) for entry in Path("/proc").glob("[a-z]*") if not entry.is_symlink()]
            readable, writable = [*readable, *of_machine], [*writable, "/proc"]
        return views.build(self._root, readable, writable, hidden)

    def measure(self) -> None:
        """Records the server's size with its libraries loaded: a job's memory limit is on top of that."""
        if processes.visible():
            self._address_space, self.resident = processes.own_size()

    def enter(self, role: Role, memory: int) -> None:
        if not self._own_pids:
            succeeds(libc.prctl, libc.PR_SET_PDEATHSIG, signal.SIGKILL)
        if self._address_space and not self._gpu:  # CUDA reserves terabytes that it never uses
            namespaces.lower_limit(resource.RLIMIT_AS, self._address_space + memory)
        if self._uses_views:
            self._enter_view(self._views[role])
        elif self._rules:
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
