import shutil
from functools import partial

import pytest

from autoresearch_bench import check_sampler, samplers
from tests.support.toy import climbing, journal_of, result_of, trials_of, unevenly

FINISHED = ["sampler=islands", "sampler.width=4", "tell_order=finished"]


def test_no_trial_waits_for_an_older_one(go, server):
    def first_is_slow(request):
        answer = climbing(request)
        answer.delay_s = 3 * (len(server.requests) == 1)
        return answer

    server.script = first_is_slow

    run = go(*FINISHED, "budget.calls=6")

    assert journal_of(run.journal.directory, "reply")[-1]["index"] < 4


def test_a_run_resumes_from_any_line_and_extends_in_the_order_that_it_had(go, server):
    server.script = unevenly(climbing, 0.05)
    run = go(*FINISHED, "budget.calls=16")
    folder, lines = run.journal.directory, run.journal.path.read_text().splitlines(keepends=True)
    order = [record["index"] for record in journal_of(folder, "outcome")]
    assert order != sorted(order)

    for cut in range(len(lines), 5, -9):
        shutil.rmtree(folder)
        folder.mkdir()
        (folder / "journal.jsonl").write_text("".join(lines[:cut]))
        kept = len(journal_of(folder, "reply"))
        server.requests.clear()

        before = trials_of(result_of(go(*FINISHED, "budget.calls=16").journal.directory))
        after = trials_of(result_of(go(*FINISHED, "budget.calls=20").journal.directory))

        assert (len(after), after[:16], len(server.requests)) == (20, before, 20 - kept)


@pytest.mark.parametrize("name", [name for name in samplers.__all__ if name[1:].endswith("Sampler")])
def test_the_built_in_samplers_take_trials_in_any_order(name):
    inner = {"_target_": "autoresearch_bench.samplers.IterativeSampler"}
    sampler = partial(getattr(samplers, name), **({"inner": inner} if name == "HalvingSampler" else {}))
    assert check_sampler(sampler, trials=30, tell_order="finished") is None
