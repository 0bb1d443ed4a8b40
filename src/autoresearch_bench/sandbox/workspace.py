"""A fork server's temporary folder, and the files that are put in it."""

import fcntl
import os
import py_compile
import tempfile
import time
import warnings
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath

from autoresearch_bench.sandbox.inside.linux import folders

_PREFIX = "autoresearch-sandbox-"
_YOUNG_S = 60


@contextmanager
def temporary_root(name: str | None = None) -> Iterator[Path]:
    """With a `name`, it has the same path each time, and takes the place of one that was left behind."""
    parent = Path(tempfile.gettempdir()).resolve()
    if parent.is_relative_to("/dev/shm"):  # candidates may read that folder, or it is hidden from them
        parent = Path("/tmp")
    _remove_abandoned(parent)
    root = parent / f"{_PREFIX}{name or os.urandom(8).hex()}"
    folders.remove(root)
    root.mkdir(0o700)  # It fails if another user has put something there.
    try:
        with folders.opened(root) as descriptor:
            with suppress(OSError):
                fcntl.flock(descriptor, fcntl.LOCK_EX)
            yield root
    finally:
        folders.remove(root)


def _remove_abandoned(parent: Path) -> None:
    """Removes unlocked roots, which stay behind when a host and its supervisor are killed together."""
    for root in parent.glob(f"{_PREFIX}*"):
        with suppress(OSError), folders.opened(root) as descriptor:
            status = os.fstat(descriptor)
            if status.st_uid == os.getuid() and time.time() - status.st_mtime > _YOUNG_S:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                folders.remove(root)


def stays_inside(name: str) -> bool:
    path = PurePosixPath(name)
    return bool(path.parts) and not path.is_absolute() and ".." not in path.parts and "\0" not in name


def unpack(files: Mapping[str, bytes], folder: Path) -> None:
    folder.mkdir()
    with folders.opened(folder) as descriptor:
        write(files, descriptor)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for name in files:
            if name.endswith(".py"):  # evaluators cannot cache their helpers' bytecode themselves
                py_compile.compile(str(folder / name), quiet=2)


def write(files: Mapping[str, bytes], folder: int) -> None:
    """Writes files under a descriptor, since the folder may be mounted in the server's namespace alone."""
    _make_parents(files, folder)
    for name, data in files.items():
        with os.fdopen(os.open(name, os.O_WRONLY | os.O_CREAT, 0o700, dir_fd=folder), "wb") as file:
            file.write(data)


def link(names: Collection[str], source: Path, folder: int) -> None:
    """Links each of the files under `source` into real folders, so that a job can write beside them."""
    _make_parents(names, folder)
    for name in names:
        with suppress(FileExistsError, NotADirectoryError):  # A build has put something in its place.
            os.symlink(f"{source}/{name}", name, dir_fd=folder)


def _make_parents(names: Collection[str], folder: int) -> None:
    for deepest in map(PurePosixPath, {name.rpartition("/")[0] for name in names if "/" in name}):
        for parent in (*reversed(deepest.parents), deepest):
            with suppress(FileExistsError):
                os.mkdir(parent, dir_fd=folder)
