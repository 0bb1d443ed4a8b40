"""Groups runs into series, and links each series to the one that it replaced."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from autoresearch_bench.core import grouped
from autoresearch_bench.store.migrations import migrate_tags, predates_accepting
from autoresearch_bench.tracking import SERIES_TAGS, TrackedRun, default_params, distinguishes_series

EVALUATOR = "hash.evaluator"
DATA = "hash.data"
"""The hash of granted data. It splits series wherever the evaluator's hash does."""
TEST = "test_parameters"
_SCORING = (EVALUATOR, DATA, TEST)

Key = tuple[tuple[str, str], ...]
Changes = dict[str, tuple[str | None, str | None]]


@dataclass(frozen=True)
class Series:
    """Runs that are comparable over time."""

    key: Key
    runs: list[TrackedRun]
    """Oldest first, with those that failed or were deleted."""
    earlier_evaluator: str | None = None
    """What the evaluator, its granted data or its test was before, if a change of it began this series."""
    is_replaced: bool = False
    """Another model or evaluator has taken its place, so no new point is due."""


def group_series(runs: Iterable[TrackedRun], by: Sequence[str], follow_model: bool = False) -> list[Series]:
    """Groups one experiment's runs by the keys in `by`, and by whatever varies within their sweep.

    With `follow_model`, a model that took the place of another is judged against that one's runs.
    """
    keyed: dict[Key, list[TrackedRun]] = defaultdict(list)
    ordered = sorted(runs, key=lambda run: (run.started_at, sweep_of(run), run.tags.get("seed", ""), run.id))
    by = [*by, DATA] if EVALUATOR in by else by
    tags = migrate_tags([(run.tags, run.params) for run in ordered])
    migrated = (replace(run, tags=next(tags)) for run in ordered)
    for sweep in grouped(migrated, sweep_of).values():
        for key, replicates in _split_sweep(sweep, by):
            keyed[key] += replicates
    may_differ = {*_SCORING, "model"} if follow_model else {*_SCORING}
    related = grouped(keyed, lambda key: tuple(pair for pair in key if pair[0] not in may_differ))
    return [
        series for keys in related.values() for series in _link([Series(key, keyed[key]) for key in keys])
    ]


def _link(related: Sequence[Series]) -> list[Series]:
    """Links series, oldest first, that differ only in their model or in how they are scored."""
    linked: list[Series] = []
    replaced = set()
    for series in related:
        if before := _predecessor(series, linked):
            replaced.add(before.key)
            if earlier := _scoring_change(before, series):
                series = replace(series, earlier_evaluator=None if _is_settled(series) else earlier)
            else:
                series = Series(series.key, before.runs + series.runs, before.earlier_evaluator)
        linked.append(series)
    return [Series(it.key, it.runs, is_replaced=True) if it.key in replaced else it for it in linked]


def _is_settled(series: Series) -> bool:
    """Tells whether a release that asked nobody to accept a new series has already judged this one."""
    judged = (run for run in series.runs if run.status == "FINISHED" and predates_accepting(run.tags))
    return len(set(map(sweep_of, judged))) > 1


def _predecessor(series: Series, others: Iterable[Series]) -> Series | None:
    """Returns the series that ended last before this one began. Of several, it takes the most alike."""
    began = series.runs[0].started_at

    def recency(other: Series) -> tuple[int, int]:
        ended = max(run.started_at for run in other.runs if not run.is_deleted)
        return ended, len({*other.key} & {*series.key})

    with_history = (it for it in others if any(r.status == "FINISHED" and not r.is_deleted for r in it.runs))
    return max((other for other in with_history if recency(other)[0] < began), key=recency, default=None)


def _scoring_change(before: Series, after: Series) -> str | None:
    """Returns the earlier value of the evaluator's hash, its data's or the test, if one has changed."""
    old, new = dict(before.key), dict(after.key)
    changed = (name for name in _SCORING if old.get(name) != new.get(name))
    return next((old.get(name, "none") for name in changed), None)


def _split_sweep(sweep: Sequence[TrackedRun], by: Sequence[str]) -> Iterator[tuple[Key, list[TrackedRun]]]:
    """Splits a sweep into replicates: by `by`, then by the tags that still vary, then by the settings.

    Tags come before settings, or two samplers would differ in each of their settings as well.
    """
    for by_key, same_by in _split(sweep, by):
        for tags_key, same_tags in _split(same_by, _varying(same_by, SERIES_TAGS)):
            settings = sorted(filter(distinguishes_series, {n for run in same_tags for n in run.params}))
            for settings_key, replicates in _split(same_tags, _varying(same_tags, settings)):
                yield by_key + tags_key + settings_key, replicates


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


def changes_between(before: TrackedRun, after: TrackedRun) -> Changes:
    """Returns the settings, hashes and commit that differ between two runs."""
    settings = filter(distinguishes_series, before.params.keys() | after.params.keys())
    hashes = (name for name in before.tags | after.tags if name.startswith(("hash.", "revision.")))
    names = dict.fromkeys([*SERIES_TAGS, *sorted(settings), *sorted(hashes), "git_commit"])
    changed = (name for name in names if _value_or_default(before, name) != _value_or_default(after, name))
    return {name: (_value_of(before, name), _value_of(after, name)) for name in changed}
