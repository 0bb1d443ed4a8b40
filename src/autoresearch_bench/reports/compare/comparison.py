"""From loaded runs and options to the one document that every kind of report is drawn from."""

from __future__ import annotations

import json
import math
from dataclasses import dataclass
from typing import Any, get_args

from autoresearch_bench.analysis.compare.across_problems import across_problems
from autoresearch_bench.analysis.compare.grouping import arrange
from autoresearch_bench.analysis.compare.settings import Pairs, Selection, read_pairs
from autoresearch_bench.analysis.compare.summary import INDEPENDENT, summarise
from autoresearch_bench.analysis.compare.truncation import Cut, Score, SetAside
from autoresearch_bench.analysis.compare.verdicts import Verdicts
from autoresearch_bench.analysis.study.interim import was_spared
from autoresearch_bench.analysis.study.verdicts import RuleCheck, RuleVerdicts, keep_whole_waves
from autoresearch_bench.config.validation import suggest, validate
from autoresearch_bench.core.errors import BenchError
from autoresearch_bench.core.utils import grouped, timestamp
from autoresearch_bench.reports.compare.latex import render_latex
from autoresearch_bench.reports.compare.spreadsheet import render_csv
from autoresearch_bench.reports.compare.text import render_text
from autoresearch_bench.stats.significance import LEVEL
from autoresearch_bench.store.discovery import Loaded
from autoresearch_bench.store.journal.ledger import UNITS
from autoresearch_bench.store.results.run_result import RunResult

REPORT_VERSION = 1
FIGURE_FORMATS = ("pdf", "svg", "png")


@dataclass(frozen=True)
class Comparison:
    document: dict[str, Any]
    """Strict JSON values, as docs/comparing.md lists them."""

    def __repr__(self) -> str:
        return render_text(self.document)

    def to_json(self) -> str:
        return json.dumps(self.document, indent=1, allow_nan=False) + "\n"

    def to_csv(self) -> str:
        return render_csv(self.document)

    def to_html(self) -> str:
        from autoresearch_bench.reports.compare.page import render_page  # It imports matplotlib.

        return render_page(self.document)

    def to_latex(self) -> str:
        return render_latex(self.document)

    def to_figure(self, file_format: str = "pdf") -> bytes:
        """The contents of a `pdf`, `svg` or `png` file."""
        from autoresearch_bench.reports.compare.charts import paper_figure

        if file_format not in FIGURE_FORMATS:
            raise BenchError(f"A figure can be pdf, svg or png, and not `{file_format}`.")
        if not self.document["problems"]:
            raise BenchError("No run could be compared, so there is no figure to draw.")
        return paper_figure(self.document, file_format)


def compare(
    loaded: Loaded,
    *,
    at: Pairs = None,
    baseline: Pairs = None,
    where: Pairs = None,
    score: Score | None = None,
) -> Comparison:
    """The options are the command's flags: `at="calls=200"` or `at={"calls": 200}`, and so on."""
    if score not in (None, *get_args(Score)):
        raise BenchError(f"`{score}` is not a kind of score. {suggest(str(score), get_args(Score))}")
    budget, reference = _budget(at), read_baseline(baseline or _recorded_baseline(loaded.runs), loaded.runs)
    wanted = Selection("--where", read_pairs("--where", where, "mode=edit"))
    if not loaded.runs and not loaded.unstarted:
        advice = "Name a folder that `run` wrote, such as `outputs`."
        raise BenchError("\n".join(loaded.faults) or f"No runs were found. {advice}")
    wanted.require_match([*loaded.runs, *loaded.unstarted])
    runs = list(filter(wanted.matches, loaded.runs))
    unstarted = list(filter(wanted.matches, loaded.unstarted))
    if baseline:
        reference.require_match([*runs, *unstarted])

    comparisons, aside = arrange(runs, budget, reference, score)
    rule_check = RuleCheck(loaded, comparisons, reference, wanted)
    aside += [
        SetAside(f"{run.sweep}/{run.path.name}", "not started", "Resume its sweep.")
        for run in unstarted
        if not was_spared(run, rule_check.studies)
    ]
    if rule_check.study:
        aside += keep_whole_waves(rule_check.study, comparisons)
    verdicts = RuleVerdicts(reference, rule_check.study) if rule_check.study else Verdicts(reference)
    problems = [summarise(comparison, verdicts) for comparison in comparisons]
    overall = across_problems(comparisons, verdicts)
    verdicts.conclude([*problems, *overall])
    document = {
        "report_version": REPORT_VERSION,
        "score": score or ("test" if any(each.measure == "test" for each in comparisons) else "best"),
        "baseline": str(reference),
        "where": str(wanted) or None,
        "level": LEVEL,
        "comparisons": len(verdicts),
        "study": rule_check.describe(),
        "runs_compared": sum(len(comparison.entries) for comparison in comparisons),
        "sweeps": _sweeps([entry.run for comparison in comparisons for entry in comparison.entries]),
        "problems": [table.figures for table in problems],
        "across_problems": [table.figures for table in overall],
        "set_aside": [vars(run) for run in sorted(aside, key=lambda run: (run.reason, run.detail, run.run))],
        "unreadable": loaded.faults,
    }
    return Comparison(_strict(document))


def _sweeps(runs: list[RunResult]) -> list[dict[str, Any]]:
    """Oldest first. Runs that were added to a sweep later may be of another commit."""
    by_sweep = grouped(runs, lambda run: (run.started_at, run.sweep))
    return [
        {
            "name": name,
            "started_at": timestamp(started_at),
            "git_commits": sorted({run.git_commit for run in members if run.git_commit}),
        }
        for (started_at, name), members in sorted(by_sweep.items())
    ]


def _budget(at: Pairs) -> Cut | None:
    limits = read_pairs("--at", at, "calls=200")
    for unit, values in limits.items():
        if unit not in UNITS:
            raise BenchError(f"`--at` does not know the unit `{unit}`. {suggest(unit, UNITS)}")
        if len(values) > 1:
            raise BenchError(f"`--at` sets `{unit}` twice. Keep one.")
    given = {unit: values[0] for unit, values in limits.items()}
    return validate(Cut, given, lambda _: "--at") if given else None


def _recorded_baseline(runs: list[RunResult]) -> str | None:
    """`study.baseline`, if all the runs that have one agree."""
    named: set[str] = {name for run in runs if (name := run.config.get("study", {}).get("baseline"))}
    return named.pop() if len(named) == 1 else None


def read_baseline(baseline: Pairs, runs: list[RunResult], flag: str = "--baseline") -> Selection:
    def with_key(name: str) -> str:
        """A bare name is a sampler's, or else that of a prompt's file."""
        keys = (key for key in ("sampler", "prompt") if any(map(Selection("", {key: [name]}).matches, runs)))
        return f"{next(keys, 'sampler')}={name}"

    pairs = baseline or f"sampler={INDEPENDENT}"
    if isinstance(pairs, (str, list, tuple)):
        texts = [pairs] if isinstance(pairs, str) else pairs
        pairs = [text if "=" in text else with_key(text) for text in texts]
    return Selection(flag, read_pairs(flag, pairs, "mode=full_rewrite"))


def _strict(value: Any) -> Any:
    """Null for the infinities that stand for no score, and zero without a sign."""
    if isinstance(value, dict):
        return {key: _strict(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [_strict(item) for item in value]
    if isinstance(value, float):
        return float(value) + 0.0 if math.isfinite(value) else None
    return value
