"""Sums up a launch: its table of runs, their errors, and what to do next."""

import shlex
import shutil
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from autoresearch_bench.analysis import errors_by_strategy
from autoresearch_bench.analysis.compare import build_report
from autoresearch_bench.cli.sweep import advice
from autoresearch_bench.config import qualify_setting_names
from autoresearch_bench.core import INITIAL, BenchError, cost_text, grouped, one_line, percent, table
from autoresearch_bench.engine import MAX_IDLE, Run
from autoresearch_bench.problems import known_direction
from autoresearch_bench.reports import error_lines
from autoresearch_bench.reports.wording import Format, distinct_format, progress_lines, refusal_notes
from autoresearch_bench.runtime import redact_url
from autoresearch_bench.sandbox import missing_module_advice
from autoresearch_bench.store import EARLY_ENDS, load_runs, median_of
from autoresearch_bench.sweep import Plan, SweepReport

_ERRORS_SHOWN = 3


def describe_report(plan: Plan, report: SweepReport) -> str:
    show = distinct_format(score for run in report.runs for score in _scores(run).values())
    rows = [_row(run, show) for run in report.runs]
    # These say nothing new of a run that has no test and one unpriced model, and asks only for proposals.
    shown = {
        "test": any(run.spec.problem.test for run in report.runs),
        "usd": any(run.ledger.spend.usd for run in report.runs),
        "evaluations": any(run.ledger.spend.calls != run.ledger.trials for run in report.runs),
    }
    headers = [name for name in rows[0] if shown.get(name, True)]
    lines = [table(headers, ([row[name] for name in headers] for row in rows)), ""]
    lines += [line for run in report.runs for line in (*_about_spend(run), *_about_test(run))]
    lines += dict.fromkeys(line for run in report.runs for line in _about_missing_module(run))
    lines += _about_errors(report)
    if starvation := advice.about_starvation(report.runs):
        lines.append(starvation)
    elif report.utilisation:
        embedded = all(run.spec.config.model.embedded for run in report.runs)
        lines.append(advice.about_bottleneck(report.utilisation, embedded=embedded))
    lines += report.regressions
    if report.study:
        if not report.signal:
            comparison = build_report(load_runs([Path(_relative(report.directory))], known_direction))
            lines += map(one_line, progress_lines(comparison))
        skipped = len(plan.runs) - len(report.runs)
        lines.append(f"The stopping rule spared {skipped:,} of {len(plan.runs):,} runs.")
    directory, command = shlex.quote(_relative(report.directory)), _command()
    lines.append(f"Files:    {_relative(report.directory)}")
    lines.append(f"View:     {view_command(report.directory)}")
    if len(report.runs) > 1:
        lines.append(f"Compare:  {command} compare {directory}")
    if report.tracked:
        lines.append(f"MLflow:   {command} ui {directory}")
    elif report.finished:
        uri = shlex.quote(redact_url(report.tracking_uri))
        lines.append(f"MLflow is behind. Fill it with: {command} import {directory} --tracking-uri {uri}")
    return "\n".join(lines)


def _about_errors(report: SweepReport) -> list[str]:
    if report.signal:
        return []  # Whoever pressed Ctrl-C should not wait for the journals to be read.
    try:
        runs = [run.result() for run in report.runs if run.journal.launch]
    except BenchError as error:
        return [f"The commonest errors could not be counted. {error}"]
    strategies = errors_by_strategy(runs, _ERRORS_SHOWN)
    lines = error_lines(strategies)
    for each in strategies:
        lines += map(one_line, refusal_notes(each.strategy, each.outcomes))
    overspend = {unit: sum(run.overspend.get(unit, 0) for run in runs) for unit in ("calls", "tokens", "usd")}
    if overspend["calls"]:
        lines.append(f"Overspend, which was paid for and is in no trial: {cost_text(overspend)}.")
    return [*lines, ""] if lines else []


