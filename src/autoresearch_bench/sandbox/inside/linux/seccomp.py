"""A seccomp filter for what Landlock leaves open. The fork server installs it once, and forks inherit it."""

import ctypes
import os
import struct
import sys
from collections.abc import Iterable, Iterator
from errno import EACCES, ENOSYS, ENOTTY, EPERM
from typing import NamedTuple

from autoresearch_bench.sandbox.inside.linux.libc import PR_SET_NO_NEW_PRIVS, PR_SET_SECCOMP, prctl
from autoresearch_bench.sandbox.inside.linux.namespaces import NEW_USER
from autoresearch_bench.sandbox.inside.linux.syscall_numbers import ARCHITECTURES, LAST_REVIEWED, NUMBERS

_ALLOW, _FAIL_WITH = 0x7FFF0000, 0x50000
_LOAD, _AND, _IF_EQUAL, _IF_ABOVE, _RETURN = 0x20, 0x54, 0x15, 0x25, 0x06
_NUMBER, _ARCHITECTURE, _ARGUMENTS = 0, 4, 16
_WORD = 0xFFFFFFFF
_AF_UNIX, _STREAM, _SEQPACKET = 1, 1, 5

_REFUSED = """ptrace process_vm_readv process_vm_writev process_madvise pidfd_getfd unshare setns keyctl
    add_key request_key bpf perf_event_open userfaultfd syslog open_by_handle_at inotify_add_watch
    fanotify_init truncate shmget shmat shmctl semget semop semtimedop semctl msgget msgsnd msgrcv msgctl
    mq_open mq_unlink ioprio_set migrate_pages move_pages"""
# A filter cannot see their arguments. Libraries fall back to the older calls.
_HIDDEN = "clone3 openat2 io_uring_setup memfd_secret"
# Landlock does not cover a file's metadata. These report success and do nothing, so `shutil.copy` works.
_IGNORED = """chmod fchmod fchmodat chown fchown lchown fchownat utime utimes futimesat utimensat setxattr
    lsetxattr fsetxattr removexattr lremovexattr fremovexattr"""
_ONLY_ON_ITSELF = "prlimit64 sched_setaffinity sched_setscheduler sched_setparam sched_setattr"


class Condition(NamedTuple):
    argument: int
    value: int
    equal: bool = True
    mask: int = _WORD


class Rule(NamedTuple):
    """The call ends with `errno`, without being made, when all conditions hold."""

    syscall: str
    errno: int
    conditions: tuple[Condition, ...] = ()


def policy(gpu: bool, may_connect: bool, protected_pids: Iterable[int]) -> Iterator[Rule]:
    for names, errno in (_REFUSED, EPERM), (_HIDDEN, ENOSYS), (_IGNORED, 0):
        yield from (Rule(name, errno) for name in names.split())
    for name in _ONLY_ON_ITSELF.split():
        yield Rule(name, EPERM, (Condition(0, 0, equal=False),))
    for argument in 0, 1:
        yield Rule("setpriority", EPERM, (Condition(argument, 0, equal=False),))
    yield Rule("clone", EPERM, (Condition(0, NEW_USER, mask=NEW_USER),))
    for pid in protected_pids:
        yield from (Rule("kill", EPERM, (Condition(0, target & _WORD),)) for target in (pid, -pid))

    # Datagram sockets are refused because they can send to any address without connecting.
    datagram = tuple(Condition(1, kind, equal=False, mask=0xF) for kind in (_STREAM, _SEQPACKET))
    for name in "socket", "socketpair":
        yield Rule(name, EACCES, (Condition(0, _AF_UNIX, equal=False),))
        yield Rule(name, EACCES, datagram)
    if not may_connect:
        yield Rule("connect", EACCES)

    # Early Landlock takes an open for reading that truncates for a read.
    for name, flags in ("open", 1), ("openat", 2):
        for access in os.O_RDONLY, os.O_ACCMODE:
            yield Rule(name, EACCES, (Condition(flags, os.O_TRUNC | access, mask=os.O_TRUNC | os.O_ACCMODE),))

    if gpu:
        yield Rule("ioctl", ENOTTY, (Condition(1, ord("f") << 8, mask=0xFF00),))  # file attributes
    else:
        yield Rule(
            "ioctl", ENOTTY, (Condition(1, ord("T") << 8, equal=False, mask=0xFF00),)
        )  # all but streams'
        yield Rule("memfd_create", ENOSYS)  # memory that no limit counts


def install(rules: Iterable[Rule]) -> None:
    machine = os.uname().machine
    if machine not in ARCHITECTURES or sys.maxsize < 2**32:
        raise OSError(ENOSYS, f"no filter for {machine}")
    program = [
        (_LOAD, 0, 0, _ARCHITECTURE),
        (_IF_EQUAL, 1, 0, ARCHITECTURES[machine]),
        (_RETURN, 0, 0, _FAIL_WITH | ENOSYS),
        (_LOAD, 0, 0, _NUMBER),
        (_IF_ABOVE, 0, 1, LAST_REVIEWED),
        (_RETURN, 0, 0, _FAIL_WITH | ENOSYS),
    ]
    column = list(ARCHITECTURES).index(machine)
    for rule in rules:
        if (number := NUMBERS[rule.syscall][column]) is not None:
            program += _assemble(number, rule)
    program.append((_RETURN, 0, 0, _ALLOW))
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in program))
    prctl(PR_SET_NO_NEW_PRIVS, 1)
    prctl(PR_SET_SECCOMP, 2, struct.pack("HP", len(program), ctypes.addressof(code)))


def _assemble(number: int, rule: Rule) -> list[tuple[int, int, int, int]]:
    # Built from the end, so that a condition that fails knows how much to jump over.
    block = [(_RETURN, 0, 0, _FAIL_WITH | rule.errno)]
    for condition in rule.conditions:
        jumps = (0, len(block)) if condition.equal else (len(block), 0)
        load = (_LOAD, 0, 0, _ARGUMENTS + 8 * condition.argument)
        block = [load, (_AND, 0, 0, condition.mask), (_IF_EQUAL, *jumps, condition.value), *block]
    return [(_LOAD, 0, 0, _NUMBER), (_IF_EQUAL, 0, len(block), number), *block]
