"""The system calls that Python lacks. Each raises OSError where the system lacks or refuses it."""

import ctypes
import errno
import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

PR_SET_PDEATHSIG = 1
PR_SET_SECCOMP = 22
PR_SET_CHILD_SUBREAPER = 36
PR_SET_NO_NEW_PRIVS = 38
_ADDR_NO_RANDOMIZE = 0x40000
_CAPABILITY_VERSION_3 = 0x20080522
CAP_DAC_READ_SEARCH, CAP_SYS_CHROOT, CAP_SYS_ADMIN = 1 << 2, 1 << 18, 1 << 21

# PyDLL keeps the interpreter's lock during a call, which `fork` needs.
libc = ctypes.PyDLL(None, use_errno=True)


def call(name: str, *arguments: Any) -> int:
    if sys.platform != "linux":
        raise OSError(errno.ENOSYS, f"{name} needs Linux")
    words = [ctypes.c_long(value) if isinstance(value, int) else value for value in arguments]
    result: int = getattr(libc, name)(*words)
    if result < 0:
        raise OSError(ctypes.get_errno(), f"{name}: {os.strerror(ctypes.get_errno())}")
    return result


def prctl(option: int, first: int, second: Any = 0) -> None:
    call("prctl", option, first, second, 0, 0)


def succeeds(action: Callable[..., object], *arguments: Any) -> bool:
    try:
        action(*arguments)
    except OSError:
        return False
    return True


@contextmanager
def fixed_addresses() -> Iterator[None]:
    """Turns off ASLR for this thread's new children: before Python 3.12, None's hash is its address."""
    try:
        usual = call("personality", 0xFFFFFFFF)
        call("personality", usual | _ADDR_NO_RANDOMIZE)
    except OSError:
        usual = None
    try:
        yield
    finally:
        if usual is not None:
            call("personality", usual)


def kernel_at_least(major: int, minor: int) -> bool:
    return [int(part) for part in re.findall(r"\d+", os.uname().release)[:2]] >= [major, minor]


def drop_privileges(keep: int) -> None:
    """Gives up for good all capabilities but those in the mask `keep`."""
    prctl(PR_SET_NO_NEW_PRIVS, 1)
    header = (ctypes.c_uint32 * 2)(_CAPABILITY_VERSION_3, 0)
    sets = (ctypes.c_uint32 * 6)()  # Effective, permitted and inheritable: the low words, then the high.
    call("capget", header, sets)
    kept = sets[0] & keep
    call("capset", header, (ctypes.c_uint32 * 6)(kept, kept))
