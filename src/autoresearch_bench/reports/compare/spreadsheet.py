"""The report as CSV: a row for each group and baseline, then one for whatever was left out."""

from __future__ import annotations

import csv
import io
from collections.abc import Iterator
from typing import Any

from autoresearch_bench.analysis.compare.report import Node
from autoresearch_bench.core.terminal import one_line
from autoresearch_bench.reports.wording.notes import problem_notes
from autoresearch_bench.reports.wording.stopping import void_text

COLUMNS = (
    *("kind", "problem", "model", "label", "sampler", "mode", "maximize", "at_calls", "at_tokens", "at_usd"),
    *("seeds", "unscored", "mean", "mean_low", "mean_high", "median", "median_low", "median_high", "best"),
    *("gain", "valid_rate", "calls", "tokens", "usd", "iqm", "iqm_low", "iqm_high", "matching_samples"),
    *("baseline", "probability", "probability_low", "probability_high", "p_value", "p_adjusted"),
    *("verdict", "seeds_needed", "note", "at_evaluations", "at_cpu_s", "evaluations", "cpu_s"),
    *("rank", "margin", "margin_low", "margin_high", "score", "search_median", "test_median", "gap"),
    *("budget_share", "finished_early", "stop", "stop_seeds"),
)


def render_csv(document: Node) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(COLUMNS)
    writer.writerows([_inert(row.get(column)) for column in COLUMNS] for row in _rows(document))
    return text.getvalue()


def _rows(document: Node) -> Iterator[Node]:
    for problem in document["problems"]:
        place = {"problem": problem["title"], "model": problem["model"]}
        at = {f"at_{unit}": limit for unit, limit in problem["at"].items()}
        judged = {"maximize": problem["maximize"], "score": problem["score"]}
        yield from _group_rows(problem, {"kind": "group", **place, **at, **judged})
        yield from ({"kind": "note", **place, "note": note} for note in problem_notes(problem))
    for across in document["across_problems"]:
        place = {"problem": ", ".join(across["problems"]), "model": across["model"]}
        yield from _group_rows(across, {"kind": "across problems", **place})
    if document["study"] and document["study"]["voided_by"]:
        yield {"kind": "note", "note": void_text(document["study"])}
    for run in document["set_aside"]:
        yield {"kind": "set aside", "label": run["run"], "note": f"{run['reason']}: {run['detail']}"}
    yield from ({"kind": "unreadable", "note": fault} for fault in document["unreadable"])


def _group_rows(section: Node, shared: Node) -> Iterator[Node]:
    for group in section["groups"]:
        for versus in group["versus"] or [{}]:
            row = {**shared, **group, **versus, "probability_interval": versus.get("interval")}
            for name in ("mean", "median", "iqm", "probability", "margin"):
                row[f"{name}_low"], row[f"{name}_high"] = row.get(f"{name}_interval") or (None, None)
            if stop := versus.get("stop"):
                row["stop"], row["stop_seeds"] = stop["state"], stop["seeds"]
            if match := group.get("matching_samples"):
                row["matching_samples"] = match["samples"] or f">{match['drawn']}"
            yield row


def _inert(cell: Any) -> Any:
    """A spreadsheet runs text that begins like a formula, also after a separator of its own locale."""
    if not isinstance(cell, str):
        return cell
    parts = one_line(cell).split(";")
    return ";".join(f"'{part}" if part.lstrip(' "').startswith(tuple("=+-@")) else part for part in parts)
