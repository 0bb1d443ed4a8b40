"""Quick versions of the simulations behind the manual's error rates. The bounds allow for their few draws."""

import numpy as np
import pytest

from autoresearch_bench.analysis.compare.selection import Selection
from autoresearch_bench.analysis.compare.verdicts import judge
from scripts import simulate_comparisons as simulate
from scripts.simulate_studies import found_and_paid
from scripts.simulated_studies import SHAPES, analyse, mean_of, runs_of


@pytest.mark.parametrize(
    ("measure", "arguments"),
    [
        (simulate.one_look, (SHAPES["tied"], (3, 1, 7))),
        (simulate.seeds_added, (SHAPES["normal"],)),
        (simulate.budget_added, (SHAPES["skewed"],)),
        (simulate.worst_runs_fail, (SHAPES["normal"], 0.5, 20)),
        (simulate.stopped_early, (SHAPES["best of 50"],)),
        (simulate.unequal_spread, (5, 20, 1 / 3)),
        (simulate.unequal_spread, (3, 20, 0)),
    ],
)
def test_false_claims_are_rare(measure, arguments):
    assert mean_of(measure, 200, *arguments) <= 0.08


@pytest.mark.parametrize(
    ("study", "least"), [((1, (2, 1, 20)), 0.75), ((1, (2, 1, 20), (4, 10)), 0.62), ((0.5, (2, 10, 4)), 0.42)]
)
def test_a_true_lead_is_found(study, least):
    assert mean_of(simulate.found, 200, *study) >= least


@pytest.mark.parametrize(("lead", "shape", "most_runs"), [(2, (2, 1, 20), 16), (0.8, (2, 10, 8), 85)])
def test_an_early_stop_saves_runs(lead, shape, most_runs):
    found, paid = mean_of(found_and_paid, 60, lead, shape)
    assert found >= 0.9
    assert paid <= most_runs


@pytest.mark.parametrize("shape", ["skewed", "tied"])
def test_verdicts_sentences_and_intervals_agree(shape):
    rng, seen = np.random.default_rng(0), set()
    for _ in range(6):
        scores = SHAPES[shape](rng, (3, 2, 7)) + np.reshape([0, 1, 2], (3, 1, 1))
        for table in judge(*analyse(runs_of(scores)), Selection("", {})):
            versus = [each for row in table.rows for each in row.versus]
            claims = [(lead.established, lead.margin_interval, 0) for lead in table.answer.leads]
            claims += [(each.verdict == "better", each.margin_interval, 0) for each in versus]
            claims += [(each.verdict == "better", each.probability_interval, 0.5) for each in versus]
            for is_established, (low, _), even in filter(lambda claim: claim[1], claims):
                assert low >= even if is_established else low <= even
                seen.add(is_established)
    assert seen == {True, False}
