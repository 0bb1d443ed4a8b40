"""Hosts a sweep's frameworks. All that can refuse one is done before anything is spent."""

from contextlib import AbstractAsyncContextManager
from dataclasses import replace
from pathlib import Path

from autoresearch_bench.config import ClusterConfig
from autoresearch_bench.core import ActorHost, BenchError, digest
from autoresearch_bench.engine import Run, RunSpec
from autoresearch_bench.frameworks.command import Command, command_of
from autoresearch_bench.frameworks.environments import Environment
from autoresearch_bench.frameworks.masks import Masks
from autoresearch_bench.frameworks.node_runner import Installation
from autoresearch_bench.frameworks.placement import AnyNode, Placement, Seat, ThisMachine
from autoresearch_bench.frameworks.searcher import FrameworkSearcher
from autoresearch_bench.frameworks.workspace import workspace_files
from autoresearch_bench.runtime import is_distinctive, secrets_in, secrets_in_file
from autoresearch_bench.store import with_wheels_unpacked


class FrameworkHost:
    """Makes a sweep's runs, and readies their frameworks. Call its methods in the order below."""

    def __init__(self) -> None:
        self._placement: Placement = ThisMachine()
        self._runs: dict[str, tuple[Command, list[Run]]] = {}
        """The frameworks' runs, by their settings."""
        self._installed: dict[str, Installation] = {}
        self._masks: dict[Run, Masks | None] = {}

    def new_run(self, spec: RunSpec, directory: Path) -> Run:
        """Makes a run with the kind of searcher that its settings name."""
        if (command := command_of(spec.config.sampler)) is None:
            return Run(spec, directory)
        key = command.model_dump_json()

        def seat() -> AbstractAsyncContextManager[Seat]:
            name = str(spec.config.sampler.name)
            return self._placement.seat(name, self._installed[key], directory.resolve(), self._masks[run])

        run = Run(spec, directory, lambda meter: FrameworkSearcher(meter, command, seat))
        self._runs.setdefault(key, (command, []))[1].append(run)
        return run

    def install(self) -> None:
        """Installs the frameworks, and completes their hashes. It blocks, so Ctrl-C can end a download."""
        for key, (command, runs) in self._runs.items():
            # Finished runs of a fork that was edited since must not pass for those of the new code.
            if not command.forks and all(run.already_finished for run in runs):
                continue
            given = _given_secrets(built := command.with_forks_built())
            for run in runs:
                self._masks[run] = _masks_for(run, command, given)
            environment = Environment(built)
            environment.install()
            if code_hash := environment.code_hash():
                _add_code_hash(runs, code_hash, command.forks or environment.folders)
            self._installed[key] = Installation.of(built, code_hash)

    def spread_over(self, nodes: ActorHost, config: ClusterConfig) -> None:
        """Runs the frameworks on a cluster's nodes. Without this call, they run on this machine."""
        self._placement = AnyNode(nodes, config)


def _given_secrets(command: Command) -> dict[str, str]:
    """Returns the secrets in a command's settings, files and forks, by where they stand."""
    found = secrets_in(command.model_dump(mode="json"), "sampler")
    files = [(name, data) for name, (data, _) in command.read_files().items()]
    for name, data in [*files, *with_wheels_unpacked(command.source_files())]:
        found |= {f"{name} {number}": secret for number, secret in enumerate(secrets_in_file(name, data))}
    return found


def _masks_for(run: Run, command: Command, given: dict[str, str]) -> Masks | None:
    """Returns None if the run's command can see no secret. Tells the journal of those in its files."""
    known = run.journal.secrets
    files = workspace_files(run.spec, command)  # It refuses a file that has the name of one of ours.
    given = given | {
        f"{name} at {offset}": secret
        for name, (data, _) in files.items()
        for secret in known
        if (offset := data.find(secret.encode(errors="surrogateescape"))) >= 0
    }
    if not given and not (known and command.readable):
        return None
    run.journal.secrets = [*{*known, *filter(is_distinctive, given.values())}]
    return Masks({name: secret for name, secret in given.items() if is_distinctive(secret)}, known)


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
