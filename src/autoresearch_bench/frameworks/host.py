"""Hosts a sweep's frameworks. All that can refuse one is done before anything is spent."""

from dataclasses import replace
from pathlib import Path

from autoresearch_bench.core import BenchError, digest
from autoresearch_bench.engine import Run, RunSpec
from autoresearch_bench.frameworks.admission import MemoryQueue
from autoresearch_bench.frameworks.command import Command, command_of
from autoresearch_bench.frameworks.environments import Environment
from autoresearch_bench.frameworks.searcher import FrameworkSearcher
from autoresearch_bench.frameworks.workspace import workspace_files


class FrameworkHost:
    """Makes a sweep's runs, and readies their frameworks. Call its methods in the order below."""

    def __init__(self) -> None:
        self._memory = MemoryQueue()
        self._runs: dict[str, tuple[Command, list[Run]]] = {}
        """The frameworks' runs, by their settings. `install` fixes each command's forks as they then are."""

    def new_run(self, spec: RunSpec, directory: Path) -> Run:
        """Makes a run with the kind of searcher that its settings name."""
        if (command := command_of(spec.config.sampler)) is None:
            return Run(spec, directory)
        key = command.model_dump_json()
        run = Run(spec, directory, lambda meter: FrameworkSearcher(meter, self._runs[key][0], self._memory))
        self._runs.setdefault(key, (command, []))[1].append(run)
        return run

    def install(self) -> None:
        """Installs the frameworks, and completes their hashes. It blocks, so Ctrl-C can end a download."""
        for key, (command, runs) in self._runs.items():
            # Finished runs of a fork that was edited since must not pass for those of the new code.
            if not command.forks and all(run.already_finished for run in runs):
                continue
            for run in runs:
                workspace_files(run.spec, command)  # It refuses a file that has the name of one of ours.
            self._runs[key] = (built := command.with_forks_built()), runs
            environment = Environment(built)
            environment.install()
            if code_hash := environment.code_hash():
                _add_code_hash(runs, code_hash, command.forks or environment.folders)

    def _pending(self) -> list[tuple[Command, list[Run]]]:
        """The frameworks that have work left, each with all its runs."""
        return [each for each in self._runs.values() if not all(run.already_finished for run in each[1])]


def _add_code_hash(runs: list[Run], code_hash: str, places: list[Path]) -> None:
    """Adds the installed code to the sampler hash of one framework's runs, which a plan cannot know.

    Refuses if some of them began with other code. If they began with the plan's hash alone, all keep that.
    """
    planned = runs[0].spec.hashes["sampler"]
    installed = digest(planned, code_hash)
    stored = next((run.journal.header.hashes["sampler"] for run in runs if run.journal.header), installed)
    if stored not in (planned, installed):
        raise BenchError(
            f"The installed code of `{runs[0].spec.config.sampler.name}` has changed since this sweep began, "
            f"so its results would change. Undo that in {', '.join(map(str, places))}, or start a new sweep."
        )
    for run in runs:
        run.spec = replace(run.spec, hashes=run.spec.hashes | {"sampler": stored})
