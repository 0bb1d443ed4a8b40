"""Groups runs into series, and a series' runs into points."""

import math
import statistics
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from autoresearch_bench.core import grouped, timestamp
from autoresearch_bench.store.migrations import migrate_tags
from autoresearch_bench.tracking import SERIES_TAGS, TrackedRun, default_params, distinguishes_series

EVALUATOR = "hash.evaluator"
DATA = "hash.data"
"""The hash of granted data. It splits series wherever the evaluator's hash does."""

Key = tuple[tuple[str, str], ...]
Changes = dict[str, tuple[str | None, str | None]]


@dataclass(frozen=True)
class RunScorePoint:
    """One sweep's runs of one series."""

    run_id: str
    """MLflow's id of the first of them."""
    task_id: str
    timestamp: str
    """When the sweep began, as `2025-01-01T00:00:00Z`."""
    total_score: float
    """The mean of `scores`."""
    status: str
    sweep: str = ""
    run_ids: tuple[str, ...] = ()
    scores: tuple[float, ...] = ()
    trials: int = 0
    valid_trials: int = 0
    changes: Changes = field(default_factory=dict, hash=False)
    """The settings, hashes and commit that differ from the sweep before, as (before, after)."""


@dataclass(frozen=True)
class Series:
    """Runs that are comparable over time."""

    key: Key
    runs: list[TrackedRun]
    """Oldest first, with those that failed or were deleted."""
    earlier_evaluator: str | None = None
    """The earlier hash of the evaluator or of its granted data, if a change of it began this series."""

    def points(self, metric: str) -> tuple[list[RunScorePoint], Counter[str]]:
        """Returns one point for each sweep, and the number of excluded runs by reason."""
        reasons = [_exclusion_reason(run, metric) for run in self.runs]
        scored = [run for run, reason in zip(self.runs, reasons, strict=True) if reason is None]
        counted = _deduplicate(scored)
        points, before = [], None
        for runs in grouped(scored, sweep_of).values():
            if fresh := [run for run in runs if run.id in counted]:
                points.append(_point(fresh, metric, _changes(before, fresh[0]) if before else {}))
            before = runs[0]
        return points, Counter(filter(None, reasons)) + Counter(repeated=len(scored) - len(counted))

    def newest_lacks(self, metric: str) -> bool:
        """Says whether the newest sweep ended without the metric, which no trend can show."""
        newest = [run for run in self.runs if sweep_of(run) == sweep_of(self.runs[-1])]
        reasons = {_exclusion_reason(run, metric) for run in newest}
        return None not in reasons and bool(reasons & {"failed", "unscored"})


def group_series(runs: Iterable[TrackedRun], by: Sequence[str]) -> list[Series]:
    """Groups one experiment's runs by the keys in `by`, and by whatever varies within their sweep."""
    keyed: dict[Key, list[TrackedRun]] = defaultdict(list)
    ordered = sorted(runs, key=lambda run: (run.started_at, sweep_of(run), run.tags.get("seed", ""), run.id))
    by = [*by, DATA] if EVALUATOR in by else by
    tags = migrate_tags([(run.tags, run.params) for run in ordered])
    migrated = (replace(run, tags=next(tags)) for run in ordered)
    for sweep in grouped(migrated, sweep_of).values():
        for key, replicates in _split_sweep(sweep, by):
            keyed[key] += replicates
    related = grouped(keyed, _without_evaluator)
    series = []
    for key, its_runs in keyed.items():
        with_any_evaluator = (run for other in related[_without_evaluator(key)] for run in keyed[other])
        series.append(Series(key, its_runs, _previous_evaluator(its_runs[0], with_any_evaluator)))
    return series


def _split_sweep(sweep: Sequence[TrackedRun], by: Sequence[str]) -> Iterator[tuple[Key, list[TrackedRun]]]:
    """Splits a sweep into replicates: by `by`, then by the tags that still vary, then by the settings.

    Tags come before settings, or two samplers would differ in each of their settings as well.
    """
    for by_key, same_by in _split(sweep, by):
        for tags_key, same_tags in _split(same_by, _varying(same_by, SERIES_TAGS)):
            settings = sorted(filter(distinguishes_series, {n for run in same_tags for n in run.params}))
            for settings_key, replicates in _split(same_tags, _varying(same_tags, settings)):
                yield by_key + tags_key + settings_key, replicates


