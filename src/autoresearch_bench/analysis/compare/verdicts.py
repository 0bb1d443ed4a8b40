"""Turns the tests of a report's family into each table's verdicts, intervals and answer."""

import itertools
from collections.abc import Sequence

import numpy as np

from autoresearch_bench.analysis.compare import resources
from autoresearch_bench.analysis.compare.across_problems import PROBLEMS_WEIGHT
from autoresearch_bench.analysis.compare.family import Family, PairTest
from autoresearch_bench.analysis.compare.ranking import Pair, Ranking
from autoresearch_bench.analysis.compare.report import (
    Answer,
    Lead,
    Row,
    Table,
    Tally,
    Verdict,
    Versus,
    finite,
)
from autoresearch_bench.analysis.compare.selection import Selection
from autoresearch_bench.analysis.compare.settings import differences
from autoresearch_bench.stats import Interval, rounded, significance


def judge(rankings: Sequence[Ranking], family: Family, baseline: Selection) -> list[Table[Row]]:
    """Gives each ranking its verdicts and its answer."""
    tables = []
    for ranking in rankings:
        pairs, ranked = ranking.baseline_pairs(), ranking.ranked()
        versus = {pair: _versus(family.tests[pair], ranking, baseline) for pair in pairs}
        rows = [
            Row(
                label=row.label,
                sampler=row.groups[0].example.sampler_type,
                is_baseline=row.is_baseline,
                rank=ranked.index(row) + 1,
                versus=[versus[pair] for pair in pairs if pair.row is row],
                finished_early=resources.early_ends(row.runs).total(),
                early_ends=dict(resources.early_ends(row.runs)),
                starved=resources.starved(row.runs),
                scored_per_call=resources.per_call(row.runs, lambda ledger: ledger.outcomes["scored"]),
                cut_off_rate=resources.per_call(row.runs, lambda ledger: ledger.cut_off),
                refused_rate=resources.per_call(row.runs, lambda ledger: ledger.refused),
            )
            for row in ranking.rows
        ]
        leader, *rest = ranked
        leads = [_lead(Pair(leader, other), ranking, family) for other in rest]
        is_best = bool(leads) and all(lead.established for lead in leads)
        tables.append(Table(rows, Answer(leader.label, is_best, leads)))
    return tables


def _versus(test: PairTest, ranking: Ranking, baseline: Selection) -> Versus:
    pair, look = test.pair, test.look
    runs, baseline_runs = pair.row.runs, pair.other.runs
    improvement = significance.improvement_interval(pair.strata, test.level)
    return Versus(
        p_value=look.test.p_value,
        p_adjusted=test.p_adjusted,
        verdict=test.verdict,
        seeds_needed=test.seeds_needed,
        stop=look.stop,
        look=look.number,
        level=test.level,
        tally=tally(test),
        baseline=pair.other.label,
        margin=_margin(pair),
        margin_interval=margin_interval(test, ranking),
        probability=pair.probability,
        probability_interval=_agreeing(improvement, test.verdict, even=0.5),
        also_differs=_confounders(pair, baseline),
        unequal_resources=resources.unequal_resources(pair.groups),
        finished_early=resources.early_ends(runs).total(),
        from_checkpoint=resources.from_checkpoint(runs),
        baseline_finished_early=resources.early_ends(baseline_runs).total(),
        baseline_from_checkpoint=resources.from_checkpoint(baseline_runs),
        starved=resources.starved([*runs, *baseline_runs]),
    )


def _lead(pair: Pair, ranking: Ranking, family: Family) -> Lead:
    """Describes the leader, which is `pair.row`, against another row."""
    test = family.get(pair)
    interval, established = margin_interval(test, ranking), test.verdict == "better"
    return Lead(pair.other.label, _margin(pair), interval, established, test.seeds_needed, tally(test))


def _margin(pair: Pair) -> float | None:
    return finite(rounded(pair.row.score) - rounded(pair.other.score))


def margin_interval(test: PairTest, ranking: Ranking) -> Interval | None:
    """Returns the sizes of lead that the test does not reject, widened to hold the margin."""
    margin, tested = _margin(test.pair), test.look.tested
    if margin is None or tested is None:
        return None
    strata = list(zip(*(ranking.scores(row.groups) for row in tested), strict=True))
    if (interval := significance.shift_interval(strata, test.level)) is None:
        return None
    # The interval comes from ranks, so on rare data it misses the margin.
    return _agreeing((min(interval[0], margin), max(interval[1], margin)), test.verdict, even=0.0)


def _agreeing(interval: Interval, verdict: Verdict, even: float) -> Interval:
    """Moves an end to the value of an even match, where ties would have it contradict the verdict."""
    low, high = interval
    if verdict == "not distinguishable":
        return min(low, even), max(high, even)
    bound = max if verdict == "better" else min
    return bound(low, even), bound(high, even)


def tally(test: PairTest) -> Tally | None:
    """Counts the problems won and lost, and tests whether the verdict reaches beyond them."""
    strata = test.pair.strata
    if len(strata) == 1:
        return None
    leads = np.array([significance.probability_of_improvement([stratum]) - 0.5 for stratum in strata])
    # The suite's own problems have no part in this claim, so it takes their weight too.
    level = test.look.level * min(1, test.share * (1 + PROBLEMS_WEIGHT))
    agrees = test.verdict == ("better" if leads.sum() > 0 else "worse")
    needed = next(count for count in itertools.count(1) if 2 / 2**count <= level)
    return Tally(
        wins=int(np.sum(leads > 0)),
        losses=int(np.sum(leads < 0)),
        ties=int(np.sum(leads == 0)),
        general=agrees and significance.sign_flip_p_value(leads) <= level,
        problems_needed=needed if len(leads) < needed else None,
    )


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
