"""Tells the user early what is wasting calls, and afterwards what held the sweep back."""

import logging
from collections.abc import Sequence

from autoresearch_bench.config import qualify_setting_names
from autoresearch_bench.core import INITIAL, counted
from autoresearch_bench.engine import Run
from autoresearch_bench.store import starved_besides_trials, still_starved
from autoresearch_bench.sweep import Utilisation

logger = logging.getLogger(__name__)

_ENOUGH_TO_TELL = 4
_UNUSABLE = ("truncated", "no_code", "edit_failed", "context_overflow", "refused")
_RELIEF = "End other work on it or lower evaluation.max_workers"
_BUSY = 0.8
_CROWDED = 0.2


def warn_about(run: Run) -> None:
    """Logs what is going wrong in a run so far. `launch` drops the repeats."""
    if (initial := run.meter.initial) and (evaluation := initial.evaluation).score is None:
        problem = run.spec.problem.id
        logger.warning(
            f"The initial program of {problem} has no score ({evaluation.outcome}): {evaluation.error}"
        )
    for warning in filter(None, (about_replies(run), about_first_starvation(run))):
        logger.warning(warning)


def about_replies(run: Run) -> str | None:
    """Returns advice if most of a run's replies so far held no usable program."""
    config, calls, outcomes = run.spec.config, run.ledger.attempts, run.ledger.outcomes
    unusable = {outcome: count for outcome, count in outcomes.items() if outcome in _UNUSABLE}
    if (calls < _ENOUGH_TO_TELL and run.status is None) or 2 * sum(unusable.values()) <= calls:
        return None
    commonest = max(unusable, key=unusable.__getitem__)
    names = [config.all_models[name].name for name in run.ledger.spend_by_model]
    subject = f"Most replies of {' and '.join(map(str, names))}"
    if commonest == "truncated":
        limits = [
            qualify_setting_names(name, f"model.max_tokens from {config.all_models[name].max_tokens}")
            for name in run.ledger.spend_by_model
        ]
        return f"{subject} are cut off at the token limit. Raise {' or '.join(limits)}."
    if commonest == "context_overflow":
        setting = "model.context" if config.model.embedded else "the server's context (vLLM: --max-model-len)"
        return f"Most prompts do not fit {config.model.name}. Raise {setting}, or lower model.max_tokens."
    if commonest == "refused":
        return f"The server refuses most requests to {config.model.name}. Read its words with `view`."
    if commonest == "edit_failed":
        return f"{subject} hold edits that do not apply. Try mode=full_rewrite."
    if "reasoning parser" in run.meter.last_errors.get("no_code", ""):
        return f"{subject} have their code in the reasoning field. Check the server's reasoning parser."
    return f"{subject} hold no program. Read them with `view`, and adjust prompt.template or mode."


def about_first_starvation(run: Run) -> str | None:
    if not run.ledger.starved:
        return None
    return (
        f"The machine is starved: programs wait for their cores, which counts against their time. {_RELIEF}."
    )


def about_starvation(runs: Sequence[Run]) -> str | None:
    counts = [
        sum(index != INITIAL for index in still_starved(run.journal, run.ledger.trials))
        + starved_besides_trials(run.journal)
        for run in runs
    ]
    if not any(counts):
        return None
    return (
        f"The machine was starved: {counted(sum(counts), 'evaluation')} in "
        f"{counted(sum(map(bool, counts)), 'run')} waited too long for cores in every try, so "
        f"the scores may be too poor. {_RELIEF}, and `resume` the sweep, which scores them again."
    )


def about_bottleneck(use: Utilisation, *, embedded: bool) -> str:
    figures = (
        f"Model slots ({use.slots}) were {use.slots_busy:.0%} busy, "
        f"and evaluators ({use.workers}) {use.workers_busy:.0%}."
    )
    if use.workers_busy >= _BUSY and use.workers_waiting >= _CROWDED:
        return (
            f"{figures} Evaluations lacked their cores for {use.workers_waiting:.0%} of their time, so more "
            "workers would not help: end other work on the machine, or add nodes."
        )
    if use.workers_busy >= _BUSY:
        return f"{figures} Evaluation was the limit: raise evaluation.max_workers or add nodes."
    if use.slots_busy >= _BUSY:
        fix = "model.threads, or use a server" if embedded else "model.max_concurrency if the server has room"
        return f"{figures} The model was the limit: raise {fix}."
    return f"{figures} Both had room: more seeds in the sweep, or a wider sampler, would cost little time."
