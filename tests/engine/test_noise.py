"""Which random draw each evaluation meets."""

import pytest

from tests.support.toy import journal_of, result_of, returning, write_toy

NOISY = """\
import random

def evaluate(output, split):
    return {"score": output + random.random(), "valid": True, "split": split}
"""


@pytest.fixture
def settings(server, tmp_path):
    server.script = lambda request: returning(f"1  # {request['seed']}")
    spec = "parameters: {split: 0}\ntest_parameters: {split: 1}\n"
    return [*server.overrides, *write_toy(tmp_path / "noisy", evaluator=NOISY, spec=spec), "budget.calls=3"]


def scores_of(result):
    return [step["score"] for step in result["steps"]]


def test_all_candidates_of_a_run_meet_one_draw_and_rechecks_and_tests_meet_others(engine, settings, tmp_path):
    first, second = (
        result_of(engine.run(tmp_path / str(seed), *settings, f"seed={seed}").journal.directory)
        for seed in (0, 1)
    )

    assert len({step["generated_code"] for step in first["steps"]}) == 3
    assert scores_of(first) == [pytest.approx(first["initial_score"] + 1)] * 3
    draws = [first["best_score"], *first["recheck"]["scores"], first["test_score"], second["best_score"]]
    assert len(set(draws)) == 6


def test_repeats_give_the_median_and_cost_no_budget(engine, settings, tmp_path):
    folder = engine.run(tmp_path / "sweep", *settings, "evaluation.repeats=3").journal.directory

    result = result_of(folder)
    draws = {
        (line["purpose"], line["index"]): sorted({each["score"] for each in line["evaluations"]})
        for line in journal_of(folder, "reevaluation")
    }
    assert {len(scores) for scores in draws.values()} == {3}
    assert scores_of(result) == [draws["repeat", 0][1]] * 3
    assert result["test_score"] == draws["test", 0][1]
    assert result["spend"]["evaluations"] == 3
