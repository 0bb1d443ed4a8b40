"""Finds a stored sweep's runs in a new plan, which may add seeds, strategies and problems to them."""

from dataclasses import replace
from typing import Any, NamedTuple

from autoresearch_bench.config import RunConfig, flatten, is_overridable, validate
from autoresearch_bench.core import BenchError, grouped
from autoresearch_bench.engine import RunSpec
from autoresearch_bench.frameworks import command_of
from autoresearch_bench.store import Manifest, PlannedRun, row_of
from autoresearch_bench.store.migrations import matches_stored_hash
from autoresearch_bench.sweep.plan.planner import Plan
from autoresearch_bench.version import __version__

START_AGAIN = "To build on a run's best program in a new sweep, set problem.start_from=RUN_FOLDER."

_HASHED = {
    "evaluator": "the evaluator or one of its files",
    "data": "the data that `readable` grants",
    "initial_program": "the initial program",
    "spec": "the problem's parameters, direction, time limits or cores",
    "test": "the held-out test",
    "prompt": "the prompt",
    "sampler": "the sampler's code",
}


class _Distance(NamedTuple):
    """How far a planned row is from a stored one. The nearest sorts first."""

    settings: int
    sources: int
    overrides: int
    """Settings that may change, such as the budget. They tell rows apart if the sweep varies them."""


def continue_sweep(plan: Plan, manifest: Manifest) -> Plan:
    """Gives the plan's runs their stored names and hashes. Every stored run must be among them.

    A row is the runs that differ only in their seed. A new seed joins its stored row.
    """
    planned = grouped(plan.runs, lambda spec: row_of(spec.name))
    stored = grouped(manifest.runs, lambda run: row_of(run.name))
    matches = _match_rows({row: specs[0] for row, specs in planned.items()}, stored, manifest)
    # Where the rules for a hash have changed, a new row takes the stored value too, and so joins its table.
    stored_hashes = {
        (kind, planned[row][0].hashes.get(kind)): value
        for row, old in matches.items()
        for kind, value in stored[old][0].hashes.items()
    }
    taken = {row.lower() for row in stored}
    runs, current_hashes = [], {}
    for row, specs in planned.items():
        first = specs[0]
        if row in matches:
            name, old = matches[row], stored[matches[row]]
            _require_seeds(specs, old, manifest)
            hashes, swept = old[0].hashes, first.swept if old[0].swept is None else old[0].swept
        else:
            name, swept = _unused_name(row, taken), first.swept
            hashes = {kind: stored_hashes.get((kind, value), value) for kind, value in first.hashes.items()}
        for spec in specs:
            runs.append(replace(spec, name=f"{name}-seed{spec.config.seed}", hashes=hashes, swept=swept))
            current_hashes[runs[-1].name] = spec.hashes
    return replace(plan, runs=runs, current_hashes=current_hashes)


def _match_rows(
    planned: dict[str, RunSpec], stored: dict[str, list[PlannedRun]], manifest: Manifest
) -> dict[str, str]:
    """Maps planned rows to stored ones, the nearest first. Refuses if a stored row has changed or is gone."""
    now = {row: _row_settings(spec.config) for row, spec in planned.items()}
    then = {row: _row_settings(validate(RunConfig, runs[0].config)) for row, runs in stored.items()}

    def differences(row: str, old: str) -> tuple[list[str], list[str]]:
        sources = _changed_sources(planned[row], stored[old][0], manifest)
        return _changes(planned[row].config, now[row], then[old]), sources

    def distance(row: str, old: str) -> _Distance:
        overrides = sum(value != then[old].get(key) for key, value in now[row].items())
        settings, sources = differences(row, old)
        return _Distance(len(settings), len(sources), overrides)

    # Most rows keep their names and settings, and need not be measured against all the others.
    matches = {row: row for row in planned if row in stored and not any(differences(row, row))}
    new, missing = (
        [row for row in planned if row not in matches],
        [row for row in stored if row not in matches],
    )
    pairs = ((row, old) for old in missing for row in new)
    for row, old in sorted(pairs, key=lambda pair: distance(*pair)):
        if row not in matches and old in missing:
            matches[row] = old
            missing.remove(old)
    for row, old in matches.items():
        settings, sources = differences(row, old)
        refuse_changes(manifest, settings or sources)
    if missing:
        raise _left_out(stored[missing[0]][0], manifest)
    return matches


def _require_seeds(specs: list[RunSpec], stored: list[PlannedRun], manifest: Manifest) -> None:
    seeds = {spec.config.seed for spec in specs}
    for run in stored:
        if run.config["seed"] not in seeds:
            raise _left_out(run, manifest)


def _left_out(run: PlannedRun, manifest: Manifest) -> BenchError:
    return BenchError(
        f"Sweep {manifest.name} has the run {run.name}, which these settings leave out. A sweep can only "
        "grow: give the earlier seeds, strategies and problems with the new ones, and only the new ones are "
        "bought. Or choose another sweep_name; `compare` reads several sweeps together."
    )


def _unused_name(row: str, taken: set[str]) -> str:
    name, number = row, 1
    while name.lower() in taken:  # Some file systems ignore case.
        name = f"{row}-{(number := number + 1)}"
    taken.add(name.lower())
    return name


def changed_settings(config: RunConfig, run: PlannedRun) -> list[str]:
    """Describes the settings that differ from the stored run's, and that would change its trials."""
    if config.stored() == run.config:
        return []
    # Validated again, so that a setting added since the sweep began has its default.
    return _changes(config, flatten(config.stored()), flatten(validate(RunConfig, run.config).stored()))


def _row_settings(config: RunConfig) -> dict[str, Any]:
    return flatten({**config.stored(), "seed": None})


def _changes(config: RunConfig, now: dict[str, Any], then: dict[str, Any]) -> list[str]:
    # A later release may give a built-in sampler a new argument. A key within one, as under a framework's
    # `config`, was added by the user.
    new_arguments = {f"sampler.{name}" for name in config.sampler.arguments} - then.keys()
    added_later = new_arguments if config.sampler.target.startswith("autoresearch_bench.") else set()
    return [
        f"`{key}` was {_brief(then.get(key))} and is now {_brief(now.get(key))}"
        for key in {**then, **now}
        if now.get(key) != then.get(key) and not is_overridable(key) and key not in added_later
    ]


def _changed_sources(spec: RunSpec, run: PlannedRun, manifest: Manifest) -> list[str]:
    sampler, release, then = spec.config.sampler, manifest.package_version, run.current_hashes or run.hashes
    changed = {name for name in _HASHED if spec.hashes.get(name) != then.get(name)}
    if not run.current_hashes and matches_stored_hash(then["evaluator"], spec.problem, release):
        changed.discard("evaluator")
    # An upgrade may change a built-in's code, or how code is hashed. Replay checks that it asks the same.
    if release != __version__ and (sampler.is_built_in or not (run.current_hashes or command_of(sampler))):
        changed.discard("sampler")
    names = _HASHED
    if manifest.locks or spec.problem.evaluator.requirements:
        names = {**names, "evaluator": "the evaluator, one of its files or its environment"}
    return [f"{what} has changed" for name, what in names.items() if name in changed]


def refuse_changes(manifest: Manifest, changes: list[str]) -> None:
    if changes:
        raise BenchError(
            f"Sweep {manifest.name} cannot go on, since its results would change: {'; '.join(changes)}. "
            f"Undo that to resume it. {START_AGAIN}"
        )


def _brief(value: Any) -> str:
    text = repr(value)
    return text if len(text) <= 60 else f"{text[:57]}..."
