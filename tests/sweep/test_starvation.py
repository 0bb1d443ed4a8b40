"""Starvation that lasts, from the sandbox to the summary."""

import sys

import psutil
import pytest

from autoresearch_bench import load_results
from autoresearch_bench.cli.sweep.advice import about_first_starvation, about_starvation
from tests.support.machine import crowded
from tests.support.one_run import Engine
from tests.support.scripted_server import Answer, ScriptedServer, fenced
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
