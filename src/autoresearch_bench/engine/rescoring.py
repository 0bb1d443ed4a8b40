"""Scores starved programs again, so that a comparison can tell whether a busy machine decided it.

A trial keeps its first outcome, since later trials were built on it. The new one is a `rescore` beside it.
"""

from autoresearch_bench.core import grouped
from autoresearch_bench.engine.meter import Meter
from autoresearch_bench.runtime import gather_or_cancel
from autoresearch_bench.store import Journal, Reevaluation, starved_besides_trials, still_starved


def has_starved_work(journal: Journal, trials: int) -> bool:
    """Tells whether a program among the first `trials`, a recheck or a test is still starved."""
    return bool(still_starved(journal, trials) or starved_besides_trials(journal))


async def rescore_starved(meter: Meter) -> None:
    """Evaluates each program that is still starved once more, under the seeds that its trial had."""
    journal = meter.journal

    async def rescore(code: str, indices: list[int]) -> None:
        later = journal.evaluation_of(code)
        evaluations = [later.evaluation] if later else await meter.evaluate_seeds("repeat", code)
        for index in indices:
            journal.append(Reevaluation("rescore", index, evaluations))

    def code_of(index: int) -> str:
        record = journal.evaluation(index)
        assert record and record.code is not None, "only a program can be starved"
        return record.code

    by_program = grouped(still_starved(journal, meter.ledger.trials), code_of)
    await gather_or_cancel(rescore(code, indices) for code, indices in by_program.items())
