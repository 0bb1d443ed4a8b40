"""Flattens a run's settings to text, which decides the run's row and that row's label."""

import json
import re
from collections.abc import Collection
from contextlib import suppress
from pathlib import PurePath

from pydantic import ValidationError

from autoresearch_bench.analysis.stored_settings import AnyRun, stored_settings
from autoresearch_bench.config import RunConfig, flatten, is_overridable
from autoresearch_bench.core import digest
from autoresearch_bench.store import RunResult
from autoresearch_bench.store.migrations import migrate_sampler_hash

Settings = dict[str, str]

UNSET = "null"
DEFAULT_PROMPT = "default"
SHORT_KEYS = {"sampler.name": "sampler", "model.name": "model", "problem.id": "problem"}

_PROBLEM_KEYS = {"problem", "hash.evaluator", "hash.data", "hash.test"}
_NEUTRAL_KEYS = {"seed", "sweep", "evaluation.rechecks", "study.stop_early", "study.baseline"}
_SETTINGS_BEHIND_HASH = {
    "hash.prompt": r"prompt\..*|problem\.(initial_prompt|anytime)",
    "hash.initial_program": r"problem\.(initial_program|start_from)",
    "hash.spec": r"evaluation\.(evaluator_)?timeout_s|problem\.[cg]pus",
}


def as_text(value: object) -> str:
    """Spells a value in one canonical way, short enough for a label."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    text = value if isinstance(value, str) else json.dumps(value, sort_keys=True, default=str)
    return text if len(text) <= 60 else f"{text[:24]}~{digest(text)[:8]}"


def settings_of(run: AnyRun) -> Settings:
    """Returns the run's settings and hashes under dotted keys."""
    config = run.config
    with suppress(ValidationError):
        # A run stored before a setting existed had its default.
        config = RunConfig.model_validate(config).stored()
    hashes = {key: migrate_sampler_hash(h) if key == "sampler" else h for key, h in run.hashes.items()}
    values = flatten(config) | {f"hash.{name}": value[:8] for name, value in hashes.items()}
    if isinstance(run, RunResult):
        values |= flatten(run.parameters, "problem.parameters.")
        values |= {"sampler.name": run.sampler_type, "model.name": run.model, "problem.id": run.problem}
        values |= {"mode": run.sampler_mode, "seed": run.seed}
        if run.start:  # Not its path, which differs between machines.
            values["problem.start_from"] = run.start.source
    texts = {SHORT_KEYS.get(key, key): as_text(value) for key, value in values.items()}
    return texts | {"sweep": as_text(run.sweep)}


def prompt_name(run: AnyRun) -> str:
    """Returns the file name of the run's template."""
    prompt = stored_settings(run).prompt
    if prompt.template_file:
        return PurePath(prompt.template_file).name
    return DEFAULT_PROMPT if prompt.template is None else "inline"


def grouping_settings(run: RunResult, also: Collection[str]) -> Settings:
    """Returns the settings that can change a result. Runs of a problem that agree in them share a row."""
    return {
        key: value
        for key, value in sorted(settings_of(run).items())
        if value != UNSET
        and (key in also or not (is_overridable(key) or key in _PROBLEM_KEYS or key in _NEUTRAL_KEYS))
        and not key.startswith(("problem.parameters.", "problem.test_parameters."))
    }


def differences(one: Settings, other: Settings) -> list[str]:
    """Returns the keys that differ, less those that only follow from another difference."""
    keys = {key for key in one.keys() | other.keys() if one.get(key) != other.get(key)}
    if "sampler" in keys:
        keys = {key for key in keys if not _is_sampler_key(key)}
    # A further model that only one has is one difference, which its name stands for.
    keys = {key if (name := _name_of_extra_model(key)) in one and name in other else name for key in keys}
    if "model" in keys:
        keys -= {"model.provider", "model.listed_prices"}
    for key, causes in _SETTINGS_BEHIND_HASH.items():
        if any(re.fullmatch(causes, name) for name in keys):
            keys.discard(key)
    return sorted(keys)


def distinguishing_settings(own: Settings, on_problem: list[Settings], anywhere: list[Settings]) -> Settings:
    """Returns the settings that set a row apart from the others on its problem, and on any problem.

    A sampler gets the same ones on every problem, so that its label joins its rows across problems.
    """

    def varies(key: str) -> bool:
        if _is_problem_hash(key):
            unexplained = (differences(own, other) for other in on_problem)
            return any(key in keys and all(map(_is_problem_hash, keys)) for keys in unexplained)
        peers = on_problem if key.startswith(("problem.", "evaluation.")) else anywhere
        if _is_sampler_key(key):
            peers = [other for other in peers if other["sampler"] == own["sampler"]]
        if (name := _name_of_extra_model(key)) != key:
            peers = [other for other in peers if name in other]
        return any(other.get(key) != own[key] for other in peers)

    return {key: value for key, value in own.items() if key != "sampler" and varies(key)}


def _is_sampler_key(key: str) -> bool:
    return key.startswith("sampler.") or key == "hash.sampler"


def _name_of_extra_model(key: str) -> str:
    """Turns `models.cheap.max_tokens` into `models.cheap.name`, and leaves other keys as they are."""
    return re.sub(r"^(models\.[^.]+)\..*", r"\1.name", key)


def _is_problem_hash(key: str) -> bool:
    return key.startswith("hash.") and not _is_sampler_key(key)
