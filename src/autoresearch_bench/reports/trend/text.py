"""What `trend` prints: its text, and the JSON whose keys docs/trends.md lists."""

import statistics
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from autoresearch_bench.analysis.trend import Gate, RunTrendReport, onset_of, trend_notes
from autoresearch_bench.core import plain


def trend_text(reports: Sequence[RunTrendReport], gate: Gate, is_gating: bool) -> str:
    lines = []
    for report in reports:
        lines.append(report.summary())
        if report.run_count > 1 and (is_gating or report.regression_detected):
            if not gate.can_fail(report):
                lines.append("    too few scores to be able to fail the gate: add seeds or narrow the series")
            elif report.regression_detected and not gate.fails(report):
                needs = f"one of {gate.tests} series needs p<={gate.level:.2g}"
                lines.append(f"    passes the gate, where {needs}")
    if all(report.run_count < 2 for report in reports):
        lines.append("Not enough data for a trend: it takes two sweeps of a series, with fresh seeds.")
    elif is_gating:
        failures = sum(map(gate.fails, reports))
        lines.append(f"Gate failed: {failures} series regressed." if failures else "Gate passed.")
    return plain("\n".join(lines))


def trend_document(reports: Sequence[RunTrendReport], gate: Gate) -> dict[str, Any]:
    return {
        "trend": {"direction": gate.direction, "tests": gate.tests, "level": gate.level},
        "series": [
            {**_series(report), "fails_gate": gate.fails(report), "can_fail_gate": gate.can_fail(report)}
            for report in reports
        ],
    }


def _series(report: RunTrendReport) -> dict[str, Any]:
    means = [point.total_score for point in report.points]
    trials = sum(point.trials for point in report.points)
    start = onset_of(report)
    return {
        "problem": report.task_id,
        "experiment": report.experiment,
        "key": report.key,
        "metric": report.metric,
        "maximize": report.maximize,
        "pass_rate": sum(point.valid_trials for point in report.points) / trials if trials else None,
        "score": {
            "current": means[-1] if means else None,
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
        "notes": trend_notes(report),
        "left_out": report.left_out,
        "points": [asdict(point) for point in report.points],
    }
