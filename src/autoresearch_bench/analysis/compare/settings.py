"""A run's settings as text: which runs they make alike, what they are called, and `K=V` selections."""

from __future__ import annotations

import json
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any

from pydantic import ValidationError

from autoresearch_bench.config.settings import RunConfig, flatten, is_overridable
from autoresearch_bench.config.validation import normal_name, suggest
from autoresearch_bench.core.errors import BenchError
from autoresearch_bench.core.hashing import digest
from autoresearch_bench.store.discovery import UnstartedRun
from autoresearch_bench.store.results.run_result import RunResult

Settings = dict[str, str]
Pairs = str | Sequence[str] | Mapping[str, Any] | None
"""`"K=V"`, several of those, or a mapping from K to one value or a list of values."""

UNSET = "null"
DEFAULT_PROMPT = "default"

_SHORT_KEYS = {"sampler.name": "sampler", "model.name": "model", "problem.id": "problem"}
_NOT_OF_A_GROUP = (
    "seed",
    "sweep",
    "problem",
    "hash.evaluator",
    "hash.data",
    "hash.test",
    "evaluation.rechecks",
    "study.stop_early",
    "study.baseline",
)
_CAUSES_OF_HASH = {
    "hash.prompt": r"prompt\..*|problem\.(initial_prompt|anytime)",
    "hash.initial_program": r"problem\.(initial_program|start_from)",
    "hash.spec": r"evaluation\.timeout_s",
}


def as_text(value: object) -> str:
    """One spelling for each value, short enough for a label."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    text = value if isinstance(value, str) else json.dumps(value, sort_keys=True, default=str)
    return text if len(text) <= 60 else f"{text[:24]}~{digest(text)[:8]}"


def settings_of(run: RunResult | UnstartedRun) -> Settings:
    """Everything by which a run can be selected."""
    config = run.config
    with suppress(ValidationError):
        # A run stored before a setting existed had its default.
        config = RunConfig.model_validate(config).stored()
    values = flatten(config) | {f"hash.{name}": value[:8] for name, value in run.hashes.items()}
    if isinstance(run, RunResult):
        values |= flatten(run.parameters, "problem.parameters.")
        values |= {"sampler.name": run.sampler_type, "model.name": run.model, "problem.id": run.problem}
        values |= {"mode": run.sampler_mode, "seed": run.seed}
        if run.start:  # Not its path, which differs between machines.
            values["problem.start_from"] = run.start["source"]
    texts = {_SHORT_KEYS.get(key, key): as_text(value) for key, value in values.items()}
    return texts | {"sweep": as_text(run.sweep)}


def prompt_name(run: RunResult | UnstartedRun) -> str:
    """The name of its template's file."""
    prompt = run.config.get("prompt") or {}
    if file := prompt.get("template_file"):
        return PurePath(file).name
    return DEFAULT_PROMPT if prompt.get("template") is None else "inline"


def shaping_results(settings: Settings, also: Collection[str]) -> Settings:
    """Runs of one problem that agree in these are seeds of one group."""
    return {
        key: value
        for key, value in sorted(settings.items())
        if value != UNSET
        and (key in also or not (is_overridable(key) or key in _NOT_OF_A_GROUP))
        and not key.startswith(("problem.parameters.", "problem.test_parameters."))
    }


def differences(one: Settings, other: Settings) -> list[str]:
    """The keys that differ, less those that only follow from another difference."""
    keys = {key for key in one.keys() | other.keys() if one.get(key) != other.get(key)}
    if "sampler" in keys:
        keys = {key for key in keys if not _belongs_to_sampler(key)}
    for key, causes in _CAUSES_OF_HASH.items():
        if any(re.fullmatch(causes, name) for name in keys):
            keys.discard(key)
    return sorted(keys)


