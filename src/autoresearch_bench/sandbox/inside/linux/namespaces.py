"""Namespaces. They are made once per fork server, so a candidate pays nothing for them."""

import os
import resource
from pathlib import Path

from autoresearch_bench.sandbox.inside.linux.libc import call, kernel_at_least, succeeds
from autoresearch_bench.sandbox.inside.protocol import MAX_FILES_MB

NEW_MOUNT, NEW_IPC, NEW_USER, NEW_PID, NEW_NET = 0x20000, 0x8000000, 0x10000000, 0x20000000, 0x40000000
_NOSUID_NODEV, _NOEXEC, _RECURSIVE_PRIVATE = 0x6, 0x8, 0x44000
_RESERVED_PIDS = 300


def enter_user_namespace() -> bool:
    """Gives an ordinary user the right to make the other namespaces."""
    # Some systems allow the first step and refuse the second, with no way back: try it in a fork.
    if (probe := os.fork()) == 0:
        os._exit(0 if succeeds(_map_user) else 1)
    return os.waitpid(probe, 0)[1] == 0 and succeeds(_map_user)


def _map_user() -> None:
    user, group = os.geteuid(), os.getegid()
    call("unshare", NEW_USER)
    Path("/proc/self/setgroups").write_text("deny")
    Path("/proc/self/uid_map").write_text(f"{user} {user} 1")
    Path("/proc/self/gid_map").write_text(f"{group} {group} 1")


def unshare(kind: int) -> bool:
    return succeeds(call, "unshare", kind)


def unshare_pids() -> bool:
    """Makes the next fork process 1, if it can. Returns whether that took a user namespace."""
    own_users = not unshare(NEW_PID) and enter_user_namespace()
    if own_users:
        unshare(NEW_PID)
    return own_users


def unshare_mounts() -> bool:
    return unshare(NEW_MOUNT) and succeeds(call, "mount", None, b"/", None, _RECURSIVE_PRIVATE, None)


def mount_in_memory(folder: str) -> bool:
    options = f"size={MAX_FILES_MB}m,nr_inodes=65536,mode=700".encode()
    return succeeds(call, "mount", b"tmpfs", os.fsencode(folder), b"tmpfs", _NOSUID_NODEV, options)


def mount_proc() -> bool:
    return succeeds(call, "mount", b"proc", b"/proc", b"proc", _NOSUID_NODEV | _NOEXEC, None)


def cap_tasks(limit: int, own_users: bool) -> None:
    """Has the kernel refuse further processes and threads, where it can count ours alone."""
    if own_users and kernel_at_least(5, 14):
        succeeds(lower_limit, resource.RLIMIT_NPROC, limit)
    # Root is exempt from that limit, but not from running out of ids. Before 6.14 this file sets the
    # whole machine's maximum, even from inside a namespace.
    if os.getpid() == 1 and kernel_at_least(6, 14):
        succeeds(Path("/proc/sys/kernel/pid_max").write_text, str(_RESERVED_PIDS + limit))
        succeeds(Path("/proc/sys/kernel/ns_last_pid").write_text, str(_RESERVED_PIDS))


def lower_limit(kind: int, value: int) -> None:
    ceiling = resource.getrlimit(kind)[1]
    value = value if ceiling == resource.RLIM_INFINITY else min(value, ceiling)
    resource.setrlimit(kind, (value, value))
