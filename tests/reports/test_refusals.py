from autoresearch_bench import compare_runs
from autoresearch_bench.core.records import Evaluation
from tests.support.stored_runs import store_run


def test_refusals_are_counted_by_strategy(tmp_path):
    refused, too_long = Evaluation("refused", error="filtered"), Evaluation("context_overflow")
    for seed in range(2):
        store_run(tmp_path / "sweep", [1, 2, 3, 4], seed=seed)
        store_run(tmp_path / "sweep", [1, refused, refused, too_long], sampler="islands", seed=seed)

    text = str(compare_runs(tmp_path))

    assert "islands lost 75% of its calls (6 refused), against 0%" in text
    assert "withheld (lost_calls" in text
