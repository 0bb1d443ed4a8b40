"""The `files` guard for kernels without Landlock: a root folder that holds only the permitted paths.

A view is a tree of bind mounts in this process's own mount namespace. A process that has entered one and
given up its capabilities has no name for any other file.
"""

import os
import re
import sys
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from autoresearch_bench.sandbox.inside.linux import libc

CAPABILITIES = libc.CAP_SYS_ADMIN | libc.CAP_SYS_CHROOT
"""Those that a service keeps to build and enter views. They also close its entry in /proc to its jobs."""

_READ_ONLY, _REMOUNT, _BIND, _RECURSIVE, _UNBINDABLE = 0x1, 0x20, 0x1000, 0x4000, 0x20000
_LOCKED_FLAGS = 0xE  # nosuid, nodev and noexec, which a user namespace may not clear
_MAX_LINKS = 40
# Links that lead from one permitted file to another. Landlock follows them without a rule.
_ALTERNATIVES = "/etc/alternatives"
_STREAM_LINKS = ("/dev/fd", "/dev/stdin", "/dev/stdout", "/dev/stderr")


def available(parent: Path) -> bool:
    """Whether this process, which must have a mount namespace of its own, can build and enter a view."""
    return libc.succeeds(build, parent, ["/dev/null"], [], []) and libc.succeeds(os.chroot, "/")


def build(parent: Path, readable: Iterable[str], writable: Iterable[str], hidden: Iterable[Path]) -> Path:
    """Builds a view in a new folder under `parent`, and returns that folder. Missing paths are skipped."""
    view = Path(tempfile.mkdtemp(prefix="view-", dir=parent))
    _mount("tmpfs", view, 0, b"tmpfs", b"mode=755")
    _mount("none", view, _UNBINDABLE)  # A granted folder may hold the view itself.
    # All links and mount points are made before the first bind, so that none is made in a real folder.
    may_write = {
        _mirror(view, path): is_writable
        for paths, is_writable in (([*readable, _ALTERNATIVES], False), (writable, True))
        for path in paths
        if os.access(path, os.F_OK, effective_ids=True)
    }
    for link in *Path(sys.executable).parent.glob("python*"), *map(Path, _STREAM_LINKS):
        if link.is_symlink():
            _copy_link(view, _mirror(view, link.parent) / link.name)
    for path in sorted(may_write):
        if _nearest_rule(may_write, path.parents) != may_write[path]:
            _mount(path, _within(view, path), _BIND | _RECURSIVE)
    for path in hidden:
        if _within(view, path).is_dir():
            _mount("tmpfs", _within(view, path), _READ_ONLY, b"tmpfs", b"mode=0")
    for point in sorted(_mount_points(view)):
        path = Path("/", point.relative_to(view))
        if not _nearest_rule(may_write, [path, *path.parents]):
            _make_read_only(point)
    return view


def enter(view: Path) -> None:
    """Makes the view this process's root and working folder. The caller must then drop its capabilities."""
    os.chroot(view)
    os.chdir("/")


def _within(view: Path, path: Path) -> Path:
    return view / path.relative_to("/")


def _nearest_rule(may_write: dict[Path, bool], paths: Iterable[Path]) -> bool | None:
    return next((may_write[path] for path in paths if path in may_write), None)


def _mirror(view: Path, path: str | Path) -> Path:
    """Repeats in the view each folder and link on the way to a path. Returns the path without links."""
    real, rest, links = Path("/"), list(Path(path).parts), 0
    while rest and links <= _MAX_LINKS:
        part = rest.pop(0)
        step = real.parent if part == ".." else real / part
        if step.is_symlink():
            _copy_link(view, step)
            rest[:0] = step.readlink().parts
            links += 1
            continue
        real = step
        if real.is_dir():
            _within(view, real).mkdir(exist_ok=True)
        else:
            _within(view, real).write_bytes(b"")  # `touch` relies on utime, which our seccomp filter skips.
    return real


def _copy_link(view: Path, link: Path) -> None:
    if not _within(view, link).is_symlink():
        _within(view, link).symlink_to(link.readlink())


def _mount_points(view: Path) -> Iterator[Path]:
    for line in Path("/proc/self/mountinfo").read_bytes().splitlines():
        name = re.sub(rb"\\(\d{3})", lambda octal: bytes([int(octal[1], 8)]), line.split(b" ")[4])
        if (point := Path(os.fsdecode(name))).is_relative_to(view):
            yield point


def _make_read_only(point: Path) -> None:
    try:
        flags = os.statvfs(point).f_flag
    except (FileNotFoundError, PermissionError):  # Then no job can reach it either.
        return
    if not flags & _READ_ONLY:
        _mount("none", point, _REMOUNT | _BIND | _READ_ONLY | flags & _LOCKED_FLAGS)


def _mount(
    source: str | Path, target: Path, flags: int, kind: bytes | None = None, options: bytes | None = None
) -> None:
    libc.call("mount", os.fsencode(source), os.fsencode(target), kind, flags, options)
