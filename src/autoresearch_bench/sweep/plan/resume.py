"""Plans a stored sweep again, and refuses whatever would alter its results."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from autoresearch_bench.config import RunConfig, flatten, is_overridable, section_of, validate
from autoresearch_bench.core import BenchError, counted, revisions
from autoresearch_bench.engine import RunSpec
from autoresearch_bench.frameworks import command_of
from autoresearch_bench.runtime import lacks_its_secret, redact_url
from autoresearch_bench.store import MANIFEST, Manifest, PlannedRun, read_manifest
from autoresearch_bench.store.migrations import matches_stored_hash
from autoresearch_bench.sweep.compose.overrides import apply_overrides, read_overrides
from autoresearch_bench.sweep.plan.checks import refuse_unused_settings
from autoresearch_bench.sweep.plan.planner import Plan, make_plan
from autoresearch_bench.tracking import read_sweep, sqlite_path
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


def plan_launch(configs: Sequence[RunConfig]) -> Plan:
    """Plans a new sweep, or resumes the one that `sweep_name` names if it exists."""
    name = configs[0].sweep_name if configs else None
    directory = Path(configs[0].output_dir).expanduser() / name if name else None
    if directory is None or not (directory / MANIFEST).is_file():
        return make_plan(configs)
    manifest = _resumable_manifest(directory)
    return _match_stored(make_plan(configs, manifest), manifest)


def plan_resume(directory: Path, overrides: Sequence[str]) -> Plan:
    """Plans a stored sweep again, with the overrides that cannot change its trials.

    Given a run's folder, it plans to resume that run alone, and the budget and the sampler's settings
    change for no other.
    """
    only = None
    if directory.is_dir() and (directory.resolve().parent / MANIFEST).is_file():
        directory, only = directory.resolve().parent, directory.resolve().name
    manifest, directory = _resumable_manifest(directory), directory.resolve()
    if only and only not in {run.name for run in manifest.runs}:
        raise BenchError(f"Sweep {manifest.name} has no run named {only}. Did you mean {directory}?")
    values = read_overrides(overrides)
    if moved := values.keys() & {"output_dir", "sweep_name"}:
        raise BenchError(f"`{moved.pop()}` has no meaning on resume. Move the sweep's folder instead.")
    if values.keys() & {"sampler.num_samples", "sampler.num_steps", "model.default_calls"}:
        raise BenchError("To extend a sweep, set budget.calls.")
    values |= {"output_dir": str(directory.parent), "sweep_name": directory.name}
    if moved_store := _moved_store(directory):
        values.setdefault("tracking.uri", moved_store)
    for_others = {key: value for key, value in values.items() if not section_of(key, ("budget", "sampler"))}
    hidden = {run.name: _hidden_keys(run.config) for run in manifest.runs}
    # A secret that is given again is meant for the runs that had one there, and for no others.
    secrets = {key for keys in hidden.values() for key in keys if key in values}
    configs = []
    for run in manifest.runs:
        meant = values if only in (None, run.name) else for_others
        given = {key: value for key, value in meant.items() if key not in secrets}
        given |= {key: values[key] for key in hidden[run.name] if key in secrets}
        settings = _with_secrets(apply_overrides(run.config, given), manifest)
        configs.append(config := validate(RunConfig, settings))
        _refuse(manifest, _changed_settings(config, run))
    refuse_unused_settings(configs, only=values)
    plan = make_plan(configs, manifest)
    if len(plan.runs) < len(configs):
        raise BenchError(
            f"Sweep {manifest.name} varies a setting that you override, so its runs would repeat each other. "
            "Resume it without that, or start a new sweep."
        )
    return replace(_match_stored(plan, manifest), only=only)


def _resumable_manifest(directory: Path) -> Manifest:
    """Reads the manifest, and refuses a sweep whose runs were metered, prompted or seeded by other rules."""
    manifest = read_manifest(directory)
    if rules := [rule for rule, now in revisions.CURRENT.items() if manifest.revisions.get(rule) != now]:
        raise BenchError(
            f"Sweep {manifest.name} cannot go on, since it began under other rules for {', '.join(rules)}. "
            f"`compare` and `show` still read it. {START_AGAIN}"
        )
    return manifest


def _moved_store(directory: Path) -> str | None:
    """Returns the new URI of a SQLite store that has moved with the sweep."""
    sweep = read_sweep(directory)
    database = sqlite_path(sweep.tracking.uri or "")
    return sweep.uri() if database and not database.exists() else None


def _match_stored(plan: Plan, manifest: Manifest) -> Plan:
    """Checks that the plan has the stored runs, and gives them their stored names and hashes."""
    stored = {run.name: run for run in manifest.runs}
    if len(plan.runs) != len(stored):
        raise BenchError(
            f"Sweep {manifest.name} has {counted(len(stored), 'run')}, and these settings make "
            f"{len(plan.runs)}. Launch it as before, or choose another sweep_name; "
            "`compare` reads several sweeps together."
        )
    by_name = stored.keys() == {spec.name for spec in plan.runs}
    matches = [stored[spec.name] for spec in plan.runs] if by_name else manifest.runs
    pairs = list(zip(plan.runs, matches, strict=True))
    for spec, run in pairs:
        _refuse(manifest, _changed_settings(spec.config, run) or _changed_sources(spec, run, manifest))
        if manifest.stopping_rule and spec.config.stored()["budget"] != run.config["budget"]:
            _refuse(manifest, ["its stopping rule holds only for the budget that it began with"])
    runs = [replace(spec, name=run.name, hashes=run.hashes) for spec, run in pairs]
    return Plan(runs, manifest, {run.name: spec.hashes for spec, run in pairs})


def _changed_settings(config: RunConfig, run: PlannedRun) -> list[str]:
    stored = config.stored()
    if stored == run.config:
        return []
    # Validated again, so that a setting added since the sweep began has its default.
    now, then = flatten(stored), flatten(validate(RunConfig, run.config).stored())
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
    return [f"{what} has changed" for name, what in _HASHED.items() if name in changed]


def _refuse(manifest: Manifest, changes: list[str]) -> None:
    if changes:
        raise BenchError(
            f"Sweep {manifest.name} cannot go on, since its results would change: {'; '.join(changes)}. "
            f"Undo that to resume it. {START_AGAIN}"
        )


def _hidden_keys(settings: dict[str, Any]) -> list[str]:
    """Returns the keys of stored settings whose secret was left out."""
    return [key for key, value in flatten(settings).items() if lacks_its_secret(key, value)]


def _with_secrets(settings: dict[str, Any], manifest: Manifest) -> dict[str, Any]:
    """Checks that the secrets, which are not stored, were given again or are in the environment."""
    missing, uri = _hidden_keys(settings), os.environ.get("MLFLOW_TRACKING_URI", "")
    if "tracking.uri" in missing and redact_url(uri) == settings["tracking"]["uri"]:
        missing.remove("tracking.uri")
        settings = apply_overrides(settings, {"tracking.uri": uri})
    if missing:
        keys, example = " and ".join(missing), " ".join(f"{key}=..." for key in missing)
        raise BenchError(
            f"The secret in {keys} was not stored. Give {keys} again, whole: add {example} to this command, "
            f"or repeat the command that launched the sweep, with sweep_name={manifest.name}."
        )
    return settings


def _brief(value: Any) -> str:
    text = repr(value)
    return text if len(text) <= 60 else f"{text[:57]}..."
