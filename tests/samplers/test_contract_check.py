import itertools
import random
from dataclasses import replace

import numpy as np
import pytest

from autoresearch_bench import Candidate, Proposal, Question, Sampler
from autoresearch_bench.core.errors import BenchError
from autoresearch_bench.samplers.contract_check import check_sampler
from autoresearch_bench.samplers.validation import check_request
from tests.support.simulated_search import program

SHARED = itertools.count()


class Sound(Sampler):
    width = 3

    def start(self, initial):
        super().start(initial)
        self.pool = [initial]

    def ask(self, rng):
        return Proposal([self.choose(rng)])

    def choose(self, rng):
        return rng.choice(self.pool)

    def tell(self, trial):
        if trial.score is not None:
            self.pool.append(trial.program)


class WaitsForASuccess(Sound):
    asked = 0

    def ask(self, rng):
        self.asked += 1
        return None if self.asked > 20 and len(self.pool) == 1 else super().ask(rng)


def variant(**members):
    return type("Variant", (Sound,), members)


def weighted(self, rng):
    return rng.choices(self.pool, [1 if p.score is None else p.fitness for p in self.pool])[0]


def normalised(self, rng):
    scores = [p.fitness for p in self.pool[1:]]
    return self.pool[int(scores[0] / (max(scores) - min(scores)) > 1)] if len(scores) > 1 else self.initial


def sharing(self, rng):
    return Proposal([self.initial], instructions=str(next(SHARED)))


def editing_the_last(self, rng):
    if last := getattr(self, "last", None):
        last.parents.append(self.initial)
    self.last = Proposal([self.initial])
    return self.last


BROKEN = {
    "global generator": (variant(choose=lambda self, rng: random.choice(self.pool)), "global random"),
    "numpy's generator": (variant(tell=lambda self, trial: np.random.rand()), "global random"),
    "own generator": (variant(choose=lambda self, rng: random.Random().choice(self.pool)), "differ at trial"),
    "shared state": (variant(ask=sharing), "could not be resumed"),
    "stalls": (variant(ask=lambda self, rng: None), "no trial open"),
    "waits for a success": (WaitsForASuccess, "every trial fails.*no trial open"),
    "expects a program": (variant(tell=lambda self, trial: trial.program.code), "AttributeError"),
    "expects an initial score": (variant(tell=lambda self, trial: self.initial.score + 1), "has no score"),
    "expects positive scores": (variant(choose=weighted), "scores are negative"),
    "expects no ties": (variant(choose=normalised), "scores are zero.*ZeroDivisionError"),
    "compares scores": (
        variant(choose=lambda self, rng: max(self.pool, key=lambda p: p.score or 0)),
        "Compare `fitness`",
    ),
    "invents a program": (
        variant(choose=lambda self, rng: replace(self.initial, code="x")),
        "neither `start`",
    ),
    "edits a proposal": (variant(ask=editing_the_last), "changed a proposal"),
    "returns a program": (variant(ask=lambda self, rng: self.initial), "returned a Program"),
    "has no width": (variant(width=0), "width should be"),
    "has no ask": (Sampler, "NotImplementedError"),
    "is no sampler": (object, "not a subclass"),
}


def test_a_sound_sampler_passes():
    assert check_sampler(Sound, trials=60) is None


@pytest.mark.parametrize("fault", BROKEN)
def test_a_broken_sampler_is_caught(fault):
    cls, message = BROKEN[fault]
    with pytest.raises(AssertionError, match=message):
        check_sampler(cls, trials=60)


def test_it_wants_a_new_sampler_each_time():
    sampler = Sound()
    with pytest.raises(AssertionError, match="same sampler twice"):
        check_sampler(lambda: sampler)
    with pytest.raises(TypeError, match="a class or a function"):
        check_sampler(sampler)


def test_a_sampler_that_reads_metrics_is_given_them():
    reads = variant(tell=lambda self, trial: trial.score is None or trial.metrics["size"])
    check_sampler(reads, trials=20, metrics={"size": 3})
    with pytest.raises(AssertionError, match="KeyError: 'size'"):
        check_sampler(reads, trials=20)


PARENT = program(0, 1.0)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"model": 3}, "not the name of one of the run's models"),
        ({"messages": "Hello"}, "not a list of messages"),
        ({"messages": [{"content": "Hello"}]}, "not a list of messages"),
        ({"parents": PARENT}, "`parents` is a Program"),
        ({"parents": {1: PARENT}.values()}, "should be a list"),
        ({"inspirations": [None]}, "`inspirations` holds a NoneType"),
        ({"errors": "oops"}, "`errors` is a str"),
        ({"instructions": ["a"]}, "not text"),
        ({"mode": "edits"}, "Did you mean `edit`"),
        ({"sampling": 0.5}, "not a dict"),
        ({"sampling": {"n": 4}}, "belongs to the run"),
        ({"sampling": {"temperature": float("nan")}}, "JSON"),
    ],
)
def test_a_malformed_proposal_is_named(fields, message):
    with pytest.raises(BenchError, match=message):
        check_request(Proposal(**{"parents": [PARENT], **fields}))


class Reflecting(Sampler):
    def search(self, initial, rng):
        for _ in range(10):
            advice = yield Question(initial.code, model="cheap")
            trials = yield [Proposal(instructions=self.read(advice)), Candidate(initial.code, [initial])]
            assert trials[1].program.code == initial.code and trials[1].model is None

    def read(self, advice):
        return advice.reply.content


class Trusting(Reflecting):
    def read(self, advice):
        return advice.reply.content.strip()


class CountingDollars(Reflecting):
    def read(self, advice):
        return f"{advice.usd:.2f}"


def test_a_generator_may_ask_for_anything_and_return():
    assert check_sampler(Reflecting) is None


@pytest.mark.parametrize(
    ("sampler", "situation"), [(Trusting, "trials fail"), (CountingDollars, "no prices")]
)
def test_a_mistake_in_a_generator_is_found_with_its_line(sampler, situation):
    line = sampler.read.__code__.co_firstlineno + 1
    with pytest.raises(AssertionError, match=f"{situation}.*test_contract_check.py, line {line}"):
        check_sampler(sampler)
