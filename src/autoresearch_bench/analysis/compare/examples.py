"""Picks the trials that a report shows in full: a row's best program, and examples of its errors."""

import difflib
from dataclasses import replace

from autoresearch_bench.analysis.compare.report import Ancestor, FailedTrial, Winner, finite
from autoresearch_bench.analysis.compare.truncation import TruncatedRun
from autoresearch_bench.core import INITIAL
from autoresearch_bench.store import ErrorGroup, Example, commonest_errors

ERRORS_SHOWN = 3
MAX_TEXT = 8000
"""Characters of an example's error, prompt or reply."""


def winner(runs: list[TruncatedRun], quotes: bool) -> Winner | None:
    """Returns the best program of the runs. The test never picks it, or it would not be held out."""
    by_search = runs[0].score_kind == "test"
    run = max(runs, key=lambda run: run.fitness_of(run.best_score if by_search else run.score)[0])
    if run.best_score is None:
        return None
    result, index = run.result, run.best_trial
    return Winner(
        run=run.name,
        seed=result.seed,
        trial=index,
        score=finite(run.best_score),
        test_score=finite(run.test_score),
        metrics={} if index == INITIAL else dict(run.trials[index].metrics),
        code=result.programs.get(index, result.best_code if index == result.best_step else None) or None,
        suffix=result.suffix,
        ancestry=_ancestry(run) if quotes else [],
    )


def common_errors(runs: list[TruncatedRun], quotes: bool) -> list[ErrorGroup[FailedTrial]]:
    """Returns the most common errors of the trials before the cutoff."""
    results = [replace(run.result, name=run.name, steps=run.trials) for run in runs]
    errors = commonest_errors(results, ERRORS_SHOWN)
    return [ErrorGroup(it.outcome, it.message, it.count, _failed_trial(it.example, quotes)) for it in errors]


def _ancestry(run: TruncatedRun) -> list[Ancestor]:
    """Traces the winner back through the parent that each trial rewrote or edited. Oldest first."""
    line: list[Ancestor] = []
    index, programs = run.best_trial, run.result.programs
    while index != INITIAL:
        trial = run.trials[index]
        if not (trial.parents and INITIAL <= (parent := trial.parents[-1]) < index):
            return [Ancestor(index, finite(trial.score), trial.parents, None), *line[::-1]]
        change = _diff(programs.get(parent), programs.get(index))
        line.append(Ancestor(index, finite(trial.score), trial.parents, change))
        index = parent
    return [Ancestor(INITIAL, finite(run.result.initial_score), [], None), *line[::-1]]


def _diff(before: str | None, after: str | None) -> str | None:
    if before is None or after is None:
        return None
    diff = difflib.unified_diff(before.splitlines(), after.splitlines(), n=2, lineterm="")
    return "\n".join(list(diff)[2:])


def _failed_trial(example: Example, quotes: bool) -> FailedTrial:
    exchange = (example.prompt, example.reply) if quotes else ("", "")
    error, prompt, reply = map(_shortened, (example.error, *exchange))
    return FailedTrial(example.run, example.index, example.call_index, error, prompt, reply)


def _shortened(text: str) -> str:
    if len(text) <= MAX_TEXT:
        return text
    gap = f"[{len(text) - MAX_TEXT:,} characters are left out here. `show` prints the trial whole.]"
    return f"{text[: MAX_TEXT // 2]}\n{gap}\n{text[-MAX_TEXT // 2 :]}"
