from autoresearch_bench import compare_runs
from autoresearch_bench.core.records import Evaluation
from tests.support.stored_runs import store_run


def test_refusals_are_counted_by_strategy(tmp_path):
    refused, too_long = Evaluation("refused", error="filtered"), Evaluation("context_overflow")
    for seed in range(2):
        store_run(tmp_path / "sweep", [1, 2, 3, 4], seed=seed)
        store_run(tmp_path / "sweep", [1, refused, refused, too_long], sampler="islands", seed=seed)

    text = str(compare_runs(tmp_path))

    assert "islands: the server refused 6 of 8 trials, 2 as too long." in text
    assert text.count("the server refused") == 1
