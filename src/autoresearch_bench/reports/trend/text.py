"""What `trend` prints: its text, and the JSON whose keys docs/trends.md lists."""

import statistics
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from autoresearch_bench.analysis.trend import Gate, RunTrendReport, trend_notes
from autoresearch_bench.core import plain


def trend_text(reports: Sequence[RunTrendReport], gate: Gate, is_gating: bool) -> str:
    lines = []
    for report in reports:
        lines.append(report.summary())
        if report.regression_detected and not gate.fails(report):
            lines.append(f"    passes the gate, where one of {gate.tests} series needs p<={gate.level:.2g}")
    if is_gating and gate.failures:
        lines.append("If the new level is intended, run `trend --accept`.")
        lines.append(f"Gate failed: {len(gate.failures)} series regressed.")
    elif is_gating and gate.unjudged:
        lines.append(f"The gate cannot pass: {len(gate.unjudged)} series could not be judged.")
    elif all(report.run_count < 2 for report in reports):
        lines.append("Not enough data for a trend: it takes two sweeps of a series, with fresh seeds.")
    elif is_gating:
        lines.append("Gate passed.")
    return plain("\n".join(lines))


def trend_document(reports: Sequence[RunTrendReport], gate: Gate) -> dict[str, Any]:
    return {
        "trend": {
            "direction": gate.direction,
            "tests": gate.tests,
            "level": gate.level,
            "status": gate.status,
        },
        "series": [
            {**_series(report), "fails_gate": gate.fails(report), "can_fail_gate": gate.can_fail(report)}
            for report in reports
        ],
    }


def _series(report: RunTrendReport) -> dict[str, Any]:
    means = [point.total_score for point in report.points if point.scores]
    trials = sum(point.trials for point in report.points)
    start = report.onset
    return {
        "problem": report.task_id,
        "experiment": report.experiment,
        "key": report.key,
        "metric": report.metric,
        "maximize": report.maximize,
        "pass_rate": sum(point.valid_trials for point in report.points) / trials if trials else None,
        "score": {
            "current": means[-1] if means and report.points[-1].scores else None,
            "avg": statistics.mean(means) if means else None,
            "min": min(means, default=None),
            "max": max(means, default=None),
            "trend": {
                "slope": report.slope,
                "direction": report.direction,
                "significant": report.direction != "stable",
                "run_count": report.run_count,
                "p_value": report.p_value,
            },
        },
        "began_at": start and {"sweep": start.sweep, "timestamp": start.timestamp, "changes": start.changes},
        "unjudged": report.unjudged,
        "notes": trend_notes(report),
        "left_out": report.left_out,
        "points": [asdict(it) | ({} if it.scores else {"total_score": None}) for it in report.points],
    }
