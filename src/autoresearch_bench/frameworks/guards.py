"""Refuses a framework, or warns, when the machine lacks a guard that should confine it."""

from __future__ import annotations

import logging
import tempfile
from collections.abc import Sequence
from pathlib import Path

from autoresearch_bench.config.settings import RunConfig
from autoresearch_bench.core.errors import BenchError
from autoresearch_bench.frameworks.command import Command
from autoresearch_bench.sandbox.framework_process import supervised
from autoresearch_bench.sandbox.inside.framework_confinement import GUARDS

logger = logging.getLogger(__name__)

_WITHOUT = {
    "files": "read and change your files, the evaluator too",
    "network": "reach other hosts",
    "syscalls": "use every system call",
    "signals": "signal your other processes",
    "cleanup": "leave processes behind",
}


def check_guards(active: Sequence[str], config: RunConfig, command: Command) -> None:
    """Raises `BenchError` unless the `active` guards suffice, or the user consents to do without."""
    if not (risks := [_WITHOUT[guard] for guard in GUARDS if guard not in active]):
        return
    lack = f"This machine cannot confine `{config.sampler.name}`, so it could {'; '.join(risks)}."
    if config.evaluation.require_confinement:
        raise BenchError(f"{lack} evaluation.require_confinement forbids that.")
    # Only an agent runs what the model writes. Other frameworks may do without a network namespace.
    needs_consent = command.agent or "files" not in active
    if needs_consent and not (config.evaluation.allow_unconfined or command.allow_unconfined):
        why = " It runs shell commands that the model writes." if command.agent else ""
        raise BenchError(
            f"{lack}{why} To accept that, as in a container that holds nothing of value, set "
            "evaluation.allow_unconfined=true, or sampler.allow_unconfined=true for the framework alone."
        )
    logger.warning(lack)


async def guards_of_this_machine() -> list[str]:
    """Finds the guards that work here, by starting a supervisor that is given no command."""
    with tempfile.TemporaryDirectory() as folder:
        async with supervised(Path(folder, "log")) as never_run:
            return never_run.guards
