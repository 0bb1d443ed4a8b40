"""Writes the explorer: one HTML file that needs no network.

A run's texts can be hundreds of megabytes. They are stored in compressed chunks, which the browser keeps
as inert text until a trial is selected. Only the list of trials is parsed when a run is opened.
"""

import base64
import gzip
import hashlib
import json
from collections.abc import Iterator, Sequence
from importlib import resources

import jinja2

from autoresearch_bench.analysis import run_state
from autoresearch_bench.core import INITIAL, one_line, plain, timestamp
from autoresearch_bench.reports.overview import early_end
from autoresearch_bench.reports.viewer.trial import sections
from autoresearch_bench.store import Redactor, RunResult, Transcript, commonest_errors, kind_of

TRIALS_PER_CHUNK = 16
MAX_ERROR_IN_LIST = 120


def explorer_page(runs: Sequence[RunResult], first_trial: int | None = None) -> Iterator[str]:
    """Yields the page in pieces, so that only one chunk of texts is in memory at a time."""
    files = resources.files(__package__)
    template, style, *scripts = (
        (files / "page" / name).read_text("utf-8")
        for name in ("explorer.html.jinja", "explorer.css", "tree.js", "chart.js", "explorer.js")
    )
    script = "\n".join(scripts)
    several_sweeps = len({run.sweep_id for run in runs}) > 1
    redactor = Redactor.for_runs(run.config for run in runs)
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    return environment.from_string(template).generate(
        names=[plain(f"{run.sweep}/{run.name}" if several_sweeps else run.name) for run in runs],
        first_trial=first_trial,
        chunk_size=TRIALS_PER_CHUNK,
        blocks=(block for position, run in enumerate(runs) for block in _blocks(position, run, redactor)),
        style=style,
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _blocks(position: int, run: RunResult, redactor: Redactor) -> Iterator[tuple[str, str]]:
    """Yields the id and content of each block of a run's data: its outline, then its texts."""
    transcript = Transcript(run)
    yield f"run-{position}", _compress(redactor.texts(_outline(run, transcript)))
    indices = range(INITIAL, len(run.steps))
    for chunk, start in enumerate(range(0, len(indices), TRIALS_PER_CHUNK)):
        texts = [sections(transcript, index) for index in indices[start : start + TRIALS_PER_CHUNK]]
        yield f"texts-{position}-{chunk}", _compress(redactor.texts(texts))


def _outline(run: RunResult, transcript: Transcript) -> dict[str, object]:
    """Returns what the page shows of a run before a trial is selected."""
    errors = commonest_errors([run], None)
    error_of = {kind_of(run.steps[group.example.index]): place for place, group in enumerate(errors)}
    tests = {test.step: test.outcome if test.score is None else test.score for test in run.tests}
    trials = [
        {
            "index": step.step,
            "outcome": step.outcome,
            "score": step.score,
            "parents": step.parents,
            "error": one_line((step.error or "")[:MAX_ERROR_IN_LIST]),
            "error_kind": None if step.step == INITIAL else error_of.get(kind_of(step)),
            "test": tests.get(step.step),
        }
        for step in [transcript.step(INITIAL), *run.steps]
    ]
    state = run_state(run)
    date = timestamp(run.started_at)[:10]
    facts = [run.problem, run.sampler_type, run.model, f"seed {run.seed}", run.sweep, date]
    return {
        "facts": list(map(plain, facts)),
        "status": state.status,
        "spend": state.spend,
        "outcomes": state.outcomes,
        "best_step": state.best_step,
        "error": plain(run.error or early_end(state) or ""),
        "maximize": run.maximize,
        "winners": run.ledger().winners,
        "errors": [{"outcome": it.outcome, "message": plain(it.message), "count": it.count} for it in errors],
        "trials": trials,
    }


def _compress(value: object) -> str:
    """Encodes a value as gzipped JSON in base64, which HTML cannot take for markup."""
    return base64.b64encode(gzip.compress(json.dumps(value).encode(), compresslevel=3, mtime=0)).decode()
