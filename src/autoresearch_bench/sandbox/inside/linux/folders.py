"""Clears folders in which a candidate may have left anything: links, locked folders, endless nesting."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def opened(folder: str | Path, parent: int | None = None) -> Iterator[int]:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=parent)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def empty(folder: int) -> None:
    # Subfolders' contents are moved up to the top, so depth costs neither stack nor descriptors.
    while names := os.listdir(folder):
        for name in names:
            if _unlock_if_folder(name, folder):
                _move_contents_up(name, folder)
                os.rmdir(name, dir_fd=folder)
            else:
                os.unlink(name, dir_fd=folder)


def remove(path: Path) -> None:
    with suppress(OSError):
        with opened(path) as folder:
            empty(folder)
        path.rmdir()


def _unlock_if_folder(name: str, parent: int) -> bool:
    if not stat.S_ISDIR(os.lstat(name, dir_fd=parent).st_mode):
        return False
    os.chmod(name, 0o700, dir_fd=parent)
    return True


def _move_contents_up(name: str, parent: int) -> None:
    with opened(name, parent) as folder:
        for entry in os.listdir(folder):  # noqa: PTH208
            _unlock_if_folder(entry, folder)
            os.rename(entry, os.urandom(12).hex(), src_dir_fd=folder, dst_dir_fd=parent)
