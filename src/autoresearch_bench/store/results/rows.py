"""Flattens runs and their trials into the rows that `load_results` returns."""

from collections.abc import Iterator
from typing import Any

from autoresearch_bench.config import flatten, unpriced_models
from autoresearch_bench.store.files import pick
from autoresearch_bench.store.journal.ledger import UNITS
from autoresearch_bench.store.results.exchange_text import prompt_text, reply_text
from autoresearch_bench.store.results.run_result import RunResult
from autoresearch_bench.store.results.transcript import Entry, Transcript


def run_row(run: RunResult) -> dict[str, Any]:
    """Returns a run's scores, spend and settings as one flat row."""
    ledger = run.ledger()
    by_model = {name: spend for name, spend in ledger.totals(unpriced_models(run.config)).items() if name}
    return {
        **_identity(run),
        **pick(run, "status", "error", "ended_by", "maximize", "initial_score", "best_score", "best_step"),
        "recheck_score": run.recheck.score if run.recheck else None,
        "test_score": run.test_score,
        "valid_rate": ledger.valid_rate,
        "starved": sum(run.starved.values()),
        **{unit: ledger.total(unit) for unit in UNITS},
        **flatten(by_model if run.config.get("models") else {}, "spend_by_model."),
        **flatten((run.start and run.start.spend) or {}, "inherited."),
        "best_code": run.best_code,
        "path": str(run.path),
        **flatten(run.config, "config."),
    }


def step_rows(run: RunResult, *, texts: bool = False) -> Iterator[dict[str, Any]]:
    """Yields a row for each trial. `texts` adds its prompt, reply and code."""
    transcript = Transcript(run)
    ledger, identity = run.new_ledger(), _identity(run)
    for step in ledger.fold(run.steps):
        test = run.test_of(ledger.best_step)
        yield {
            **identity,
            **pick(step, "step", "kind"),
            "step_model": step.model,
            **pick(step, "parents", "outcome", "error", "score"),
            "best_score": ledger.best_score,
            "test_score": test.score if test else None,
            "tokens": step.total_tokens,
            **pick(step, "usd", "cpu_s", "starved"),
            **flatten(step.metrics, "metrics."),
            **(_texts(transcript.entry(step.step)) if texts else {}),
        }


def _texts(entry: Entry) -> dict[str, str | None]:
    return {
        "prompt": prompt_text(entry) or None,
        "reasoning": entry.get("reasoning_content"),
        "reply": reply_text(entry) or None,
        "code": entry.get("generated_code"),
        "feedback": entry.get("feedback"),
    }


def _identity(run: RunResult) -> dict[str, Any]:
    return {
        "sweep": run.sweep,
        "run": run.name,
        "problem": run.problem,
        "model": run.model,
        "sampler": run.sampler_type,
        "mode": run.sampler_mode,
        "seed": run.seed,
    }
