"""Judges all the tables of a report together, so that the report as a whole keeps its error rate."""

import math
from collections.abc import Sequence

from autoresearch_bench.analysis.compare import resources
from autoresearch_bench.analysis.compare.ranking import Pair, Ranking
from autoresearch_bench.analysis.compare.report import (
    Answer,
    Lead,
    RankTest,
    Row,
    Table,
    Verdict,
    Versus,
    finite,
)
from autoresearch_bench.analysis.compare.selection import Selection
from autoresearch_bench.analysis.compare.settings import differences
from autoresearch_bench.stats import LEVEL, Interval, rounded, significance


class Design:
    """A study's tests and intervals. These are for a number of seeds that was fixed beforehand."""

    def test_baselines(self, pairs: Sequence[Pair]) -> list[RankTest]:
        """Tests each challenger against its baseline, corrected for all of `pairs`."""
        return self.test_all_pairs(pairs)

    def test_all_pairs(self, pairs: Sequence[Pair]) -> list[RankTest]:
        """Tests any two rows once, with Holm's correction for all of `pairs`."""
        strata = [pair.strata for pair in pairs]
        p_values = list(map(significance.p_value, strata))
        corrected = significance.correct(p_values, strata)
        return [
            RankTest(p, adjusted, verdict_of(pair, adjusted), seeds_needed)
            for pair, p, (adjusted, seeds_needed) in zip(pairs, p_values, corrected, strict=True)
        ]

    def lead_interval(self, ranking: Ranking, pair: Pair, level: float) -> Interval | None:
        """Returns the confidence interval of the first row's lead."""
        return ranking.lead_interval(pair, level)


def verdict_of(pair: Pair, p_adjusted: float) -> Verdict:
    if p_adjusted > LEVEL:
        return "not distinguishable"
    return "better" if pair.probability > 0.5 else "worse"


def judge(rankings: Sequence[Ranking], design: Design, baseline: Selection) -> list[Table[Row]]:
    """Gives each ranking its verdicts and its answer.

    The leader is picked after looking, so any pair of rows could have been the one that is reported. Its
    leads are therefore corrected for every pair in the report. A pair that has a verdict keeps it.
    """
    baseline_pairs = [pair for ranking in rankings for pair in ranking.baseline_pairs()]
    all_pairs = [pair for ranking in rankings for pair in ranking.all_pairs()]
    baseline_tests = dict(zip(baseline_pairs, design.test_baselines(baseline_pairs), strict=True))
    pair_tests = dict(zip(all_pairs, design.test_all_pairs(all_pairs), strict=True))
    tables = []
    for ranking in rankings:
        pairs, ranked = ranking.baseline_pairs(), ranking.ranked()
        # The intervals share the level equally, so that all of a table's hold together.
        intervals = {pair: design.lead_interval(ranking, pair, LEVEL / len(pairs)) for pair in pairs}
        versus = {pair: _versus(pair, baseline_tests[pair], intervals[pair], baseline) for pair in pairs}
        rows = [
            Row(
                label=row.label,
                sampler=row.groups[0].example.sampler_type,
                is_baseline=row.is_baseline,
                rank=ranked.index(row) + 1,
                versus=[versus[pair] for pair in pairs if pair.row is row],
                finished_early=resources.early_ends(row.runs).total(),
                starved=resources.starved(row.runs),
            )
            for row in ranking.rows
        ]
        leader, *rest = ranked
        leads = [_lead(Pair(leader, other), ranking, design, versus, pair_tests) for other in rest]
        is_best = bool(leads) and all(lead.established for lead in leads)
        tables.append(Table(rows, Answer(leader.label, is_best, leads)))
    return tables


def _versus(pair: Pair, test: RankTest, interval: Interval | None, baseline: Selection) -> Versus:
    runs, baseline_runs = pair.row.runs, pair.other.runs
    margin, interval = _margin(pair, interval)
    return Versus(
        **vars(test),
        baseline=pair.other.label,
        margin=margin,
        margin_interval=interval,
        probability=pair.probability,
        probability_interval=significance.improvement_interval(pair.strata),
        also_differs=_confounders(pair, baseline),
        unequal_resources=resources.unequal_resources(pair.groups),
        finished_early=resources.early_ends(runs).total(),
        from_checkpoint=resources.from_checkpoint(runs),
        baseline_finished_early=resources.early_ends(baseline_runs).total(),
        baseline_from_checkpoint=resources.from_checkpoint(baseline_runs),
        starved=resources.starved([*runs, *baseline_runs]),
    )


def _margin(pair: Pair, interval: Interval | None) -> tuple[float | None, Interval | None]:
    """Returns the first row's lead, and the interval widened to hold it."""
    margin = finite(rounded(pair.row.score) - rounded(pair.other.score))
    if margin is None or interval is None or not all(map(math.isfinite, interval)):
        return margin, None
    # The interval comes from ranks or resampling, so on rare data it misses the margin.
    return margin, (min(interval[0], margin), max(interval[1], margin))


def _lead(
    pair: Pair, ranking: Ranking, design: Design, versus: dict[Pair, Versus], tests: dict[Pair, RankTest]
) -> Lead:
    """Describes the leader, which is `pair.row`, against another row."""
    over, reverse = pair.other.label, Pair(pair.other, pair.row)
    if own := versus.get(pair):
        return Lead(over, own.margin, own.margin_interval, own.verdict == "better", own.seeds_needed)
    if theirs := versus.get(reverse):
        ends = theirs.margin_interval
        margin, interval = _margin(pair, ends and (0.0 - ends[1], 0.0 - ends[0]))  # Never minus zero.
        return Lead(over, margin, interval, theirs.verdict == "worse", theirs.seeds_needed)
    if test := tests.get(pair) or tests.get(reverse):
        level = LEVEL / len(ranking.all_pairs())
        margin, interval = _margin(pair, design.lead_interval(ranking, pair, level))
        return Lead(over, margin, interval, verdict_of(pair, test.p_adjusted) == "better", test.seeds_needed)
    return Lead(over, finite(pair.row.score - pair.other.score))


def _confounders(pair: Pair, baseline: Selection) -> list[str]:
    """Lists the settings and revisions in which the rows differ, besides those that `baseline` names."""

    def is_intended(key: str) -> bool:
        if key == "hash.prompt" and baseline.values.keys() & {"prompt", "prompt.template_file"}:
            return True
        # A choice such as `prompt=terse` is no setting itself, and stands for those under it.
        choices = baseline.values.keys() - pair.row.groups[0].settings.keys()
        return key in baseline.values or any(key.startswith(f"{choice}.") for choice in choices)

    groups = pair.groups
    keys = {key for a, b in groups for key in differences(a.settings, b.settings)}
    rules = {rule for a, b in groups for rule, own in a.revisions.items() if own != b.revisions.get(rule)}
    return sorted(key for key in keys if not is_intended(key)) + sorted(f"revision.{rule}" for rule in rules)
