"""Cached folders of npm packages, installed by the user's npm from its configured registry."""

import logging
import os
import platform
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

from autoresearch_bench.core import digest
from autoresearch_bench.runtime.cache import cache_folder, cache_lock
from autoresearch_bench.runtime.environments import InstallError, run_step

logger = logging.getLogger(__name__)

_DONE = "installed"
"""Written last, so a folder without it is one whose installation was interrupted."""
_PROCESSORS = {"x86_64": "x64", "aarch64": "arm64"}
_OPTIONS = "--ignore-scripts --global=false --no-audit --no-fund --no-update-notifier --no-package-lock"


class NpmPackages:
    """Packages given as `NAME@VERSION`, in the cache's subfolder `group`. No script of theirs is run.

    `PLATFORM` in a name stands for this machine's, such as `linux-x64`.
    """

    def __init__(self, packages: Sequence[str], group: str) -> None:
        here = f"{sys.platform}-{_PROCESSORS.get(platform.machine(), platform.machine())}"
        self._packages = [package.replace("PLATFORM", here) for package in packages]
        self._folder = cache_folder() / group / f"npm-{digest(sorted(self._packages))}"

    @property
    def modules(self) -> Path:
        return self._folder / "node_modules"

    @property
    def is_installed(self) -> bool:
        return not self._packages or (self._folder / _DONE).exists()

    def versions(self) -> dict[str, str]:
        return {name: version for name, _, version in (each.rpartition("@") for each in self._packages)}

    def install(self) -> None:
        """Installs them unless they are there. Any number of processes may call this at once."""
        if self.is_installed:
            return
        try:
            with cache_lock(self._folder, f"installing {self}"):
                if not self.is_installed:
                    self._build()
        except OSError as error:
            raise InstallError(f"Cannot install {self} into {self._folder}: {error}.") from error

    def __str__(self) -> str:
        return " ".join(self._packages)

    def _build(self) -> None:
        if not (npm := shutil.which("npm")):
            raise InstallError(f"Cannot install {self} without npm, which comes with Node.js. Install that.")
        logger.info("Installing %s into %s. This happens once.", self, self._folder)
        shutil.rmtree(self._folder, ignore_errors=True)
        self._folder.mkdir()
        # Not in the working folder, where a project's .npmrc would change what is installed.
        command = [npm, "install", f"--prefix={self._folder}", *_OPTIONS.split(), *self._packages]
        run_step(command, os.environ, self._folder, f"Cannot install {self}")
        (self._folder / _DONE).touch()
