import pytest

from autoresearch_bench.cli.sweep.advice import about_bottleneck
from autoresearch_bench.sweep.execute.services import Utilisation


@pytest.mark.parametrize(
    ("slots", "workers", "embedded", "fix"),
    [
        (0.3, 0.95, False, "evaluation.max_workers"),
        (0.95, 0.1, False, "model.max_concurrency"),
        (0.95, 0.1, True, "model.threads"),
        (0.2, 0.1, False, "more seeds"),
    ],
)
def test_the_summary_names_the_setting_to_raise(slots, workers, embedded, fix):
    assert fix in about_bottleneck(Utilisation(32, slots, 2, workers), embedded=embedded)


def test_evaluators_that_wait_for_cores_are_not_to_be_multiplied():
    advice = about_bottleneck(Utilisation(32, 0.3, 2, 0.95, workers_waiting=0.6), embedded=False)

    assert "lacked their cores for 60%" in advice
    assert "max_workers" not in advice
