"""The layout of a bundle, and unpacking one."""

import atexit
import shutil
import tempfile
import zipfile
import zlib
from pathlib import Path

from autoresearch_bench.core import BenchError, brief

INDEX = "bundle.json"
SWEEPS = "sweeps"
PROBLEMS = "problems"
METHODS = "methods"

MAX_MEMBERS = 500_000
MAX_RATIO = 200
"""How many times its own size a zip file may unpack to, once that is more than `_ANY_RATIO_MB`."""
_ANY_RATIO_MB = 256


def is_bundle(folder: Path) -> bool:
    """Whether the folder is an unpacked bundle."""
    return (folder / INDEX).is_file() and (folder / SWEEPS).is_dir()


def unpacked(path: Path) -> Path:
    """Unpacks a zip file into a folder that lasts as long as the process. Any other path is returned."""
    if path.suffix.lower() != ".zip" or not path.is_file():
        return path
    folder = Path(tempfile.mkdtemp(prefix="autoresearch-bundle-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    try:
        with zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
            if len(archive.infolist()) > MAX_MEMBERS:
                raise BenchError(f"{path} holds more than the limit of {MAX_MEMBERS:,} files.")
            if size > max(MAX_RATIO * path.stat().st_size, _ANY_RATIO_MB << 20):
                raise BenchError(
                    f"{path} unpacks to {size >> 20:,} MB, past the limit of {MAX_RATIO} times its size. "
                    "If you trust it, unpack it yourself and name the folder."
                )
            if size > shutil.disk_usage(folder).free:
                raise BenchError(
                    f"{path} unpacks to {size >> 20:,} MB, which {folder.parent} has no room for. "
                    "Set TMPDIR to a larger disk."
                )
            archive.extractall(folder)  # It writes no link, and nothing outside the folder.
    except (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError) as error:
        raise BenchError(f"Cannot unpack {path} ({brief(error)}). Get another copy of it.") from error
    return folder
