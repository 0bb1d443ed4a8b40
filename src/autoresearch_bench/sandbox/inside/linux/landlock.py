"""Landlock rule sets: which files a process may reach, and that it signals only its own."""

import os
import stat
import struct
from collections.abc import Iterable, Sequence
from pathlib import Path

from autoresearch_bench.sandbox.inside.linux.libc import call, libc

# The first versions that cover signals, and Unix sockets in the file system.
SIGNALS_ABI, UNIX_SOCKETS_ABI = 6, 9

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_EXECUTE, _WRITE_FILE, _READ_FILE, _READ_DIR = 1, 1 << 1, 1 << 2, 1 << 3
_PORT_RULE, _CONNECT_TCP = 2, 1 << 1
_MAKE_DEVICES = 1 << 6 | 1 << 11
_REFER, _TRUNCATE, _DEVICE_IOCTL, _CONNECT_UNIX = 1 << 13, 1 << 14, 1 << 15, 1 << 16
_RIGHTS_BY_ABI = {1: _REFER - 1, 2: _REFER, 3: _TRUNCATE, 5: _DEVICE_IOCTL, UNIX_SOCKETS_ABI: _CONNECT_UNIX}
_FILE_RIGHTS = _EXECUTE | _WRITE_FILE | _READ_FILE | _TRUNCATE | _DEVICE_IOCTL


def abi() -> int:
    """Returns the version of Landlock that the kernel really has, or 0."""
    try:
        version = call("syscall", _CREATE_RULESET, None, 0, 1)
    except OSError:
        return 0
    try:
        os.close(ruleset(version, [], []))
    except OSError:  # Some RHEL 9 kernels report version 6, and refuse its scope for signals.
        return SIGNALS_ABI - 1 if version >= SIGNALS_ABI else 0
    return version


def ruleset(
    version: int, readable: Iterable[str], writable: Iterable[str], hidden: Sequence[Path] = ()
) -> int:
    """Makes a rule set, and returns its descriptor for `restrict`. Missing paths are skipped."""
    handled = sum(rights for since, rights in _RIGHTS_BY_ABI.items() if version >= since)
    tcp = 0b11 if version >= 4 else 0
    abstract_sockets_and_signals = 0b11 if version >= SIGNALS_ABI else 0
    attributes = struct.pack("QQQ", handled, tcp, abstract_sockets_and_signals)
    rules = call("syscall", _CREATE_RULESET, attributes, len(attributes), 0)
    for path in readable:
        _allow_reading(rules, Path(os.path.realpath(path)), hidden)
    for path in writable:
        _allow(rules, path, handled & ~_MAKE_DEVICES)
    return rules


def _allow_reading(rules: int, path: Path, hidden: Sequence[Path]) -> None:
    if not any(secret.is_relative_to(path) for secret in hidden):
        _allow(rules, path, _EXECUTE | _READ_FILE | _READ_DIR)
    elif path not in hidden:  # rules can only allow, so each neighbour of a hidden folder needs its own
        _allow(rules, path, _READ_DIR)
        for entry in path.iterdir():
            if not entry.is_symlink():
                _allow_reading(rules, entry, hidden)


def _allow(rules: int, path: str | Path, rights: int) -> None:
    try:
        target = os.open(path, os.O_PATH)
    except OSError:
        return
    if not stat.S_ISDIR(os.fstat(target).st_mode):
        rights &= _FILE_RIGHTS
    call("syscall", _ADD_RULE, rules, 1, struct.pack("=Qi", rights, target), 0)
    os.close(target)


def allow_connecting(version: int, rules: int, port: int) -> None:
    if version >= 4:
        call("syscall", _ADD_RULE, rules, _PORT_RULE, struct.pack("QQ", _CONNECT_TCP, port), 0)


def restrict(rules: int) -> None:
    if libc.syscall(_RESTRICT_SELF, rules, 0) != 0:
        raise OSError("Landlock refused the rules")