def _row(run: Run, show: Format) -> dict[str, object]:
    ledger = run.ledger
    scores = {name: show(score) for name, score in _scores(run).items()}
    scores |= {purpose: "no score" for purpose, score in _reevaluations(run).items() if score is None}
    usd = ledger.total("usd") if run.spec.config.models else ledger.spend.usd
    step = "initial" if ledger.best_step == INITIAL else ledger.best_step
    return {
        "run": run.spec.name,
        "status": run.status or "not begun",
        "calls": ledger.spend.calls,
        "evaluations": ledger.spend.evaluations,
        "valid": percent(ledger.valid_rate),
        "initial": scores["initial"],
        "best": scores["best"],
        "at trial": "-" if ledger.best_score is None else step,
        "recheck": scores.get("recheck", "-"),
        "test": scores.get("test", "-"),
        "tokens": ledger.spend.tokens,
        "usd": "-" if usd is None else f"{usd:.4f}",
    }


def _scores(run: Run) -> dict[str, float | None]:
    initial = run.meter.initial.evaluation.score if run.meter.initial else None
    return {"initial": initial, "best": run.ledger.best_score, **_reevaluations(run)}


def _reevaluations(run: Run) -> dict[str, float | None]:
    """Returns the recheck and test scores of the run's best program, where it had those."""
    return {
        purpose: again.median(run.spec.problem.maximize)
        for (purpose, step), again in run.journal.reevaluations.items()
        if step == run.ledger.best_step
    }


def _about_test(run: Run) -> Iterator[str]:
    if test := run.journal.reevaluations.get(("test", run.ledger.best_step)):
        median = median_of(test.evaluations, run.spec.problem.maximize)
        if median.score is None:
            cause = one_line(median.error or "")[-200:]
            yield f"{run.spec.name}: its best program failed the test ({median.outcome}). {cause}"


def _about_missing_module(run: Run) -> Iterator[str]:
    problem, error = run.spec.problem, run.meter.initial.evaluation.error if run.meter.initial else None
    if hint := missing_module_advice(problem.evaluator, error):
        yield f"The initial program of {problem.id} failed: {one_line(error or '')[-200:]} {hint}"


def _about_spend(run: Run) -> Iterator[str]:
    name, start, end = run.spec.name, run.spec.start, run.journal.end
    if run.spec.config.models:
        by_model = run.ledger.spend_by_model.items()
        shares = (f"{model} {cost_text(spend._asdict())}" for model, spend in by_model)
        yield f"{name}, by model: {'; '.join(shares)}."
    if start:
        inherited = f", and inherits {cost_text(start.spend)}" if start.spend else ""
        yield f"{name} started from {start.source}{inherited}."
    if end and end.ended_by == "sampler":
        yield f"{name} finished early: its sampler had nothing more to ask."
    if end and end.ended_by == "sampler_error":
        yield f"{name} finished early, and keeps its best so far: its sampler failed."
    if end and end.ended_by == "idle":
        yield f"{name} finished early, at {MAX_IDLE} evaluations with no call. Set budget.evaluations."
    if end and end.ended_by in EARLY_ENDS:
        yield f"{name} finished early: its command {EARLY_ENDS[end.ended_by]}. See command.log in its folder."
    if any(start.from_checkpoint for start in run.journal.command_starts):
        yield f"{name} went on from its framework's checkpoint, so steps may be lost."


def describe_stop(report: SweepReport) -> str:
    failed = grouped((run for run in report.runs if run.error), lambda run: run.error)
    lines = [f"error: {report.error}"] if report.error else []
    for error, (first, *more) in failed.items():
        lines.append(f"error: {first.spec.name}{f' and {len(more)} more' if more else ''} failed. {error}")
    models = (pair for run in report.runs for pair in run.spec.config.all_models.items())
    keyed = {name for name, model in models if model.api_key}
    key = "".join(qualify_setting_names(name, " model.api_key=...") for name in sorted(keyed))
    resume = f"{_command()} resume {shlex.quote(_relative(report.directory))}{key}"
    return "\n".join([*lines, f"{'Interrupted. ' if report.signal else ''}To go on from here: {resume}"])


def view_command(directory: Path) -> str:
    return f"{_command()} view {shlex.quote(_relative(directory))}"


def _command() -> str:
    """Returns our command as the user can type it. `make run` leaves it off the PATH."""
    script = Path(sys.executable).with_name("autoresearch-bench")
    if not script.exists():
        return f"{shlex.quote(_relative(Path(sys.executable)))} -m autoresearch_bench"
    return script.name if shutil.which(script.name) == str(script) else shlex.quote(_relative(script))


def _relative(path: Path) -> str:
    with suppress(ValueError, OSError):
        return str(path.relative_to(Path.cwd()))
    return str(path)
