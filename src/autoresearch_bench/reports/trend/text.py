"""The text that `trend` prints."""

from __future__ import annotations

from collections.abc import Sequence

from autoresearch_bench.analysis.trend.gate import Gate
from autoresearch_bench.analysis.trend.report import RunTrendReport
from autoresearch_bench.core.terminal import plain


def trend_text(reports: Sequence[RunTrendReport], gate: Gate, is_gating: bool) -> str:
    lines = []
    for report in reports:
        lines.append(report.summary())
        if report.run_count > 1 and (is_gating or report.regression_detected):
            if not gate.can_fail(report):
                lines.append("    too few scores to be able to fail the gate: add seeds or narrow the series")
            elif report.regression_detected and not gate.fails(report):
                lines.append(
                    f"    passes the gate, where one of {gate.tests} series needs p<={gate.level:.2g}"
                )
    if all(report.run_count < 2 for report in reports):
        lines.append("Not enough data for a trend: it takes two sweeps of a series, with fresh seeds.")
    elif is_gating:
        failures = sum(map(gate.fails, reports))
        lines.append(f"Gate failed: {failures} series regressed." if failures else "Gate passed.")
    return plain("\n".join(lines))
