"""Where starvation meets repeats, repeated programs, rechecks and tests."""

from dataclasses import replace

import pytest

from autoresearch_bench.core.hashing import derive_seed
from autoresearch_bench.core.records import Evaluation
from tests.support.toy import HELD_OUT, result_of, returning, write_toy

STARVED = Evaluation("timeout", error="late", starved=True)
SAME_PROGRAM = ["sampler=iterative", "sampler.samples_per_step=1", "evaluation.rechecks=0"]


@pytest.fixture
def starving(engine, server, monkeypatch):
    """The draws that are starved, as (part of the program, purpose, number). Any other takes 1 s of CPU."""
    draws, evaluate = [], engine._evaluate
    server.script = lambda _: returning(7)

    async def on_a_busy_machine(problem, code, seed, priority):
        if any(part in code and seed == derive_seed(0, *label) for part, *label in draws):
            return STARVED
        return replace(await evaluate(problem, code, seed, priority), cpu_s=1.0)

    monkeypatch.setattr(engine, "_evaluate", on_a_busy_machine)
    return draws


def result(run):
    return result_of(run.journal.directory)


@pytest.mark.parametrize("count", [1, 3])
def test_a_median_over_starved_draws_is_one_starved_trial_and_is_not_reused(go, starving, count):
    starving += [("return 7", "repeat", n) for n in range(count)]
    go(*SAME_PROGRAM, "evaluation.repeats=3", "budget.calls=1")
    starving.clear()

    found = result(go(*SAME_PROGRAM, "evaluation.repeats=3", "budget.calls=2"))

    assert [step["starved"] for step in found["steps"]] == [True, False]
    assert found["starved"] == {"trials": 1, "other": 0}


def test_a_trial_that_runs_a_starved_initial_program_again_bears_its_cpu_time(go, server, starving):
    starving.append(("return 0.0", "repeat", 0))
    go(*SAME_PROGRAM, "budget.calls=1")
    starving.clear()
    server.script = lambda _: returning(0.0)

    step = result(go(*SAME_PROGRAM, "budget.calls=2"))["steps"][1]

    assert (step["score"], step["cpu_s"]) == (0, 1)


def test_a_starved_recheck_and_test_are_done_again_when_the_run_goes_on(go, starving, tmp_path):
    write_toy(tmp_path / "toy", **HELD_OUT)
    settings = ["evaluation.rechecks=1"]
    starving += [("return 7", "recheck", 0), ("return 7", "test", 0)]
    first = result(go(*settings, "budget.calls=1"))
    starving.clear()

    second = result(go(*settings, "budget.calls=2"))

    assert (first["test_score"], first["recheck"]["score"], first["starved"]["other"]) == (None, None, 2)
    assert (second["test_score"], second["recheck"]["score"], second["starved"]["other"]) == (7, 7, 0)


def test_a_starved_program_is_scored_again_when_its_run_ends(go, engine, starving, monkeypatch):
    evaluate = engine._evaluate

    async def busy_once(problem, code, seed, priority):
        evaluation = await evaluate(problem, code, seed, priority)
        if evaluation.starved:
            starving.clear()
        return evaluation

    monkeypatch.setattr(engine, "_evaluate", busy_once)
    starving.append(("return 7", "repeat", 0))

    found = result(go(*SAME_PROGRAM, "budget.calls=1"))

    assert found["rescores"] == [{"step": 0, "score": 7}]
    assert (found["steps"][0]["outcome"], found["best_score"]) == ("timeout", 0)


def test_a_run_that_stays_starved_is_resumed_without_a_call_until_it_is_not(go, server, starving):
    starving.append(("return 7", "repeat", 0))
    assert result(go(*SAME_PROGRAM, "budget.calls=2"))["rescores"] == []
    starving.clear()
    server.script = lambda _: pytest.fail("a reply was bought again")

    resumed = go(*SAME_PROGRAM, "budget.calls=2")

    assert not resumed.already_finished
    assert result(resumed)["rescores"] == [{"step": 0, "score": 7}, {"step": 1, "score": 7}]
    assert go(*SAME_PROGRAM, "budget.calls=2").already_finished
