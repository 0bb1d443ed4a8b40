"""Renders the state of some runs, and their errors, as text."""

from collections import Counter
from collections.abc import Iterator, Sequence

from autoresearch_bench.analysis import RunState, StartedRunState, StrategyErrors, SweepOverview
from autoresearch_bench.core import INITIAL, counted, grouped, number, one_line, percent, plain, table
from autoresearch_bench.reports.wording import Format, distinct_format
from autoresearch_bench.store import EARLY_ENDS

LOG_LINES = 5


def overview_text(sweeps: Sequence[SweepOverview]) -> str:
    return "\n\n".join("\n".join(_sweep_lines(sweep)) for sweep in sweeps)


def _sweep_lines(sweep: SweepOverview) -> Iterator[str]:
    statuses = Counter(run.status for run in sweep.runs)
    counts = ", ".join(f"{count} {status}" for status, count in statuses.items())
    yield one_line(f"{sweep.sweep}: {counted(len(sweep.runs), 'run')}, {counts}.")
    started = [run for run in sweep.runs if isinstance(run, StartedRunState)]
    show = distinct_format(s for run in started for s in (run.initial_score, run.best_score, run.test_score))
    rows = [_row(run, show) for run in sweep.runs if run.status != "not needed"]
    columns = max(rows, key=len)  # A run that has not started lacks most of them.
    headers = [name for name in columns if any(row.get(name, "-") != "-" for row in rows)]
    yield ""
    yield table(headers, ([row.get(name, "-") for name in headers] for row in rows))
    for error, alike in grouped((run for run in started if run.error), lambda run: run.error).items():
        others = f" and {len(alike) - 1} more" if alike[1:] else ""
        yield one_line(
            f"{alike[0].run}{others} {'ended' if alike[0].status == 'finished' else 'failed'}. {error}"
        )
    for run in started:
        if ending := early_end(run):
            yield plain(f"{run.run} finished early. {ending}")
    if lines := error_lines(sweep.strategies):
        yield from ["", *lines]


def early_end(run: StartedRunState) -> str | None:
    """Says how a framework stopped before its budget was spent, and quotes the end of its log."""
    if run.ended_by not in EARLY_ENDS:
        return None
    log_tail = (run.log or "").rstrip().splitlines()[-LOG_LINES:]
    return "\n  ".join([f"Its command {EARLY_ENDS[run.ended_by]}.", *log_tail])


def _row(run: RunState, show: Format) -> dict[str, object]:
    known: dict[str, object] = {"run": run.run, "status": run.status}
    if not isinstance(run, StartedRunState):
        return known
    spent = (f"{_amount(run.spend[unit])}/{_amount(limit)} {unit}" for unit, limit in run.budget.items())
    return known | {
        "spent": ", ".join(spent),
        "valid": percent(run.valid_rate),
        "initial": show(run.initial_score),
        "best": show(run.best_score),
        "at trial": {None: "-", INITIAL: "initial"}.get(run.best_step, run.best_step),
        "test": show(run.test_score),
    }


def _amount(value: float | None) -> str:
    return str(value) if isinstance(value, int) else number(value)


def error_lines(strategies: Sequence[StrategyErrors]) -> list[str]:
    """Returns a table of errors for each strategy that had any."""
    lines = []
    for it in strategies:
        if not (it.failed or it.cut_off):
            continue
        lines.append(one_line(f"{it.strategy}: {it.failed:,} of {counted(it.trials, 'trial')} failed"))
        rows = [
            [f"{error.count:,}", error.outcome, f"{error.example.run} {error.example.index}", error.message]
            for error in it.errors
        ]
        if rest := it.failed - sum(error.count for error in it.errors):
            rows.append([f"{rest:,}", "other", "", ""])
        errors = table(["count", "outcome", "example", "error"], rows).splitlines() if rows else []
        lines += [f"  {line}" for line in errors]
        if it.calls:
            # A framework's call and its program are two trials, so only this compares with a sampler.
            rate, calls = it.outcomes.get("scored", 0) / it.calls, counted(it.calls, "call")
            lines.append(f"  {calls}: {rate:.2f} scored programs for each, and {it.cut_off:,} cut off.")
    return lines