def settings_to_label(own: Settings, on_problem: list[Settings], anywhere: list[Settings]) -> Settings:
    """What sets a group apart. A strategy gets the same answer on every problem, which joins its groups."""

    def varies(key: str) -> bool:
        if _hashes_the_problem(key):
            unexplained = (differences(own, other) for other in on_problem)
            return any(key in keys and all(map(_hashes_the_problem, keys)) for keys in unexplained)
        peers = on_problem if key.startswith(("problem.", "evaluation.")) else anywhere
        if _belongs_to_sampler(key):
            peers = [other for other in peers if other["sampler"] == own["sampler"]]
        return any(other.get(key) != own[key] for other in peers)

    return {key: value for key, value in own.items() if key != "sampler" and varies(key)}


def label(sampler: str, label_settings: Settings) -> str:
    return " ".join(
        [sampler, *(f"{key.removeprefix('sampler.')}={value}" for key, value in label_settings.items())]
    )


def _belongs_to_sampler(key: str) -> bool:
    return key.startswith("sampler.") or key == "hash.sampler"


def _hashes_the_problem(key: str) -> bool:
    return key.startswith("hash.") and not _belongs_to_sampler(key)


def read_pairs(flag: str, pairs: Pairs, example: str) -> dict[str, list[str]]:
    items: list[tuple[str, object]] = []
    if isinstance(pairs, Mapping):
        for key, given in pairs.items():
            items += [
                (key, value) for value in (given if isinstance(given, (list, tuple, range)) else [given])
            ]
    else:
        for text in [pairs] if isinstance(pairs, str) else pairs or ():
            key, sign, value = (part.strip() for part in text.partition("="))
            if not (key and sign and value):
                raise BenchError(f"`{flag} {text}` should be KEY=VALUE, as in `{flag} {example}`.")
            items.append((key, value))
    values: dict[str, list[str]] = {}
    for key, item in items:
        key = key.lstrip("+")
        values.setdefault(_SHORT_KEYS.get(key, key), []).append(
            item if isinstance(item, str) else as_text(item)
        )
    return values


@dataclass(frozen=True)
class Selection:
    """Every key must match, each by any of its values."""

    flag: str
    values: dict[str, list[str]]

    def __str__(self) -> str:
        return " ".join(f"{key}={','.join(values)}" for key, values in self.values.items())

    def matches(self, run: RunResult | UnstartedRun) -> bool:
        if not self.values:
            return True
        held = _held_by([run])
        return all(
            _spellings([*values, *",".join(values).split(",")]) & _spellings(held.get(key, [UNSET]))
            for key, values in self.values.items()
        )

    def require_match(self, runs: Sequence[RunResult | UnstartedRun]) -> None:
        if any(map(self.matches, runs)):
            return
        held = _held_by(runs)
        for key, values in self.values.items():
            if key not in held:
                raise BenchError(f"`{self.flag}`: no run has a setting `{key}`. {suggest(key, held)}")
            if not any(map(Selection(self.flag, {key: values}).matches, runs)):
                raise BenchError(
                    f"`{self.flag}`: no run has {key}={values[0]}. {suggest(values[0], held[key])}"
                )
        raise BenchError(f"`{self.flag}`: no run has all of {self}. Leave one out.")


def _held_by(runs: Iterable[RunResult | UnstartedRun]) -> dict[str, set[str]]:
    """A swept choice such as `model=my_preset` selects too, beside the settings that it stands for."""
    held: dict[str, set[str]] = {}
    for run in runs:
        swept = run.swept if isinstance(run, RunResult) else {}
        for key, value in [*settings_of(run).items(), *swept.items(), *_names_of_prompt(run)]:
            held.setdefault(_SHORT_KEYS.get(key, key), set()).add(as_text(value))
    return held


def _names_of_prompt(run: RunResult | UnstartedRun) -> list[tuple[str, str]]:
    name = prompt_name(run)
    as_labelled = f"{name}~{run.hashes.get('prompt', '')[:8]}"
    return [("prompt", text) for text in (name, PurePath(name).stem, as_labelled)]


def _spellings(values: Iterable[str]) -> set[str]:
    """`Full-Rewrite` is `full_rewrite`, and `0.50` is `0.5`."""
    spellings = set()
    for value in values:
        try:
            spellings.add(as_text(int(value) if value.isdecimal() else float(value)))
        except ValueError:
            spellings.add(normal_name(as_text(value)))
    return spellings
