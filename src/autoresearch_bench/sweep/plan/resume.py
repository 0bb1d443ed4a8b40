"""Plans a stored sweep again, and refuses whatever would alter its results."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from autoresearch_bench.config.settings import (
    RunConfig,
    flatten,
    is_overridable,
    qualify_setting_names,
)
from autoresearch_bench.config.validation import validate
from autoresearch_bench.core.errors import BenchError
from autoresearch_bench.core.terminal import counted
from autoresearch_bench.engine.spec import RunSpec
from autoresearch_bench.frameworks import command_of
from autoresearch_bench.runtime.secrets import HIDDEN, redact_url
from autoresearch_bench.store.manifest import MANIFEST, Manifest, PlannedRun, read_manifest
from autoresearch_bench.sweep.compose.overrides import apply_overrides, read_overrides
from autoresearch_bench.sweep.plan.planner import Plan, make_plan
from autoresearch_bench.tracking.backend.uri import sqlite_path
from autoresearch_bench.tracking.locate import read_sweep

_HASHED = {
    "evaluator": (
        "the evaluator or one of its files (for a sweep of release 0.1.0, perhaps only in what arrives: "
        "that release converted the encoding and line ends of text data, and left out some scripts)"
    ),
    "data": "the data that `readable` grants",
    "initial_program": "the initial program",
    "spec": "the problem's parameters, direction, time limits or cores",
    "test": "the held-out test",
    "prompt": "the prompt",
    "sampler": "the sampler's source",
}


def plan_launch(configs: Sequence[RunConfig]) -> Plan:
    """A new sweep's plan or, when `sweep_name` names one that exists, that sweep's."""
    name = configs[0].sweep_name if configs else None
    directory = Path(configs[0].output_dir).expanduser() / name if name else None
    if directory is None or not (directory / MANIFEST).is_file():
        return make_plan(configs)
    manifest = read_manifest(directory)
    return _match_stored(make_plan(configs, manifest), manifest)


def plan_resume(directory: Path, overrides: Sequence[str]) -> Plan:
    manifest, directory = read_manifest(directory), directory.resolve()
    values = read_overrides(overrides)
    if moved := values.keys() & {"output_dir", "sweep_name"}:
        raise BenchError(f"`{moved.pop()}` has no meaning on resume. Move the sweep's folder instead.")
    if values.keys() & {"sampler.num_samples", "sampler.num_steps"}:
        raise BenchError("To extend a sweep, set budget.calls.")
    values |= {"output_dir": str(directory.parent), "sweep_name": directory.name}
    if moved_store := _moved_store(directory):
        values.setdefault("tracking.uri", moved_store)
    configs = []
    for run in manifest.runs:
        settings = apply_overrides(run.config, values)
        configs.append(_with_passwords(validate(RunConfig, settings)))
    _refuse_changed_settings(configs, manifest)
    plan = make_plan(configs, manifest)
    if len(plan.runs) < len(configs):
        raise BenchError(
            f"Sweep {manifest.name} varies a setting that you override, so its runs would repeat each other. "
            "Resume it without that, or start a new sweep."
        )
    return _match_stored(plan, manifest)


def _moved_store(directory: Path) -> str | None:
    """The URI of a SQLite store that the sweep names by its old path, and that has moved with it."""
    sweep = read_sweep(directory)
    database = sqlite_path(sweep.tracking.uri or "")
    return sweep.uri() if database and not database.exists() else None


def _match_stored(plan: Plan, manifest: Manifest) -> Plan:
    """The plan under the stored runs' names, if they are the same runs."""
    stored = {run.name: run for run in manifest.runs}
    if len(plan.runs) != len(stored):
        raise BenchError(
            f"Sweep {manifest.name} has {counted(len(stored), 'run')}, and these settings make "
            f"{len(plan.runs)}. Launch it as before, or choose another sweep_name; "
            "`compare` reads several sweeps together."
        )
    by_name = stored.keys() == {spec.name for spec in plan.runs}
    pairs = [
        (spec, stored[spec.name] if by_name else run)
        for spec, run in zip(plan.runs, manifest.runs, strict=True)
    ]
    for spec, run in pairs:
        if changes := _changed_settings(spec.config, run) or _changed_sources(spec, run):
            raise _refusal(manifest, changes)
        if manifest.stopping_rule and spec.config.stored()["budget"] != run.config["budget"]:
            raise _refusal(manifest, ["its stopping rule holds only for the budget that it began with"])
    return replace(plan, runs=[replace(spec, name=run.name) for spec, run in pairs])


def _refuse_changed_settings(configs: list[RunConfig], manifest: Manifest) -> None:
    for config, run in zip(configs, manifest.runs, strict=True):
        if changes := _changed_settings(config, run):
            raise _refusal(manifest, changes)


def _changed_settings(config: RunConfig, run: PlannedRun) -> list[str]:
    stored = config.stored()
    if stored == run.config:
        return []
    # Validated again, so that a setting added since the sweep began has its default.
    now, then = flatten(stored), flatten(validate(RunConfig, run.config).stored())
    # A later release may give a built-in sampler a new argument. A key within one, as under a framework's
    # `config`, was added by the user.
    new_arguments = {f"sampler.{name}" for name in config.sampler.arguments} - then.keys()
    added_later = new_arguments if _is_built_in(config) else set()
    return [
        f"`{key}` was {_brief(then.get(key))} and is now {_brief(now.get(key))}"
        for key in {**then, **now}
        if now.get(key) != then.get(key) and not is_overridable(key) and key not in added_later
    ]


def _changed_sources(spec: RunSpec, run: PlannedRun) -> list[str]:
    # Our own samplers' files change with releases. Replay checks that they still ask the same.
    sampler = spec.config.sampler
    may_run_users_code = command_of(sampler) or "inner" in sampler.arguments
    exempt = "sampler" if _is_built_in(spec.config) and not may_run_users_code else None
    # Release 0.1.0 stored no hash of the granted data.
    stored = {"data": spec.hashes.get("data"), **run.hashes}
    return [
        f"{what} has changed"
        for name, what in _HASHED.items()
        if name != exempt and spec.hashes.get(name) != stored.get(name)
    ]


def _is_built_in(config: RunConfig) -> bool:
    return config.sampler.target.startswith("autoresearch_bench.")


def _refusal(manifest: Manifest, changes: list[str]) -> BenchError:
    return BenchError(
        f"Sweep {manifest.name} cannot go on, since its results would change: {'; '.join(changes)}. "
        "Undo that, or start a new sweep."
    )


def _with_passwords(config: RunConfig) -> RunConfig:
    """Keys and passwords in URLs are not stored, so they must be given again."""
    for name, model in config.all_models.items():
        if any(HIDDEN in url for url in model.base_url):
            raise BenchError(
                qualify_setting_names(
                    name, "The secret in model.base_url was not stored. Give model.base_url again."
                )
            )
    uri, from_environment = config.tracking.uri, os.environ.get("MLFLOW_TRACKING_URI", "")
    if not uri or HIDDEN not in uri:
        return config
    if redact_url(from_environment) != uri:
        raise BenchError("The secret in tracking.uri was not stored. Give tracking.uri again.")
    return config.model_copy(
        update={"tracking": config.tracking.model_copy(update={"uri": from_environment})}
    )


def _brief(value: Any) -> str:
    text = repr(value)
    return text if len(text) <= 60 else f"{text[:57]}..."
