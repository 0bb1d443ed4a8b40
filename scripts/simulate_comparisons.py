"""Measures how often `compare` makes a false claim, finds a true lead, and holds the truth in an interval."""

import numpy as np

from autoresearch_bench.analysis.compare.selection import Selection
from autoresearch_bench.analysis.compare.verdicts import margin_interval, tally
from autoresearch_bench.analysis.threats.find import find_threats
from autoresearch_bench.stats import estimates
from scripts.simulated_studies import (
    SHAPES,
    analyse,
    claims_anything,
    finds_the_lead,
    first_test,
    print_tables,
    rate,
    runs_of,
    stop_early,
    with_a_lead,
)

SEEDS_BY_LOOK = (5, 10, 15, 20, 25, 30)


def launched_in(seeds_by_look):
    return lambda problem, seed: [sum(seed >= seeds for seeds in seeds_by_look)]


def one_look(rng, draw, shape=(2, 1, 20)):
    return claims_anything(analyse(runs_of(draw(rng, shape))))


def seeds_added(rng, draw):
    runs = runs_of(draw(rng, (2, 1, SEEDS_BY_LOOK[-1])), launched_in(SEEDS_BY_LOOK))
    return any(claims_anything(analyse([run for run in runs if run.seed < n])) for n in SEEDS_BY_LOOK)


def budget_added(rng, draw):
    """Each look doubles the budget, so a run's score is the best of twice as many draws."""
    best = np.maximum.accumulate(draw(rng, (32, 2, 1, 10)))
    looks = (runs_of(best[2**look - 1], lambda *_, look=look: range(look + 1)) for look in range(6))
    return any(claims_anything(analyse(runs)) for runs in looks)


def problems_added(rng, draw):
    scores = draw(rng, (2, 7, 5))
    looks = (runs_of(scores[:, :n], lambda problem, seed: [max(problem, 1)]) for n in range(2, 8))
    return any(claims_anything(analyse(runs)) for runs in looks)


def strategies_added(rng, draw):
    scores = draw(rng, (7, 1, 10))
    return any(claims_anything(analyse(runs_of(scores[:n]))) for n in range(2, 8))


def worst_runs_fail(rng, draw, share, seeds):
    scores = draw(rng, (2, 1, seeds))
    scores[1, 0, np.argsort(scores[1, 0])[: round(share * seeds)]] = np.nan
    _, family = analysis = analyse(runs_of(scores))
    return claims_anything(analysis) and not find_threats(first_test(analysis), family, Selection("", {}))


def stopped_early(rng, draw, shape=(2, 1, 20)):
    return claims_anything(stop_early(draw(rng, shape))[0])


def stopped_and_grown(rng, draw):
    scores = draw(rng, (2, 1, 40))
    first, grown = stop_early(scores[..., :20]), stop_early(scores, grown_from=(2, 1, 20))
    return claims_anything(first[0]) or claims_anything(grown[0])


WITHOUT_A_DIFFERENCE = {
    "One look, 20 seeds": (one_look,),
    "One look, 5 strategies, 10 seeds": (one_look, (5, 1, 10)),
    "One look, 3 strategies, 4 problems, 5 seeds": (one_look, (3, 4, 5)),
    "Seeds added five times: 5 to 30": (seeds_added,),
    "The budget doubled five times, 10 seeds": (budget_added,),
    "Problems added five times: 2 to 7, 5 seeds": (problems_added,),
    "Strategies added five times: 2 to 7, 10 seeds": (strategies_added,),
    "The worst 10% of runs fail, 20 seeds": (worst_runs_fail, 0.1, 20),
    "The worst 30% fail, 10 seeds": (worst_runs_fail, 0.3, 10),
    "The worst 50% fail, 20 seeds": (worst_runs_fail, 0.5, 20),
    "An early stop, at most 20 seeds": (stopped_early,),
    "An early stop, 10 problems, at most 8 seeds": (stopped_early, (2, 10, 8)),
    "An early stop, then grown from 20 seeds to 40": (stopped_and_grown,),
}


