import shutil

import pytest
from hypothesis import HealthCheck, given, settings, strategies as st

from autoresearch_bench import BenchError, Proposal, Sampler
from tests.support.scripted_server import Answer
from tests.support.toy import climbing, journal_of, result_of, returning, trials_of, unevenly, write_toy


def result(run):
    return result_of(run.journal.directory)


def test_a_journal_cut_at_any_byte_resumes_to_the_same_result(engine, server, tmp_path):
    server.script = unevenly(climbing, 0.005)
    overrides = [*server.overrides, *write_toy(tmp_path / "toy"), "sampler=iterative", "budget.calls=12"]
    plan = engine.plan(tmp_path / "sweep", *overrides)
    whole = engine.run(tmp_path / "sweep", plan=plan)
    expected, folder, data = result(whole), whole.journal.directory, whole.journal.path.read_bytes()
    line_ends = [at + step for at, byte in enumerate(data) if byte == ord("\n") for step in (0, 1)]

    @settings(max_examples=30, suppress_health_check=list(HealthCheck))
    @given(st.integers(0, len(data)) | st.sampled_from(line_ends))
    def check(cut):
        shutil.rmtree(folder)
        folder.mkdir()
        (folder / "journal.jsonl").write_bytes(data[:cut])
        kept = len(journal_of(folder, "reply"))
        server.requests.clear()

        found = result(engine.run(tmp_path / "sweep", plan=plan))

        assert trials_of(found) == trials_of(expected)
        assert all(found[key] == expected[key] for key in ("status", "best_score", "best_step", "recheck"))
        assert len(server.requests) == 12 - kept

    check()


def test_a_kill_after_eight_with_three_unusable_replies_resumes_to_exactly_ten(go, server):
    server.script = lambda request: Answer("No.") if len(server.requests) in (2, 4, 5) else climbing(request)
    path = go("budget.calls=10", room=1).journal.path
    lines = path.read_text().splitlines(keepends=True)
    path.write_text("".join(lines[: 3 + 2 * 8]))

    found = result(go("budget.calls=10"))

    assert len(found["steps"]) == 10
    assert all(found["steps"][step]["outcome"] == "no_code" for step in (1, 3, 4))
    assert len(server.requests) == 10 + 2


def test_resuming_twice_then_extending_buys_only_the_new_calls(go, server):
    for budget in (10, 10, 10, 20):
        run = go("sampler=islands", f"budget.calls={budget}")

    assert len(server.requests) == 20
    assert [record["index"] for record in journal_of(run.journal.directory, "outcome")].count(-1) == 1
    assert trials_of(result(run)) == trials_of(result(go("sampler=islands", "budget.calls=20", name="alone")))


def test_a_smaller_budget_is_refused_and_nothing_changes(go):
    path = go("budget.calls=6").journal.path
    before = path.read_bytes()

    with pytest.raises(BenchError, match="already has 6 trials"):
        go("budget.calls=3")
    assert path.read_bytes() == before


def test_a_deleted_line_has_its_work_done_again(go, server):
    run = go("budget.calls=6")
    expected = trials_of(result(run))
    lines = run.journal.path.read_text().splitlines(keepends=True)
    gone = ('"type":"reply","index":2,', '"type":"outcome","index":4,')
    run.journal.path.write_text("".join(line for line in lines if not any(mark in line for mark in gone)))

    assert trials_of(result(go("budget.calls=6"))) == expected
    assert len(server.requests) == 7


def test_a_reply_that_is_bought_again_gets_its_own_evaluation(go, server):
    server.script = lambda _: returning(len(server.requests))
    path = go("budget.calls=1").journal.path
    path.write_text(
        "".join(line for line in path.read_text().splitlines(True) if '"type":"reply"' not in line)
    )

    assert [step["score"] for step in result(go("budget.calls=1"))["steps"]] == [2]


class Forgetful(Sampler):
    launches = 0

    def start(self, initial):
        super().start(initial)
        Forgetful.launches += 1

    def ask(self, rng):
        return Proposal([self.initial], instructions=f"Launch {Forgetful.launches}.")


class Stalling(Sampler):
    def ask(self, rng):
        return None


class Raising(Sampler):
    def ask(self, rng):
        return Proposal([self.initial])

    def tell(self, trial):
        raise KeyError("island")


@pytest.fixture
def own(tmp_path):
    def own(sampler):
        return ["~sampler", f"sampler._target_={__name__}.{sampler.__name__}", "budget.calls=3"]

    return own


def test_a_sampler_that_does_not_repeat_itself_cannot_resume(go, own):
    go(*own(Forgetful))

    with pytest.raises(BenchError, match=r"Trial 0 .* another prompt"):
        go(*own(Forgetful))


@pytest.mark.parametrize(
    ("sampler", "cause"),
    [(Stalling, "waits although no trial is open"), (Raising, "test_run.py, line")],
)
def test_a_broken_sampler_ends_its_run_with_the_cause(go, own, sampler, cause):
    run = go(*own(sampler))

    assert (result(run)["status"], result(run)["ended_by"]) == ("finished", "sampler_error")
    assert cause in run.error


class RaisingOnce(Sampler):
    width = 3

    def ask(self, rng):
        return Proposal([self.initial])

    def tell(self, trial):
        if trial.index == 1:
            raise KeyError("island")


def test_a_samplers_fault_leaves_the_run_its_best_whatever_the_timing_and_again_on_resume(go, own, server):
    # One program for all, so that the outcomes come in the same instant.
    server.script = lambda _: returning(1)

    for _ in range(2):
        run = go(*own(RaisingOnce))
        assert (run.status, "KeyError" in run.error) == ("finished", True)
        assert (result(run)["best_score"], result(run)["recheck"]["scores"][0]) == (1, 1)
    assert len(server.requests) == 3


class SharingItsList(Sampler):
    width = 3

    def start(self, initial):
        self.pool = [initial]

    def ask(self, rng):
        return Proposal(self.pool)

    def tell(self, trial):
        self.pool.append(trial.program)


def test_a_prompt_shows_what_the_sampler_held_when_it_was_asked(go, own, server):
    server.script = lambda request: returning(request["seed"])

    steps = result(go(*own(SharingItsList), room=1))["steps"]

    assert [step["parents"] for step in steps] == [[-1]] * 3


def test_one_seed_sends_other_request_seeds_on_another_problem(engine, server, tmp_path):
    for n in (1, 2):
        toy = write_toy(tmp_path / f"toy{n}", spec=f"parameters: {{n: {n}}}")
        engine.run(tmp_path / f"sweep{n}", *toy, *server.overrides, "budget.calls=2")

    assert len({request["seed"] for request in server.requests}) == 4
