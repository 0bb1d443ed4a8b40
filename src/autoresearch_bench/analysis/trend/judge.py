"""Gives one series its verdict, or the reason why its newest sweep cannot have one."""

from collections import Counter
from collections.abc import Sequence

from autoresearch_bench.analysis.trend.points import RunScorePoint, exclusion_reason
from autoresearch_bench.analysis.trend.series import Series, sweep_of
from autoresearch_bench.stats import NO_SCORE, Status, as_fitness, change_point, compute_trend, monitor

ACCEPTED = "trend.accepted"
"""The tag on the runs of a point that `trend --accept` took as the new normal."""


def accepted_index(series: Series, points: Sequence[RunScorePoint]) -> int | None:
    """Returns the index of the newest point that was accepted, if any was."""
    started = {run.id: run.started_at for run in series.runs}
    if not (
        accepted := [run.started_at for run in series.runs if ACCEPTED in run.tags and not run.is_deleted]
    ):
        return None
    return max((at for at, point in enumerate(points) if started[point.run_id] <= accepted[-1]), default=0)


def judge_by_test(points: Sequence[RunScorePoint], maximize: bool, window: int) -> Status:
    """Returns the status after the last of the points."""
    scores = as_fitness([point.scores for point in points], maximize)
    fitness = [[*own, *[NO_SCORE] * point.unscored] for own, point in zip(scores, points, strict=True)]
    known_declines = {at for at, point in enumerate(points) if point.replays_worse}
    return [Status(), *monitor(fitness, window, known_declines)][-1]


def judge_by_threshold(points: Sequence[RunScorePoint], maximize: bool, threshold: float) -> Status:
    """Returns the status that the slope of all the points gives."""
    scores = [point.scores for point in points]
    direction = compute_trend(scores, maximize=maximize, threshold=threshold).direction
    onset = change_point(as_fitness(scores, maximize)) if direction == "worsening" else None
    return Status(direction, onset=onset)


def why_unscored(series: Series, sweep_id: str | None, metric: str, rank_unscored: bool) -> str | None:
    """Says why most runs of the named sweep, or else of the newest, are in no point. None if they are."""
    if series.is_replaced and sweep_id is None:
        return None
    live = [run for run in series.runs if not run.is_deleted]
    runs = [run for run in live if sweep_of(run) == (sweep_id or sweep_of(live[-1]))]
    reasons = Counter(filter(None, (exclusion_reason(run, metric, rank_unscored) for run in runs)))
    if reasons.total() <= len(runs) / 2:
        return None
    words = {"failed": "failed", "unfinished": "did not finish", "unscored": f"gave no {metric}"}
    causes = " and ".join(f"{count} of {len(runs)} runs {words[reason]}" for reason, count in reasons.items())
    error = next((run.tags["error"] for run in runs if run.tags.get("error")), "")
    detail = f" ({' '.join(error.split())[:200]})" if error else ""
    return f"in {runs[0].tags.get('sweep', 'the newest sweep')}, {causes}{detail}"