def unequal_spread(rng, seeds, baseline_seeds, baseline_deviation):
    scores = [[rng.normal(size=seeds)], [rng.normal(size=baseline_seeds) * baseline_deviation]]
    return claims_anything(analyse(runs_of(scores[::-1])))


def found(rng, lead, shape, seeds_by_look=()):
    return finds_the_lead(analyse(runs_of(with_a_lead(rng, lead, shape), launched_in(seeds_by_look))))


def general_claim(rng, mean_lead, problems):
    """Each problem has a lead of its own, drawn with a deviation of 1 around the mean."""
    scores = with_a_lead(rng, rng.normal(mean_lead, size=(problems, 1)), (2, problems, 5))
    return tally(first_test(analyse(runs_of(scores)))).general


def interval_misses(rng, draw, leads):
    """Tells whether any interval of a lead misses the truth, in a report on one problem with 10 seeds."""
    [ranking], family = analyse(runs_of(draw(rng, (len(leads), 1, 10)) + np.reshape(leads, (-1, 1, 1))))
    truth = dict(zip(ranking.rows, leads, strict=True))
    intervals = {pair: margin_interval(test, ranking) for pair, test in family.tests.items()}
    return any(it and not it[0] <= truth[a] - truth[b] <= it[1] for (a, b), it in intervals.items())


def iqm_misses(rng, draw, seeds, truth):
    interval = estimates.interquartile_mean_interval(list(draw(rng, (3, seeds))))
    return bool(interval) and not interval[0] <= truth <= interval[1]


def false_rows(studies):
    for name, (measure, *arguments) in WITHOUT_A_DIFFERENCE.items():
        yield name, *(rate(measure, studies, draw, *arguments) for draw in SHAPES.values())


def spread_rows(studies):
    for seeds in (5, 5), (8, 8), (11, 11), (20, 20), (5, 20), (20, 5):
        yield (
            "{} against {}".format(*seeds),
            *(rate(unequal_spread, studies, *seeds, sd) for sd in (1 / 3, 0)),
        )


def power_rows(studies):
    cases = {
        **{f"One launch of {seeds} seeds": ((2, 1, seeds),) for seeds in (5, 10, 20)},
        "One launch of 20 seeds, 5 strategies": ((5, 1, 20),),
        "Grown through 4, 10 and 20 seeds": ((2, 1, 20), (4, 10)),
        "Grown through 5, 10, 15 and 20 seeds": ((2, 1, 20), (5, 10, 15)),
        **{f"Ten problems, {seeds} seeds": ((2, 10, seeds),) for seeds in (2, 3, 4, 5)},
    }
    for name, case in cases.items():
        yield name, *(rate(found, studies, lead, *case) for lead in (0.5, 1, 2))


def general_rows(studies):
    for problems in 6, 10, 20:
        yield problems, *(rate(general_claim, studies, lead, problems) for lead in (0, 1))


def interval_rows(studies):
    for name, draw in SHAPES.items():
        truth = estimates.interquartile_mean([draw(np.random.default_rng(0), 400_000)])
        of_leads = (rate(interval_misses, studies, draw, leads) for leads in ((0, 1), (0, 0, 2)))
        yield name, *of_leads, rate(iqm_misses, studies, draw, 5, truth)


TABLES = {
    "false": (["a false claim", *SHAPES], false_rows),
    "spread": (["seeds", "a third of the spread", "a plateau"], spread_rows),
    "power": (["a lead is found", "0.5 sd", "1 sd", "2 sd"], power_rows),
    "general": (["a general claim, by problems", "no mean lead", "a mean lead of 1 sd"], general_rows),
    "intervals": (["an interval misses", "2 strategies", "3 strategies", "IQM"], interval_rows),
}

if __name__ == "__main__":
    print_tables(__doc__, TABLES)
