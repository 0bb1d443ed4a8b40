import numpy as np
import pytest

from autoresearch_bench.stats.decline import NO_SCORE
from autoresearch_bench.stats.monitor import monitor
from scripts.simulate_trends import History, targets


@pytest.mark.parametrize("case", list(targets()), ids=lambda case: case.name)
def test_simulated_histories_fail_the_gate_at_the_promised_rates(case):
    assert case.holds(*case.measure(150))


def red_nights(history):
    return [night for night, status in enumerate(monitor(history, 10)) if status.direction == "worsening"]


def around(*levels, seeds=5):
    rng = np.random.default_rng(0)
    return [(level + rng.normal(size=seeds)).tolist() for level in levels]


def test_a_verdict_does_not_depend_on_later_nights():
    history = History(30, shared=1, step=8, low_nights=12).draw(np.random.default_rng(0))
    nightly = [night for night in range(30) if night in red_nights(history[: night + 1])]
    assert nightly == red_nights(history) != []


@pytest.mark.parametrize(
    ("levels", "red"),
    [
        ([100] * 5 + [10, 60, 90, 100, 100], [5, 6, 7]),
        ([100] * 5 + [10, 100, 10], [5, 7]),
        ([100] * 5 + [60, 100, 100, 88, 88], [5, 8, 9]),
        ([100] * 4 + [200, 0], [5]),
        ([100] * 4 + [200, 100, 100], []),
        ([100] * 4 + [200, 200, 200, 100], [7]),
        ([*range(100, 200, 10), 100], [10]),
    ],
)
def test_neither_an_earlier_fall_nor_a_rise_hides_a_regression(levels, red):
    assert red_nights(around(*levels)) == red


@pytest.mark.parametrize("failure", [0, NO_SCORE])
def test_a_minority_of_runs_that_keeps_failing_is_a_regression(failure):
    history = around(*[100] * 14)
    for night in history[8:13]:
        night[:2] = failure, failure
    assert red_nights(history)[-2:] == [11, 12]
