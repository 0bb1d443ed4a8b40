"""Drives a sampler as the engine does, with a function in place of the model and the evaluator."""

import random
from collections import deque

from autoresearch_bench.core.hashing import derive_seed
from autoresearch_bench.core.records import DEFAULT_MODEL, INITIAL, Reply, fitness_of
from autoresearch_bench.core.trials import Program, Question, Trial


def program(index, score, code=None, maximize=True, **metrics):
    return Program(index, code or f"x = {index}\n", score, fitness_of(score, maximize), metrics)


def search(sampler, calls, child, seed=0, initial=None, answer=lambda index: ""):
    """`child(index, proposal, rng)` returns the trial's program, or None for a reply without one.

    `answer(index)` is the text of the reply, to a question too.
    """
    sampler.start(initial or program(INITIAL, 0.0))
    waiting, trials = deque(), []
    for index in range(calls):
        while len(waiting) < sampler.width and (asked := index + len(waiting)) < calls:
            if (request := sampler.ask(random.Random(derive_seed(seed, asked)))) is None:
                break
            waiting.append(request)
        if not waiting and sampler.finished:
            break
        request = waiting.popleft()
        if isinstance(request, Question):
            made, outcome = None, "answered"
        else:
            made = child(index, request, random.Random(derive_seed(seed, "child", index)))
            outcome = "no_code" if made is None else "crashed" if made.score is None else "scored"
        error = None if outcome in ("scored", "answered") else f"error {index}"
        text, model = answer(index), request.model or DEFAULT_MODEL
        trials.append(Trial(index, request, Reply(text), outcome, made, error, model, answer=text))
        sampler.tell(trials[-1])
    return trials


def scored(scores):
    """A `child` whose programs have these scores in turn, and then none."""
    return lambda index, *_: program(index, scores[index] if index < len(scores) else None)


def parent_indices(trials):
    """Of the program that each trial improves. None where it starts from the task."""
    return [trial.proposal.parents[-1].index if trial.proposal.parents else None for trial in trials]
