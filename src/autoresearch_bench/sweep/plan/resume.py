"""Plans a stored sweep again, and refuses whatever would alter its results."""

import logging
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from autoresearch_bench.config import BudgetConfig, RunConfig, flatten, section_of, validate
from autoresearch_bench.core import BenchError, counted
from autoresearch_bench.runtime import lacks_its_secret, redact_url
from autoresearch_bench.store import MANIFEST, Manifest, read_manifest, row_of
from autoresearch_bench.store.migrations import RESUMABLE_FROM
from autoresearch_bench.sweep.compose.overrides import apply_overrides, read_overrides
from autoresearch_bench.sweep.plan.checks import refuse_unused_settings
from autoresearch_bench.sweep.plan.first_launch import make_rule
from autoresearch_bench.sweep.plan.planner import Plan, make_plan
from autoresearch_bench.sweep.plan.stored_runs import (
    START_AGAIN,
    changed_settings,
    continue_sweep,
    refuse_changes,
)
from autoresearch_bench.tracking import read_sweep, sqlite_path

logger = logging.getLogger(__name__)


def plan_launch(configs: Sequence[RunConfig], *, install: bool = False) -> Plan:
    """Plans a new sweep, or resumes and extends the one that `sweep_name` names if it exists.

    A dry run resolves its problems' requirements only with `install`.
    """
    may_resolve = install or not any(config.dry_run for config in configs)
    name = configs[0].sweep_name if configs else None
    directory = Path(configs[0].output_dir).expanduser() / name if name else None
    if directory is None or not (directory / MANIFEST).is_file():
        return make_plan(configs, may_resolve=may_resolve)
    manifest = _resumable_manifest(directory)
    plan = _with_extended_rule(
        continue_sweep(make_plan(configs, manifest, may_resolve=may_resolve), manifest)
    )
    if len(plan.runs) == len(manifest.runs):
        return plan
    stored_rows = {row_of(run.name) for run in manifest.runs}
    if any(row_of(spec.name) not in stored_rows for spec in plan.runs):
        refuse_unused_settings({row_of(spec.name): spec for spec in plan.runs}.values())
    added = counted(len(plan.runs) - len(manifest.runs), "run")
    logger.info(f"Sweep {manifest.name} has {counted(len(manifest.runs), 'run')}, and this adds {added}.")
    return plan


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
    if only and manifest.stopping_rule and any(section_of(key, ["budget"]) for key in values):
        raise BenchError(f"A stopping rule compares runs at one budget. Set it for the whole of {directory}.")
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
        refuse_changes(manifest, changed_settings(config, run))
    plan = make_plan(configs, manifest, may_resolve=not configs[0].dry_run)
    refuse_unused_settings(plan.runs, only=values)
    if len(plan.runs) < len(configs):
        raise BenchError(
            f"Sweep {manifest.name} varies a setting that you override, so its runs would repeat each other. "
            "Resume it without that, or start a new sweep."
        )
    # By their stored names, or a run with a budget of its own would count as another row.
    runs = [replace(spec, name=run.name) for spec, run in zip(plan.runs, manifest.runs, strict=True)]
    return _with_extended_rule(continue_sweep(replace(plan, runs=runs, only=only), manifest))


def _with_extended_rule(plan: Plan) -> Plan:
    """Extends the stored stopping rule, if there is one, to the plan's new runs or its new budget."""
    stored = plan.manifest
    budgets = {run.name: BudgetConfig(**run.config["budget"]) for run in stored.runs}
    new_budget = any(budgets.get(spec.name, spec.config.budget) != spec.config.budget for spec in plan.runs)
    if stored.stopping_rule is None or not (new_budget or len(plan.runs) > len(stored.runs)):
        return plan
    rule = make_rule(plan.runs, stored.stopping_rule, new_budget)
    return replace(plan, manifest=replace(stored, stopping_rule=rule))


def _resumable_manifest(directory: Path) -> Manifest:
    """Reads the manifest, and refuses a sweep whose trials today's rules would not have made."""
    manifest = read_manifest(directory)
    if rules := [rule for rule, oldest in RESUMABLE_FROM.items() if manifest.revisions.get(rule, 0) < oldest]:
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
