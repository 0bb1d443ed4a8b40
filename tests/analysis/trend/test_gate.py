import numpy as np

from scripts.simulate_trends import gate_fails, normal, step


def test_fifty_flat_series_do_not_cry_wolf():
    # Uncorrected, five in six of these would fail.
    rng = np.random.default_rng(0)
    assert sum(gate_fails(normal, 1, rng) for _ in range(40)) <= 2


def test_one_step_among_fifty_series_fails_the_gate():
    assert gate_fails(step, 5, np.random.default_rng(0))
