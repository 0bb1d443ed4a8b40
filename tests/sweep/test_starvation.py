"""Starvation that lasts, from the sandbox to the summary and the verdict."""

import sys

import psutil
import pytest

from autoresearch_bench import compare_runs, load_results
from autoresearch_bench.cli.sweep.advice import about_first_starvation, about_starvation
from autoresearch_bench.core.records import Evaluation
from tests.support.machine import crowded
from tests.support.one_run import Engine
from tests.support.scripted_server import Answer, ScriptedServer, fenced
from tests.support.stored_runs import store_run
from tests.support.toy import result_of, write_toy

NEEDS_A_CORE = "import time\ndef solve():\n    while time.process_time() < 0.25: pass\n    return 7"


@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
def test_a_starved_timeout_is_stored_and_told_and_its_program_is_evaluated_anew(tmp_path):
    before, engine = set(psutil.Process().children()), Engine()
    with ScriptedServer(lambda _: Answer(fenced(NEEDS_A_CORE))) as server:
        settings = [*server.overrides, *write_toy(tmp_path / "toy"), "evaluation.timeout_s=0.5"]
        engine.run(tmp_path / "warm", *settings, "budget.calls=1", "evaluation.timeout_s=60")
        (supervisor,) = set(psutil.Process().children()) - before
        with crowded(supervisor.children(), by=4):
            starved = engine.run(tmp_path / "s", *settings, "budget.calls=1")
        [step] = result_of(starved.journal.directory)["steps"]
        engine.evaluated.clear()
        engine.run(tmp_path / "s", *settings, "budget.calls=2")
    engine.close()

    assert (step["outcome"], step["starved"]) == ("timeout", True)
    assert step["waited_s"] > 0.1
    assert "lower evaluation.max_workers" in about_first_starvation(starved)
    assert "starved: 1 evaluation in 1 run" in about_starvation([starved])
    assert load_results(tmp_path / "s", per="step")[0]["starved"]
    assert NEEDS_A_CORE in engine.evaluated[0]


def test_a_verdict_over_a_starved_baseline_is_in_doubt_unless_the_cut_comes_before(tmp_path):
    starved = Evaluation("timeout", error="late", starved=True)
    for seed in range(5):
        store_run(tmp_path, [seed, starved], seed=seed)
        store_run(tmp_path, [10 + seed, 20], seed=seed, sampler="iterative")

    report = compare_runs(tmp_path)

    assert "better (in doubt: the machine was starved)" in str(report)
    for text in str(report), report.to_html():
        assert "a starved machine cut 5 evaluations short" in " ".join(text.split())
        assert "quieter machine" in text
    assert "starved" not in str(compare_runs(tmp_path, at="calls=1"))
