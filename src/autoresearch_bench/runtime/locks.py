"""Resolves requirements to exact versions with uv, and builds the environment that has just those."""

import json
import sys
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from urllib.parse import unquote, urlsplit

from packaging.utils import parse_sdist_filename, parse_wheel_filename

from autoresearch_bench.core import BenchError, Lock, sha256_of
from autoresearch_bench.runtime.environments import UV, InstallError, PythonEnvironment, run_step
from autoresearch_bench.runtime.files import replace_file
from autoresearch_bench.runtime.package_index import index_settings
from autoresearch_bench.runtime.secrets import redact_urls

LOCK_FILE = "lock.json"
"""In an environment's folder. It builds the same environment on another machine."""


class LockedEnvironment(PythonEnvironment):
    """A problem's environment, which has the lock's packages and no others."""

    def __init__(self, lock: Lock) -> None:
        # The paths are left out, so that one environment serves wherever its packages came from.
        super().__init__((*lock.pins, *lock.indexes, "--no-deps"), "problems")
        self.lock = lock

    @property
    def name(self) -> str:
        return "packages"

    def install_arguments(self) -> list[str | Path]:
        # A node may lack the paths, and have the packages from elsewhere.
        paths = [Path(path) for path in self.lock.paths if Path(path).exists()]
        places = [f"--find-links {path.as_uri()}" for path in paths if path.is_dir()]
        files = {_pin_of_file(path): path.as_uri() for path in paths if not path.is_dir()}
        pins = [f"{pin.partition('==')[0]} @ {files[pin]}" if pin in files else pin for pin in self.lock.pins]
        write_lock(self.folder / LOCK_FILE, self.lock)
        file = self.folder / "requirements.txt"
        file.write_text("\n".join([*self.lock.indexes, *places, *pins]), "utf-8")
        return ["--no-deps", "--requirement", file]

    def __str__(self) -> str:
        pins = " ".join(pin.partition(" --hash")[0] for pin in self.lock.pins) or "an empty environment"
        return f"{pins} (with {' '.join(self.lock.indexes)})" if self.lock.indexes else pins


def resolve(lines: Sequence[str], files: Sequence[Path]) -> Lock:
    """Resolves requirements, given as lines and as files. Raises InstallError with uv's own words."""
    what = " ".join([*lines, *map(str, files)])
    with tempfile.TemporaryDirectory() as temporary:
        listed, empty = Path(temporary, "listed.in"), Path(temporary, "empty.in")
        listed.write_text("\n".join(lines), "utf-8")
        empty.touch()
        # Paths in a file are meant from its folder. Elsewhere no project's settings for uv apply.
        folder = files[0].parent if files else listed.parent
        found = _compile([*files, listed], folder, what)
        of_machine = _compile([empty], empty.parent, what)
    if _has_index(of_machine) and not _has_index(found):
        found.append("--no-index")
    return _lock_of((line for line in found if line not in of_machine), folder)


def write_lock(path: Path, lock: Lock) -> None:
    replace_file(path, [json.dumps(vars(lock), indent=1), "\n"])


def is_current(lock: Lock) -> bool:
    """Says whether the package files that the lock names are still those that it pins."""
    return all(_pin_of_file(path) in lock.pins for path in map(Path, lock.paths) if path.is_file())


def _compile(files: Sequence[Path], cwd: Path, what: str) -> list[str]:
    options, variables = index_settings()
    options += ["--quiet", "--no-header", "--no-annotate", "--emit-index-url", "--emit-find-links"]
    command: list[str | Path] = [*UV, "pip", "compile", "--python", sys.executable, *options, *files]
    return [*filter(None, run_step(command, variables, cwd, f"Cannot resolve {what}").splitlines())]


def _has_index(lines: Iterable[str]) -> bool:
    return any(line.startswith("--index-url") for line in lines)


def _lock_of(lines: Iterable[str], folder: Path) -> Lock:
    pins, indexes, paths = [], [], []
    for line in lines:
        if redact_urls(line) != line:
            raise BenchError(
                f"`{redact_urls(line)}` holds a login, and resolved requirements are stored with the "
                "results. Put the login in ~/.netrc, or the whole index in pip.conf."
            )
        path = _local_path(line, folder)
        if path:
            paths.append(str(path))
        if not line.startswith("--"):
            pins.append(_pin_of_file(path) if path else line)
        elif not path:
            indexes.append(line)
    return Lock(tuple(sorted(pins)), tuple(indexes), tuple(paths))


def _local_path(line: str, folder: Path) -> Path | None:
    """Returns the path on this machine that a line of uv's output names, if it names one."""
    place = line.removeprefix("--find-links ").removeprefix("-e ").partition(" ; ")[0].split(" @ ")[-1]
    if place.startswith("file:"):
        return Path(unquote(urlsplit(place).path))
    is_remote = place.startswith("--") or "://" in place or "==" in place
    return None if is_remote else (folder / Path(place).expanduser()).resolve()


def _pin_of_file(path: Path) -> str:
    try:
        name, version, *_ = (parse_wheel_filename if path.suffix == ".whl" else parse_sdist_filename)(
            path.name
        )
    except ValueError:
        raise InstallError(
            f"The requirement {path} has no fixed version, so a change in it would go unnoticed. Name a "
            "wheel (`uv build --wheel` makes one), or keep that code among the problem's files."
        ) from None
    return f"{name}=={version} --hash=sha256:{sha256_of(path)}"
