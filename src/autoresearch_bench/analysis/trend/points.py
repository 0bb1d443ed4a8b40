"""Turns a series' runs into points, one for each sweep."""

import json
import math
import statistics
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from autoresearch_bench.analysis.score_kind import Rechecked, default_score_kind, score_repeats
from autoresearch_bench.analysis.trend.series import TEST, Changes, Series, changes_between, sweep_of
from autoresearch_bench.core import grouped, timestamp
from autoresearch_bench.tracking import RECHECK_SCORE, TEST_SCORE, TrackedRun

_BEST_SCORE = "best_score"


@dataclass(frozen=True)
class RunScorePoint:
    """One sweep's runs of one series."""

    run_id: str
    """MLflow's id of the first of them."""
    task_id: str
    timestamp: str
    """When the sweep began, as `2025-01-01T00:00:00Z`."""
    total_score: float
    """The mean of `scores`, or NaN if there are none."""
    status: str
    sweep: str = ""
    run_ids: tuple[str, ...] = ()
    scores: tuple[float, ...] = ()
    trials: int = 0
    valid_trials: int = 0
    changes: Changes = field(default_factory=dict, hash=False)
    """The settings, hashes and commit that differ from the sweep before, as (before, after)."""
    unscored: int = 0
    """How many of its runs finished without a score. They rank last."""
    replays_worse: bool = False
    """Most of its runs repeat earlier ones, whose scores were repeatable, and now score worse."""


def default_metric(series: Series) -> str:
    """Returns the metric of the score that `compare` judges the series' runs by."""
    runs = [run for run in series.runs if run.status == "FINISHED" and not run.is_deleted]
    winners = [winner for winner in map(_rechecked, runs) if winner[0] is not None]
    if winners and not winners[-1][1]:
        winners = []  # The series no longer rechecks its winners.
    return f"{default_score_kind(TEST in dict(series.key), winners)}_score"


def points_of(
    series: Series, metric: str, maximize: bool, rank_unscored: bool = True
) -> tuple[list[RunScorePoint], Counter[str]]:
    """Returns one point for each sweep, and the number of excluded runs by reason."""
    reasons = [exclusion_reason(run, metric, rank_unscored) for run in series.runs]
    usable = [run for run, reason in zip(series.runs, reasons, strict=True) if reason is None]
    counted, worse = _deduplicate(usable, metric), _worse_replays(usable, metric, maximize)
    points = []
    before: TrackedRun | None = None
    for runs in grouped(usable, sweep_of).values():
        if fresh := [run for run in runs if run.id in counted]:
            replays_worse = sum(run.id in worse for run in runs) > len(runs) / 2
            changes = changes_between(before, fresh[0]) if before else {}
            points.append(_point(fresh, metric, changes, replays_worse))
        before = runs[0]
    return points, Counter(filter(None, reasons)) + Counter(repeated=len(usable) - len(counted))


def exclusion_reason(run: TrackedRun, metric: str, rank_unscored: bool) -> str | None:
    if run.is_deleted:
        return "deleted"
    if run.status != "FINISHED":
        return "failed" if run.status == "FAILED" else "unfinished"
    has_place = _score(run, metric) is not None or (rank_unscored and _was_measured(run, metric))
    return None if has_place else "unscored"


def _was_measured(run: TrackedRun, metric: str) -> bool:
    """Says whether a run that lacks the metric failed to get it, and was not merely never given it."""
    if metric == RECHECK_SCORE:
        return "recheck_scores" in run.tags or _score(run, _BEST_SCORE) is None
    return metric in (_BEST_SCORE, TEST_SCORE)


def _score(run: TrackedRun, metric: str) -> float | None:
    # MLflow cannot delete a metric, so one that no longer holds is NaN.
    return score if math.isfinite(score := run.metrics.get(metric, math.nan)) else None


def _rechecked(run: TrackedRun) -> Rechecked:
    try:
        return _score(run, _BEST_SCORE), json.loads(run.tags.get("recheck_scores", "[]"))
    except ValueError:  # A tag of hundreds of rechecks is cut short.
        return _score(run, _BEST_SCORE), [_score(run, RECHECK_SCORE)]


def _deduplicate(runs: Iterable[TrackedRun], metric: str) -> set[str]:
    """Returns the ids of the runs that count, which leaves out repeats with the same replies and score.

    The first copy counts, unless another run of its seed came in between. So a change that is reverted ends
    its regression, although the runs after it repeat old ones.
    """
    latest_of_seed: dict[str | None, object] = {}
    counted: dict[object, str] = {}
    for run in runs:
        outcome, seed = (run.tags.get("fingerprint", run.id), _score(run, metric)), run.tags.get("seed")
        if latest_of_seed.get(seed) != outcome:
            latest_of_seed[seed], counted[outcome] = outcome, run.id
    return set(counted.values())


def _worse_replays(runs: Iterable[TrackedRun], metric: str, maximize: bool) -> set[str]:
    """Returns the ids of the runs that score worse than an earlier copy whose rechecks showed no noise."""
    if metric not in (_BEST_SCORE, RECHECK_SCORE, TEST_SCORE):
        return set()
    previous: dict[str, float] = {}
    worse, is_repeatable = set(), True
    for run in runs:
        fingerprint, score = run.tags.get("fingerprint", run.id), _score(run, metric)
        before = previous.get(fingerprint) if is_repeatable else None
        if before is not None and (score is None or _is_worse(score, before, maximize)):
            worse.add(run.id)
        best, rechecks = _rechecked(run)
        is_repeatable &= score_repeats(best, rechecks)
        if rechecks and score is not None:
            previous[fingerprint] = score
    return worse


def _is_worse(score: float, before: float, maximize: bool) -> bool:
    return (score < before) == maximize and not math.isclose(score, before)


def _point(runs: Sequence[TrackedRun], metric: str, changes: Changes, replays_worse: bool) -> RunScorePoint:
    first, scores = runs[0], tuple(score for run in runs if (score := _score(run, metric)) is not None)
    trials = [(_trials(run), run.metrics.get("valid_rate", 0)) for run in runs]
    return RunScorePoint(
        run_id=first.id,
        task_id=first.tags["problem"],
        timestamp=timestamp(first.started_at / 1000),
        total_score=statistics.mean(scores) if scores else math.nan,
        status="finished",
        sweep=first.tags.get("sweep", ""),
        run_ids=tuple(run.id for run in runs),
        scores=scores,
        trials=sum(count for count, _ in trials),
        valid_trials=round(sum(rate * count for count, rate in trials)),
        changes=changes,
        unscored=len(runs) - len(scores),
        replays_worse=replays_worse,
    )


def _trials(run: TrackedRun) -> int:
    count = run.tags.get("trials", "")
    return int(count) if count.isdecimal() else 0