def _without_evaluator(key: Key) -> Key:
    return tuple((name, value) for name, value in key if name not in (EVALUATOR, DATA))


def _previous_evaluator(first: TrackedRun, related: Iterable[TrackedRun]) -> str | None:
    """Returns the hash of the evaluator or data that the previous sweep had, if it has changed."""
    others = (run for run in related if sweep_of(run) != sweep_of(first) and not run.is_deleted)
    if not (earlier := [run for run in others if run.started_at < first.started_at]):
        return None
    before = max(earlier, key=lambda run: run.started_at).tags
    changed = (name for name in (EVALUATOR, DATA) if before.get(name) != first.tags.get(name))
    return next((before.get(name, "none") for name in changed), None)


def sweep_of(run: TrackedRun) -> str:
    return run.tags.get("sweep_id") or run.tags.get("sweep") or run.id


def _value_of(run: TrackedRun, name: str) -> str | None:
    return run.tags.get(name, run.params.get(name))


def _value_or_default(run: TrackedRun, name: str) -> str:
    """Returns a tag or setting, or the setting's default for a run that does not record it."""
    value = _value_of(run, name)
    return default_params().get(name, "null") if value is None else value


def _varying(runs: Sequence[TrackedRun], names: Iterable[str]) -> list[str]:
    # A run whose first write was cut short has its tags and no params yet.
    whole = [run for run in runs if run.params] or runs
    return [name for name in names if len({_value_or_default(run, name) for run in whole}) > 1]


def _split(runs: Iterable[TrackedRun], names: Sequence[str]) -> Iterator[tuple[Key, list[TrackedRun]]]:
    def key(run: TrackedRun) -> Key:
        return tuple((name, value) for name in names if (value := _value_of(run, name)) is not None)

    yield from grouped(runs, key).items()


def _exclusion_reason(run: TrackedRun, metric: str) -> str | None:
    if run.is_deleted:
        return "deleted"
    if run.status != "FINISHED":
        return "failed" if run.status == "FAILED" else "unfinished"
    # MLflow cannot delete a metric, so one that no longer holds is NaN.
    return None if math.isfinite(run.metrics.get(metric, math.nan)) else "unscored"


def _deduplicate(runs: Iterable[TrackedRun]) -> set[str]:
    """Returns the ids of the runs that count, which leaves out exact repeats.

    The first copy counts, unless another run of its seed came in between. So a change that is reverted ends
    its regression, although the runs after it repeat old ones.
    """
    latest_of_seed: dict[str | None, str] = {}
    counted: dict[str, str] = {}
    for run in runs:
        fingerprint, seed = run.tags.get("fingerprint", run.id), run.tags.get("seed")
        if latest_of_seed.get(seed) != fingerprint:
            latest_of_seed[seed], counted[fingerprint] = fingerprint, run.id
    return set(counted.values())


def _point(runs: Sequence[TrackedRun], metric: str, changes: Changes) -> RunScorePoint:
    first, scores = runs[0], tuple(run.metrics[metric] for run in runs)
    trials = [(_trials(run), run.metrics.get("valid_rate", 0)) for run in runs]
    return RunScorePoint(
        run_id=first.id,
        task_id=first.tags["problem"],
        timestamp=timestamp(first.started_at / 1000),
        total_score=statistics.mean(scores),
        status="finished",
        sweep=first.tags.get("sweep", ""),
        run_ids=tuple(run.id for run in runs),
        scores=scores,
        trials=sum(count for count, _ in trials),
        valid_trials=round(sum(rate * count for count, rate in trials)),
        changes=changes,
    )


def _trials(run: TrackedRun) -> int:
    count = run.tags.get("trials", "")
    return int(count) if count.isdecimal() else 0


def _changes(before: TrackedRun, after: TrackedRun) -> Changes:
    """Returns the settings, hashes and commit that differ between two runs."""
    settings = filter(distinguishes_series, before.params.keys() | after.params.keys())
    hashes = (name for name in before.tags | after.tags if name.startswith(("hash.", "revision.")))
    names = dict.fromkeys([*SERIES_TAGS, *sorted(settings), *sorted(hashes), "git_commit"])
    changed = (name for name in names if _value_or_default(before, name) != _value_or_default(after, name))
    return {name: (_value_of(before, name), _value_of(after, name)) for name in changed}
