"""Measures what the stopping rule of `study.stop_early` saves, and the seeds that `plan` asks for."""

import math

from autoresearch_bench.analysis.compare.across_problems import PROBLEMS_WEIGHT
from autoresearch_bench.stats.estimates import sample_size
from scripts.simulate_comparisons import found
from scripts.simulated_studies import finds_the_lead, mean_of, print_tables, rate, stop_early, with_a_lead


def found_and_paid(rng, lead, shape):
    analysis, paid = stop_early(with_a_lead(rng, lead, shape))
    return finds_the_lead(analysis), paid


def stopping_rows(studies):
    for shape, leads in {(2, 1, 20): (0, 1, 2), (5, 1, 20): (2,), (2, 10, 8): (0, 0.5, 0.8)}.items():
        for lead in leads:
            share, paid = mean_of(found_and_paid, studies, lead, shape)
            yield *shape, lead, f"{share:.1%}", f"{paid:.1f}", f"{paid / math.prod(shape):.0%}"


def plan_rows(studies):
    for problems, lead in (1, 0.7), (1, 1), (1, 2), (10, 0.5), (10, 1):
        seeds = sample_size([lead] * problems, 1 if problems == 1 else 1 / (1 + PROBLEMS_WEIGHT))
        yield problems, lead, seeds, rate(found, studies, lead, (2, problems, seeds))


TABLES = {
    "stopping": (["strategies", "problems", "seeds", "lead", "found", "runs", "share"], stopping_rows),
    "plan": (["problems", "lead", "seeds", "found"], plan_rows),
}

if __name__ == "__main__":
    print_tables(__doc__, TABLES)
