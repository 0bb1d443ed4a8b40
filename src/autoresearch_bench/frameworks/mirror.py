"""Keeps a copy of a framework's folder up to date, through patches that hold only what changed.

The framework may have put anything there, and goes on writing. So neither side follows a link: each path is
opened part by part, from a descriptor of the folder. A link is copied as a link.

A patch is a series of JSON lines, one for each entry that changed. A file's bytes follow its line.
"""

import asyncio
import json
import os
import stat
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, NamedTuple

from autoresearch_bench.core import InfrastructureError
from autoresearch_bench.sandbox import folders

MAX_MB = 1024
MAX_ENTRIES = 50_000
MAX_DEPTH = 40
_KINDS = (stat.S_IFREG, stat.S_IFDIR, stat.S_IFLNK)
_PASSES = 3
_BLOCK = 2**20


class Entry(NamedTuple):
    """A file, a folder or a link. Without a mode, it is one that was removed."""

    name: str
    mode: int = 0
    size: int = 0
    modified_ns: int = 0
    changed_ns: int = 0
    """It shows a write even if the file's time was set back."""


class Original:
    """A folder, with what its copy is known to hold."""

    def __init__(self, folder: Path) -> None:
        self.left_out: str | None = None
        """An entry that lay beyond the limits, if any has."""
        self._folder = folder
        self._copied: dict[str, Entry] = {}

    def assume_copied(self) -> None:
        with folders.opened(self._folder) as root:
            self._copied = self._list(root)

    def write_patch(self, patch: IO[bytes]) -> None:
        """Writes what changed since the last patch.

        What changes meanwhile is written again, so that a database and its log are of the same moment.
        """
        with folders.opened(self._folder) as root:
            for _ in range(_PASSES):
                if (entries := self._list(root)) == self._copied:
                    return
                for name in sorted(self._copied.keys() - entries.keys(), reverse=True):
                    _write_line(patch, self._copied.pop(name)._replace(mode=0))
                changed = sorted(set(entries.values()) - set(self._copied.values()))
                for entry in changed:
                    if _has_parent(entry, self._copied) and _write_entry(patch, root, entry):
                        self._copied[entry.name] = entry

    def _list(self, root: int) -> dict[str, Entry]:
        """Lists the entries within the limits. The largest files are the ones left out."""
        found: list[Entry] = []
        for parent, subfolders, files, descriptor in os.fwalk(dir_fd=root):
            for name in (*subfolders, *files):
                with suppress(OSError):
                    found.append(_entry(f"{parent}/{name}"[2:], os.lstat(name, dir_fd=descriptor)))
            if subfolders and (len(found) > MAX_ENTRIES or parent.count("/") >= MAX_DEPTH):
                self.left_out = f"{parent}/{subfolders[0]}"[2:]
                subfolders.clear()
        entries: dict[str, Entry] = {}
        room = MAX_MB * 2**20
        for entry in sorted(found[:MAX_ENTRIES], key=lambda entry: entry.size):
            if (room := room - entry.size) < 0:
                self.left_out = entry.name
            elif stat.S_IFMT(entry.mode) in _KINDS and _has_parent(entry, entries):
                entries[entry.name] = entry
        if len(found) > MAX_ENTRIES:
            self.left_out = found[MAX_ENTRIES].name
        return entries


def apply_patch(patch: IO[bytes], folder: Path) -> None:
    """Changes nothing outside the folder, whatever the patch holds. Each file is replaced at once."""
    times: dict[str, int] = {}
    with folders.opened(folder) as root:
        while line := patch.readline():
            *fields, target = json.loads(line)
            entry = Entry(*fields)
            # A mask can cover the slashes of a path, whose entry then comes before that of its folder.
            with _parent(root, entry.name, create=bool(entry.mode)) as (parent, name):
                _apply(entry, target, patch, parent, name)
            times.pop(entry.name, None)
            if entry.mode:
                times[entry.name] = entry.modified_ns
        # Last, since writing into a folder changes its time. A listing that an agent sees may show it.
        for path, time_ns in times.items():
            with suppress(OSError), _parent(root, path) as (parent, name):
                os.utime(name, ns=(time_ns, time_ns), dir_fd=parent, follow_symlinks=False)


