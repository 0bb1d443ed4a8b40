"""A cached virtual environment for each set of requirements, installed with pip on first use."""

from __future__ import annotations

import json
import logging
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

from filelock import FileLock, Timeout
from packaging.requirements import Requirement

from autoresearch_bench.core.errors import BenchError
from autoresearch_bench.core.hashing import digest
from autoresearch_bench.frameworks.command import PACKAGE, Command
from autoresearch_bench.runtime.cache import cache_folder
from autoresearch_bench.sandbox.inside.linux.paths import library_variable
from autoresearch_bench.store.files import replace_file, writing

logger = logging.getLogger(__name__)

_PACKAGES = "packages.json"
"""Written last, so an environment without it is one whose installation was cut short."""
_PACKAGES_PER_NOTE = 25


@dataclass(frozen=True)
class Environment:
    command: Command

    @property
    def folder(self) -> Path:
        requirements = self.command.requirements
        # An environment is bound to the interpreter that made it.
        identity = digest(sorted(requirements), sys.base_prefix, sys.version_info[:2])
        return cache_folder() / "frameworks" / f"{Requirement(requirements[0]).name}-{identity}"

    @property
    def is_installed(self) -> bool:
        return not self.command.requirements or (self.folder / _PACKAGES).exists()

    def packages(self) -> dict[str, str]:
        """The version of each package in it."""
        return json.loads((self.folder / _PACKAGES).read_text()) if self.command.requirements else {}

    def install(self) -> None:
        """Does nothing if it is installed. Any number of processes may call it at once."""
        if self.is_installed:
            return
        with writing(self.folder):
            self.folder.parent.mkdir(parents=True, exist_ok=True)
        lock = FileLock(f"{self.folder}.lock")
        try:
            lock.acquire(blocking=False)
        except Timeout:
            logger.info(f"Waiting for another process that installs {self._title}.")
            lock.acquire()
        try:
            if not (self.folder / _PACKAGES).exists():
                self._install()
        finally:
            lock.release()

    @property
    def _title(self) -> str:
        return " ".join(self.command.requirements)

    def _install(self) -> None:
        logger.info(f"Installing {self._title} into {self.folder}. This happens once.")
        shutil.rmtree(self.folder, ignore_errors=True)
        python, collected = str(self.folder / "bin" / "python"), 0

        def show_progress(line: str) -> None:
            nonlocal collected
            if line.startswith("Collecting "):
                collected += 1
                if collected % _PACKAGES_PER_NOTE == 0:
                    logger.info(f"{self._title}: {collected} packages fetched.")
            elif line.startswith("Installing collected packages"):
                logger.info(f"{self._title}: unpacking.")

        self._run([sys.executable, "-I", "-m", "venv", str(self.folder)])
        pip = [python, "-I", "-m", "pip", "install", "--no-input", "--disable-pip-version-check"]
        # A command cannot write bytecode here. A preset's is made below, for just the modules that it loads.
        no_compile = ["--no-compile"] if self.command.adapter else []
        self._run([*pip, *no_compile, *self.command.requirements], show_progress)
        if self.command.adapter:
            self._load_adapter(python)
        folders = [str(path) for path in self.folder.glob("lib/python*/site-packages")]
        versions = {each.name: each.version for each in metadata.distributions(path=folders)}
        replace_file(self.folder / _PACKAGES, [json.dumps(dict(sorted(versions.items())), indent=1)])

    def _load_adapter(self, python: str) -> None:
        with tempfile.TemporaryDirectory() as folder:
            for name, data in adapter_files(self.command).items():
                Path(folder, name).write_bytes(data)
            environment = {"HOME": folder, "PATH": os.defpath, **library_variable(), **self.command.env}
            self._run([python, "-c", "import adapter"], cwd=folder, env=environment)

    def _run(
        self,
        arguments: list[str],
        on_line: Callable[[str], None] = lambda _: None,
        cwd: str | None = None,
        env: dict[str, str] | None = None,
    ) -> None:
        last_lines: deque[str] = deque(maxlen=12)
        with subprocess.Popen(
            arguments,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
            cwd=cwd,
            env=env,
        ) as process:
            try:
                for line in process.stdout or ():
                    last_lines.append(re.sub(r"(?<=://)[^/@\s]+@", "", line))  # An index's login.
                    on_line(line)
            except BaseException:
                process.kill()
                raise
        if process.returncode:
            raise BenchError(
                f"Cannot install {self._title}:\n{''.join(last_lines)}"
                "For a machine without a network, see `autoresearch-bench frameworks install`."
            )


def adapter_files(command: Command) -> dict[str, bytes]:
    """The Python files of ours that the command finds in its folder."""
    paths = [PACKAGE / "stubs" / "evaluator.py"]
    if command.adapter:
        paths += [PACKAGE / "adapters" / "presets.py", *(PACKAGE / "adapters" / command.adapter).glob("*.py")]
    return {path.name: path.read_bytes() for path in paths}
