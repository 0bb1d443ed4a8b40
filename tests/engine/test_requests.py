"""Questions, candidates, the newer fields of a proposal, and `search` as a generator."""

import inspect
import random

import pytest

from autoresearch_bench import Candidate, Proposal, Question, Sampler, compare_runs
from tests.support.scripted_server import Answer, refusal
from tests.support.strategies import Listed, Mixed, Wrapper, constant, sampler_of
from tests.support.toy import climbing, result_of, returning, trials_of, unevenly


def result(run):
    return result_of(run.journal.directory)


def kinds(found):
    return "".join(step["kind"][0] for step in found["steps"])


def test_a_question_is_charged_and_is_no_failed_program(go, server, engine):
    server.script = lambda request: returning(request["seed"])

    run = go(*sampler_of(Listed, kinds="qpqp"), "evaluation.rechecks=0")

    found = result(run)
    assert [step["outcome"] for step in found["steps"]] == ["answered", "scored"] * 2
    assert (found["spend"]["calls"], found["spend"]["tokens"], found["spend"]["evaluations"]) == (4, 480, 2)
    assert (run.ledger.valid_rate, len(engine.evaluated)) == (1, 3)
    assert server.requests[0]["messages"] == [{"role": "user", "content": constant(0.0)}]


def test_a_refused_question_says_so_and_stays_out_of_the_valid_rate(go, server):
    server.script = lambda _: refusal(400, "This model's maximum context length is 8 tokens.")

    run = go(*sampler_of(Listed, kinds="qc"))

    assert [step["outcome"] for step in result(run)["steps"]] == ["context_overflow", "scored"]
    assert run.ledger.valid_rate == 1


@pytest.mark.parametrize("at_once", [False, True])
@pytest.mark.parametrize(
    ("budget", "kept", "ended_by", "bought"),
    [
        ("calls=2", "cpcqcc", "calls", 2),
        ("tokens=240", "cpcqcc", "tokens", 2),
        ("tokens=300", "cpcqcc", "tokens", 3),
        ("evaluations=3", "cpc", "evaluations", 1),
        ("calls=9", "cpcqccpc", "sampler", 3),
    ],
)
def test_the_cut_keeps_every_evaluation_before_the_call_that_it_refuses(
    go, server, at_once, budget, kept, ended_by, bought
):
    server.script = lambda _: returning(1)

    run = go(*sampler_of(Listed, kinds="cpcqccpc", at_once=at_once), f"budget.{budget}")

    assert (kinds(result(run)), result(run)["ended_by"], len(server.requests)) == (kept, ended_by, bought)
    [group] = compare_runs(run.journal.directory).document["problems"][0]["groups"]
    assert group["best"] == result(run)["best_score"] == 100 + kept.rindex("c")
    assert group["finished_early"] == (ended_by == "sampler")


def test_a_run_that_finished_early_is_short_only_above_its_budget(go):
    folder = go(*sampler_of(Listed, kinds="pp"), "budget.calls=5").journal.directory

    assert compare_runs(folder, at="calls=4").document["runs_compared"] == 1
    assert compare_runs(folder, at="calls=6").document["set_aside"][0]["reason"] == "short"


class Tuning(Sampler):
    width = 7

    def ask(self, rng):
        return Candidate(constant(rng.randrange(3)))


def test_a_hundred_evaluations_with_no_call_finish_a_run_unless_they_are_budgeted(go, server):
    idle = result(go(*sampler_of(Tuning), "budget.calls=5"))
    extended = result(go(*sampler_of(Tuning), "budget.calls=5", "budget.evaluations=130"))

    assert (len(idle["steps"]), idle["status"], idle["ended_by"]) == (100, "finished", "idle")
    assert (len(extended["steps"]), extended["ended_by"], server.requests) == (130, "evaluations", [])


class OwnWords(Sampler):
    def search(self, initial, rng):
        chat = [{"role": "system", "content": "Be bold."}, {"role": "user", "content": "return 3"}]
        yield Proposal([initial], inspirations=[initial], messages=chat, sampling={"temperature": 1.5})
        yield Proposal()


def test_a_proposal_may_bring_its_messages_or_start_from_the_task(go, server):
    server.script = lambda _: returning(7)

    own, fresh = result(go(*sampler_of(OwnWords), "mode=edit"))["steps"]

    assert server.requests[0] == {**own["parameters"], "messages": own["prompt_messages"]}
    assert (own["prompt_messages"][0]["content"], own["parameters"]["temperature"]) == ("Be bold.", 1.5)
    assert (own["parents"], own["inspirations"], own["model"]) == ([-1], [-1], "default")
    prompt = fresh["prompt_messages"][0]["content"]
    assert "Return a good number." in prompt and "`solve()`" in prompt and "return 0.0" not in prompt
    assert (fresh["parents"], fresh["mode"], fresh["score"]) == ([], "full_rewrite", 7)


def test_a_template_that_needs_a_parent_says_so(go):
    run = go(*sampler_of(OwnWords), "prompt.template='{{ parent.code }}'")

    assert "has no parents" in run.error


def test_a_generators_trials_depend_on_neither_timing_nor_budget(go, server):
    short = result(go(*sampler_of(Mixed), "budget.calls=7", name="short", room=1))
    server.script = unevenly(climbing)
    long = result(go(*sampler_of(Mixed), "budget.calls=12", name="long"))

    assert (kinds(short), kinds(long)) == ("qppc" * 2 + "q", "qppc" * 4)
    assert trials_of(long)[:9] == trials_of(short)