async def in_thread(work: Callable[..., None], *arguments: object) -> None:
    """Writes or applies a patch. The work ends even if it is cancelled, since its patch is closed next."""
    task = asyncio.ensure_future(asyncio.to_thread(work, *arguments))
    try:
        await asyncio.shield(task)
    finally:
        await asyncio.wait([task])


def _entry(name: str, status: os.stat_result) -> Entry:
    size = status.st_size if stat.S_ISREG(status.st_mode) else 0
    return Entry(name, status.st_mode, size, status.st_mtime_ns, status.st_ctime_ns)


def _has_parent(entry: Entry, entries: dict[str, Entry]) -> bool:
    """It may have none, if its folder was removed and made again while it was being read."""
    parent = entry.name.rpartition("/")[0]
    return not parent or (parent in entries and stat.S_ISDIR(entries[parent].mode))


def _write_line(patch: IO[bytes], entry: Entry, target: str | None = None) -> None:
    patch.write(json.dumps([*entry, target]).encode() + b"\n")


def _write_entry(patch: IO[bytes], root: int, entry: Entry) -> bool:
    """False if it cannot be read, as when it was removed or replaced since it was listed."""
    with ExitStack() as stack:
        try:
            parent, name = stack.enter_context(_parent(root, entry.name))
            target = os.readlink(name, dir_fd=parent) if stat.S_ISLNK(entry.mode) else None
            if entry.size:
                flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
                stack.callback(os.close, file := os.open(name, flags, dir_fd=parent))
                if not stat.S_ISREG(os.fstat(file).st_mode):
                    return False
        except OSError:
            return False
        _write_line(patch, entry, target)
        for start in range(0, entry.size, _BLOCK):
            size = min(_BLOCK, entry.size - start)
            patch.write(os.pread(file, size, start).ljust(size, b"\0"))  # If it shrank, it is sent again.
    return True


def _apply(entry: Entry, target: str, patch: IO[bytes], parent: int, name: str) -> None:
    with suppress(FileNotFoundError):
        if stat.S_ISDIR(os.lstat(name, dir_fd=parent).st_mode):
            if stat.S_ISDIR(entry.mode):
                return
            with folders.opened(name, parent) as folder:
                folders.empty(folder)
            os.rmdir(name, dir_fd=parent)
        elif not stat.S_ISREG(entry.mode):
            os.unlink(name, dir_fd=parent)
    if stat.S_ISDIR(entry.mode):
        os.mkdir(name, dir_fd=parent)
    elif stat.S_ISLNK(entry.mode):
        os.symlink(target, name, dir_fd=parent)
    elif entry.mode:
        draft, permissions = f".{os.urandom(8).hex()}.tmp", entry.mode & 0o755 | 0o600
        descriptor = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, permissions, dir_fd=parent)
        with os.fdopen(descriptor, "wb") as file:
            for start in range(0, entry.size, _BLOCK):
                file.write(patch.read(min(_BLOCK, entry.size - start)))
        os.rename(draft, name, src_dir_fd=parent, dst_dir_fd=parent)


@contextmanager
def _parent(root: int, path: str, *, create: bool = False) -> Iterator[tuple[int, str]]:
    """Yields a descriptor of the folder that holds the path, and its name there. OSError at a link."""
    *parents, name = parts = path.split("/")
    if {"", ".", ".."} & set(parts):
        raise InfrastructureError(f"A node sent the path {path!r}, which is not in the framework's folder.")
    with ExitStack() as stack:
        for part in parents:
            if create:
                with suppress(FileExistsError):
                    os.mkdir(part, dir_fd=root)
            root = stack.enter_context(folders.opened(part, root))
        yield root, name
