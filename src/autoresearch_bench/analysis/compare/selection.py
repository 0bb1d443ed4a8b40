"""Parses the `KEY=VALUE` options, such as `--where` and `--baseline`, and matches runs against them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any

from autoresearch_bench.analysis.compare.settings import SHORT_KEYS, UNSET, as_text, prompt_name, settings_of
from autoresearch_bench.analysis.stored_settings import AnyRun
from autoresearch_bench.config import normal_name, suggest
from autoresearch_bench.core import BenchError
from autoresearch_bench.store import RunResult

KeyValues = str | Sequence[str] | Mapping[str, Any] | None
"""`"K=V"`, several of those, or a mapping from K to one value or a list of values."""

INDEPENDENT_SAMPLER = "random"


@dataclass(frozen=True)
class Selection:
    """A filter on runs. Every key must match, each by any of its values."""

    flag: str
    values: dict[str, list[str]]

    @classmethod
    def parse(cls, flag: str, given: KeyValues, example: str) -> Selection:
        values: dict[str, list[str]] = {}
        for written_key, value in _items(flag, given, example):
            key = written_key.lstrip("+")
            values.setdefault(SHORT_KEYS.get(key, key), []).append(value)
        return cls(flag, values)

    def __str__(self) -> str:
        return " ".join(f"{key}={','.join(values)}" for key, values in self.values.items())

    def matches(self, run: AnyRun) -> bool:
        if not self.values:
            return True
        actual = _selectable_values([run])

        def has(key: str, values: list[str]) -> bool:
            wanted = set(map(_normalised, [*values, *",".join(values).split(",")]))
            return not wanted.isdisjoint(map(_normalised, actual.get(key, [UNSET])))

        return all(has(key, values) for key, values in self.values.items())

    def require_match(self, runs: Sequence[AnyRun]) -> None:
        """Raises, with the nearest key or value, unless some run matches."""
        if any(map(self.matches, runs)):
            return
        actual, error = _selectable_values(runs), f"`{self.flag}`: no run has"
        for key, values in self.values.items():
            if key not in actual:
                raise BenchError(f"{error} a setting `{key}`. {suggest(key, actual)}")
            if not any(map(Selection(self.flag, {key: values}).matches, runs)):
                raise BenchError(f"{error} {key}={values[0]}. {suggest(values[0], actual[key])}")
        raise BenchError(f"{error} all of {self}. Leave one out.")


def parse_baseline(baseline: KeyValues, runs: Sequence[RunResult], flag: str = "--baseline") -> Selection:
    """Parses `--baseline`, in which a bare name is a sampler's, or else that of a prompt's file."""

    def with_key(name: str) -> str:
        keys = (key for key in ("sampler", "prompt") if any(map(Selection("", {key: [name]}).matches, runs)))
        return f"{next(keys, 'sampler')}={name}"

    given = baseline or f"sampler={INDEPENDENT_SAMPLER}"
    if not isinstance(given, Mapping):
        texts = [given] if isinstance(given, str) else given
        given = [text if "=" in text else with_key(text) for text in texts]
    return Selection.parse(flag, given, "mode=full_rewrite")


def _items(flag: str, given: KeyValues, example: str) -> Iterator[tuple[str, str]]:
    if isinstance(given, Mapping):
        for key, values in given.items():
            for value in values if isinstance(values, (list, tuple, range)) else [values]:
                yield key, value if isinstance(value, str) else as_text(value)
        return
    for text in [given] if isinstance(given, str) else given or ():
        key, sign, value = (part.strip() for part in text.partition("="))
        if not (key and sign and value):
            raise BenchError(f"`{flag} {text}` should be KEY=VALUE, as in `{flag} {example}`.")
        yield key, value


def _selectable_values(runs: Iterable[AnyRun]) -> dict[str, set[str]]:
    """Collects the runs' settings, their prompts' names, and swept choices such as `model=my_preset`."""
    values: dict[str, set[str]] = {}
    for run in runs:
        swept, prompt = run.swept if isinstance(run, RunResult) else {}, prompt_name(run)
        prompts = prompt, PurePath(prompt).stem, f"{prompt}~{run.hashes.get('prompt', '')[:8]}"
        for key, value in [*settings_of(run).items(), *swept.items(), *(("prompt", p) for p in prompts)]:
            values.setdefault(SHORT_KEYS.get(key, key), set()).add(as_text(value))
    return values


def _normalised(value: str) -> str:
    """Spells values alike, so that `Full-Rewrite` is `full_rewrite` and `0.50` is `0.5`."""
    try:
        return as_text(int(value) if value.isdecimal() else float(value))
    except ValueError:
        return str(normal_name(as_text(value)))