class Wide(Sampler):
    def search(self, initial, rng):
        assert (yield []) == []
        requests = [Question(f"return {n}") for n in range(6)]
        trials = yield requests
        assert [trial.proposal for trial in trials] == requests


def test_a_list_runs_at_once_and_comes_back_in_its_own_order(go, server):
    server.script = lambda request: Answer(
        "Yes.", delay_s=1 - int(request["messages"][0]["content"][-1]) / 10
    )

    run = go(*sampler_of(Wide), "tell_order=finished")

    assert (run.status, server.most_in_flight) == ("finished", 6)


class Mistaken(Sampler):
    def __init__(self, mistake: int):
        self.mistake = mistake

    def search(self, initial, rng):
        trial = yield Proposal([initial])
        if self.mistake == 0:
            random.Random().choice([])  # IndexError
        if self.mistake == 1:
            yield trial  # yielded a Trial
        if self.mistake == 2:
            yield [Proposal(initial)]  # `parents` is a Program
        yield from self.helper()

    def helper(self):
        yield Question("Why?", model="chep")  # `chep`, which the run does not have


@pytest.mark.parametrize("mistake", range(4))
def test_a_mistake_in_a_generator_names_its_line(go, mistake):
    source, first = inspect.getsourcelines(Mistaken)
    line, cause = [(n, text.split("# ")[1].strip()) for n, text in enumerate(source, first) if "# " in text][
        mistake
    ]

    run = go(*sampler_of(Mistaken, mistake=mistake))

    assert run.journal.end.ended_by == "sampler_error"
    assert f"test_requests.py, line {line}:" in run.error and cause in run.error


class ExactlyThree(Sampler):
    """As one could be written when a run never asked beyond its calls, with names that are now the base's."""

    def start(self, initial):
        self.plan, self.finished = [Proposal([initial])] * 3, []

    def search(self):
        return self.plan.pop()

    def ask(self, rng):
        return self.search()

    def tell(self, trial):
        super().tell(trial)
        self.finished.append(trial)


def test_a_sampler_with_nothing_beyond_its_budget_is_not_at_fault(go):
    found = result(go(*sampler_of(ExactlyThree), "budget.calls=3"))

    assert (found["status"], found["ended_by"], len(found["steps"])) == ("finished", "calls", 3)


@pytest.mark.parametrize(
    "target", ["autoresearch_bench.samplers.IslandsSampler", f"{Mixed.__module__}.Mixed"]
)
def test_a_sampler_inside_another_makes_the_trials_that_it_makes_alone(go, target):
    alone = go("~sampler", f"sampler._target_={target}", "budget.calls=10", name="alone")
    inside = go(*sampler_of(Wrapper, inner=f"{{_target_:{target}}}"), "budget.calls=10", name="inside")

    assert trials_of(result(inside)) == trials_of(result(alone))
    assert inside.ledger.spend.calls == 10


class WithAHelper(Sampler):
    def search(self):
        return Proposal([self.best])


class InBatches(WithAHelper):
    """`finished` is its own word for a batch that is all out."""

    def start(self, initial):
        self.best = initial

    def ask(self, rng):
        was_out, self.finished = self.finished, True
        return None if was_out else self.search()

    def tell(self, trial):
        self.best, self.finished = trial.program, False


@pytest.mark.parametrize("sampler", [InBatches, type("Wider", (InBatches,), {"width": 2})])
def test_a_samplers_own_use_of_the_newer_names_changes_nothing(go, server, sampler, monkeypatch):
    monkeypatch.setitem(globals(), sampler.__name__, sampler)
    server.script = lambda request: returning(request["seed"])

    steps = result(go(*sampler_of(sampler), "budget.calls=3"))["steps"]

    assert (InBatches.width, [step["parents"] for step in steps]) == (1, [[-1], [0], [1]])


class Chatting(Sampler):
    def search(self, initial, rng):
        message, questions = {"role": "user", "tool_calls": ()}, []
        for number in range(3):
            message["content"] = f"return {number}"
            questions.append(Question((message,)))
        yield questions


def test_messages_are_sent_as_they_were_when_asked_for_and_replay_as_the_same(go):
    go(*sampler_of(Chatting), "budget.calls=2")

    steps = result(go(*sampler_of(Chatting), "budget.calls=3"))["steps"]

    assert [step["prompt_messages"][0]["content"] for step in steps] == ["return 0", "return 1", "return 2"]


class BadFromTheStart(Sampler):
    def search(self, initial, rng):
        yield "What limits it?"


class BadAtTheEnd(Sampler):
    def search(self, initial, rng):
        yield Candidate((yield Proposal([initial])).program)


@pytest.mark.parametrize("sampler", [BadFromTheStart, BadAtTheEnd])
def test_a_bad_request_is_named_before_the_first_call_and_after_the_last(go, sampler):
    run = go(*sampler_of(sampler), "budget.calls=1")

    assert f"line {sampler.search.__code__.co_firstlineno + 1}:" in run.error


def test_a_run_that_its_evaluations_ended_is_short_of_all_that_its_calls_allow(go):
    folder = go(*sampler_of(Listed, kinds="pccc"), "budget.evaluations=2").journal.directory

    assert compare_runs(folder, at="calls=1").document["set_aside"][0]["reason"] == "short"
