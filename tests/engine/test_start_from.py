import shutil

import pytest

from autoresearch_bench import BenchError, compare_runs, load_results
from autoresearch_bench.sweep.plan.resume import plan_resume
from tests.support.strategies import constant
from tests.support.toy import result_of, returning


def test_a_run_starts_from_anothers_best_and_inherits_its_spend(go, engine, server, tmp_path):
    server.script = lambda _: returning(5)
    first = go("budget.calls=6", name="first").journal.directory
    second = go("budget.calls=3", f"problem.start_from={first}", name="second").journal.directory
    third = go("budget.calls=2", f"problem.start_from={second}", name="third").journal.directory

    assert result_of(second)["initial_program"] == result_of(first)["best_code"] != constant(0.0)
    assert [row.get("inherited.calls") for row in load_results(first, second, third)] == [None, 6, 9]

    shutil.rmtree(first)
    plan = plan_resume(tmp_path / "second", ["budget.calls=5"])
    assert engine.run(tmp_path / "second", plan=plan).ledger.spend.calls == 5


def test_only_equal_starts_get_a_verdict(go, server, tmp_path):
    server.script = lambda _: returning(5)
    start = f"problem.start_from={go('budget.calls=6', name='source').journal.directory}"
    go("budget.calls=2", name="a")
    go("budget.calls=2", "sampler=iterative", start, name="b")

    unequal = compare_runs(tmp_path / "a", tmp_path / "b")

    [versus] = [each for row in unequal.document["problems"][0]["groups"] for each in row["versus"]]
    assert (versus["verdict"], [it["kind"] for it in versus["threats"]]) == ("withheld", ["unequal_rules"])
    assert "started from source/toy-random-seed0, and inherits 6 calls" in " ".join(str(unequal).split())

    go("budget.calls=2", start, name="c")
    *_, ours = compare_runs(*(tmp_path / name for name in "abc")).document["problems"][0]["groups"]
    assert [versus["baseline"] for versus in ours["versus"]] == [
        "random problem.start_from=source/toy-random-seed0"
    ]


def test_a_file_as_people_save_it(go, tmp_path):
    (tmp_path / "mine.py").write_bytes(constant(41).replace("\n", "\r\n").encode("utf-16"))

    found = result_of(go("budget.calls=1", f"problem.start_from={tmp_path / 'mine.py'}").journal.directory)

    assert (found["initial_score"], found["start"]) == (
        41,
        {"source": "mine.py", "spend": None, "origin": None},
    )


@pytest.mark.parametrize(("name", "message"), [("nowhere", "does not exist"), ("toy", "holds 0 runs")])
def test_a_start_that_is_none_is_named(go, tmp_path, name, message):
    with pytest.raises(BenchError, match=message):
        go(f"problem.start_from={tmp_path / name}")
