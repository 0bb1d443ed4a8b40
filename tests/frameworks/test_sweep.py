"""The manual's command in a real sweep beside `random`: killed, resumed, tested, tracked and compared."""

import json
import re
import shlex
import signal

import pytest

from autoresearch_bench import compare_runs
from tests.frameworks.test_presets import MANUAL
from tests.frameworks.test_resuming import NEVER_THE_SAME
from tests.support.commands import processes_in, write_command
from tests.support.processes import COMMAND, Launched, bench, wait_until
from tests.support.scripted_server import ScriptedServer
from tests.support.toy import results_of, returning, write_toy

pytestmark = pytest.mark.sweeps

EVALUATOR = "def evaluate(output, offset):\n    return {'score': output + offset, 'valid': True}\n"
SPEC = "parameters: {offset: 0}\ntest_parameters: {offset: 100}\n"


def is_the_commands(request):
    return "Reply with one code block" in request["messages"][0]["content"]


def test_a_killed_driver_leaves_no_process_and_its_sweep_resumes(tmp_path, outputs):
    example = re.search(r"<!-- file: climb.py -->\n```python\n(.*?)^```$", MANUAL, re.DOTALL | re.MULTILINE)[
        1
    ]
    (tmp_path / "climb.py").write_text(f"import os; os.system('setsid sleep 1000 &')\n{example}")
    asked = []

    def script(request):
        parent = float(re.findall(r"return ([\d.]+)", request["messages"][0]["content"])[-1])
        asked.extend([parent] * is_the_commands(request))
        return returning(parent + 1, delay_s=1000 * (asked == [0, 1, 2] and is_the_commands(request)))

    settings = [
        *write_toy(tmp_path / "toy", evaluator=EVALUATOR, spec=SPEC),
        "budget.calls=5",
        "sweep_name=s",
    ]
    settings += ["sampler=random,command", "sampler.command=python climb.py", "sampler.files=climb.py"]
    with ScriptedServer(script) as server:
        command = [*COMMAND, "run", "-m", *server.overrides, *settings, "sampler.grace_s=1"]
        with Launched(command, cwd=tmp_path) as first:
            first.wait_until(lambda: len(asked) == 3, "its third call is under way")
            assert processes_in(outputs)
            first.look()
            first.process.send_signal(signal.SIGKILL)
            first.assert_no_process_is_left()
            wait_until(lambda: not processes_in(outputs), "the command's daemon is gone")
        resumed = bench("resume", outputs / "s", cwd=outputs)

    assert asked == [0, 1, 2, 2, 3, 4]  # Only the call that was under way is made again.
    [result] = (it for it in results_of(outputs / "s").values() if it["sampler_type"] == "command")
    assert (result["best_score"], result["test_score"], result["ended_by"]) == (5, 105, "calls")
    assert "MLflow: " in resumed.stdout
    groups = json.loads(compare_runs(outputs / "s").to_json())["problems"][0]["groups"]
    assert {group["label"]: (group["median"], group["calls"]) for group in groups} == {
        "random": (101, 5),
        "command": (105, 5),
    }


def test_the_advice_after_a_diverged_replay_works_and_touches_no_other_run(tmp_path, outputs, server):
    _, *command = write_command(tmp_path, NEVER_THE_SAME)
    settings = [*write_toy(tmp_path / "toy"), "sampler=random,command", *command, "sampler.grace_s=0.2"]
    settings += ["budget.calls=2", "sweep_name=s"]
    bench("run", "-m", *server.overrides, *settings, cwd=tmp_path)
    stopped = bench("resume", outputs / "s", "budget.calls=4", status=1, cwd=tmp_path)
    other = (outputs / "s/toy-random-seed0/journal.jsonl").read_bytes()

    finish, start_again = map(
        shlex.split, re.findall(r": autoresearch-bench (resume \S+ \S+=.*)", stopped.stderr)
    )
    for advice, calls in (finish, 2), ([*start_again, "budget.calls=4"], 4):
        bench(*advice, cwd=tmp_path)
        result = results_of(outputs / "s")["toy-command-seed0"]
        assert (result["status"], result["spend"]["calls"]) == ("finished", calls)

    assert (outputs / "s/toy-random-seed0/journal.jsonl").read_bytes() == other
    assert len(server.requests) == 8
