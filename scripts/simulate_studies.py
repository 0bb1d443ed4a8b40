"""Measures the stopping rule of `study.stop_early`, and the seeds that `plan` asks for."""

import argparse
import itertools
import math
from functools import cache

import numpy as np
from scipy import stats
from simulate_comparisons import SHAPES

from autoresearch_bench.core.terminal import table
from autoresearch_bench.stats import sequential
from autoresearch_bench.stats.estimates import sample_size
from autoresearch_bench.stats.significance import LEVEL, null_distribution

SEEDS = 20
LOOKS = sequential.looks_for(SEEDS)


@cache
def exact_p_values(ranks):
    """Returns the exact p-value of each number of half wins, for one pattern of ties."""
    chances = null_distribution(ranks, len(ranks) // 2)
    return np.minimum(1, 2 * np.minimum(np.cumsum(chances), np.cumsum(chances[::-1])[::-1]))


def rank_test(a, b):
    """Tests many studies at once, each a row of `a` and `b`. Returns the p-values, and whether `a` leads."""
    seeds = a.shape[1]
    ranks = (2 * stats.rankdata(np.hstack([a, b]), axis=1)).astype(np.uint8)
    half_wins = ranks[:, :seeds].sum(axis=1, dtype=int) - seeds * (seeds + 1)
    patterns, kinds = np.unique(np.sort(ranks, axis=1).view(f"V{2 * seeds}").ravel(), return_inverse=True)
    p_values = np.array([exact_p_values(tuple(pattern.tobytes())) for pattern in patterns])
    return p_values[kinds, half_wins], half_wins > seeds**2


def at_each_look(a, b):
    """Makes `rank_test` at each look. Both results are (looks, studies)."""
    p_values, leads = zip(*(rank_test(a[:, :seeds], b[:, :seeds]) for seeds in LOOKS), strict=True)
    return np.array(p_values), np.array(leads)


def at(values, looks):
    """Picks each study's value at its own look. (looks, studies), (studies,) -> (studies,)"""
    return values[looks, np.arange(len(looks))]


def run_studies(scores):
    """Applies the stopping rule to (samplers, studies, seeds) scores, the baseline's first.

    Returns each sampler's last look, and for each pair the studies in which its first is found better than
    its second: by the verdict or, between two challengers, as the report's opening sentences test it.
    """
    level = LEVEL / (len(scores) - 1)
    efficacy = np.vstack(sequential.efficacy_bounds(LOOKS, level))
    futility = np.vstack(sequential.futility_bounds(LOOKS, level))
    last_look, better = np.zeros(scores.shape[:2], dtype=int), {}
    for row in range(1, len(scores)):
        p, leads = at_each_look(scores[row], scores[0])
        stops = (p <= efficacy) | (p > futility)
        stops[-1] = True
        last_look[row] = look = stops.argmax(axis=0)
        decided, leads = at(p <= efficacy, look), at(leads, look)
        better[row, 0], better[0, row] = decided & leads, decided & ~leads
    last_look[0] = last_look.max(axis=0)
    pair_levels = np.vstack(sequential.efficacy_bounds(LOOKS, LEVEL / math.comb(len(scores), 2)))
    for one, other in itertools.combinations(range(1, len(scores)), 2):
        p, leads = at_each_look(scores[one], scores[other])
        look = np.minimum(last_look[one], last_look[other])
        passes, leads = at(p <= pair_levels, look), at(leads, look)
        better[one, other], better[other, one] = passes & leads, passes & ~leads
    return last_look, better


def share_of_runs(last_look):
    return f"{np.array(LOOKS)[last_look].mean() / SEEDS:.0%}"


def without_a_difference(rng, shape, challengers, studies):
    scores = SHAPES[shape](rng, (1 + challengers, studies, SEEDS))
    last_look, better = run_studies(scores)
    verdicts = np.any([found for pair, found in better.items() if 0 in pair], axis=0)
    was_run = np.arange(SEEDS) < np.array(LOOKS)[last_look][..., None]
    medians = np.ma.median(np.ma.array(scores, mask=~was_run), axis=-1).data
    may_lead = medians == medians.max(axis=0)  # Whichever way a report breaks a tie.
    leads = np.any([found & may_lead[one] for (one, _), found in better.items()], axis=0)
    return shape, challengers, f"{verdicts.mean():.1%}", f"{leads.mean():.1%}", share_of_runs(last_look)


def with_a_lead(rng, lead, challengers, studies):
    scores = rng.normal(size=(1 + challengers, studies, SEEDS))
    scores[1] += lead
    last_look, better = run_studies(scores)
    p, leads = rank_test(scores[1], scores[0])
    fixed = np.mean((p <= LEVEL / challengers) & leads)
    return lead, challengers, f"{better[1, 0].mean():.1%}", f"{fixed:.1%}", share_of_runs(last_look)


def with_planned_seeds(rng, lead, comparisons, studies):
    seeds = sample_size(lead, comparisons)
    a, b = rng.normal(size=(2, studies, seeds))
    p, leads = rank_test(a + lead, b)
    return lead, comparisons, seeds, f"{np.mean((p <= LEVEL / comparisons) & leads):.0%}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=20_000, help="for each row")
    studies, rng = parser.parse_args().studies, np.random.default_rng(0)
    tables = [
        (with_a_lead, (2, 1), ["lead", "challengers", "found", "found with 20 fixed seeds", "runs"]),
        (with_planned_seeds, (2, 1, 0.7), ["lead", "comparisons", "seeds", "found"]),
        (without_a_difference, SHAPES, ["scores", "challengers", "false verdict", "false lead", "runs"]),
    ]
    for measure, cases, headers in tables:
        rows = [measure(rng, case, count, studies) for case in cases for count in (1, 4)]
        print(table(headers, rows), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
