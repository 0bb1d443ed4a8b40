"""Shows progress on standard error: a live table on a terminal, plain lines in a pipe."""

import logging
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path

from autoresearch_bench.cli.sweep.advice import warn_about
from autoresearch_bench.cli.sweep.ceilings import concurrency_notes, summarise_ceilings
from autoresearch_bench.cli.sweep.summary import view_command
from autoresearch_bench.core import counted, percent, table
from autoresearch_bench.engine import Run
from autoresearch_bench.reports.wording import Format, distinct_format
from autoresearch_bench.sweep import Display

logger = logging.getLogger(__name__)

_LINE_EVERY_S = 10.0
_BAR = 20


def open_display() -> AbstractContextManager[Display]:
    return LiveTable().shown() if sys.stderr.isatty() else nullcontext(PlainLines())


class PlainLines:
    """Logs a line when a run finds a better program or ends, and otherwise one now and then."""

    def __init__(self) -> None:
        self._shown: dict[Run, tuple[tuple[str | None, float | None], float]] = {}

    def begin(self, directory: Path, runs: Sequence[Run]) -> None:
        logger.info(f"Sweep {directory.name}: {counted(len(runs), 'run')}")
        _announce(directory, runs)

    def update(self, run: Run) -> None:
        warn_about(run)
        state, now = (run.status, run.ledger.best_score), time.monotonic()
        before, shown_at = self._shown.get(run, (None, now))
        if state != before or now - shown_at >= _LINE_EVERY_S:
            self._shown[run] = state, now
            show = distinct_format([run.ledger.best_score, before[1] if before else None])
            calls, best, valid = _figures(run, show)
            status = f", {run.status}" if run.status else ""
            logger.info(f"{run.spec.name}: {calls} calls, best {best}, valid {valid}{status}")


class LiveTable:
    """Draws a table of the runs on a terminal."""

    def __init__(self) -> None:
        from rich.console import Console

        self._runs: Sequence[Run] = ()
        self._console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)

    @contextmanager
    def shown(self) -> Iterator[Display]:
        from rich.live import Live

        with Live(console=self._console, get_renderable=self._render, transient=True):
            yield self

    def begin(self, directory: Path, runs: Sequence[Run]) -> None:
        self._runs = runs
        _announce(directory, runs)

    def update(self, run: Run) -> None:
        warn_about(run)  # The table itself reads the runs each time that it is drawn.

    def _render(self) -> str:
        if not self._runs:
            return "Starting..."
        room = max(3, self._console.height - 4)
        shown = self._runs
        if len(shown) > room:
            shown = sorted(shown, key=lambda run: (run.status is not None, not run.ledger.spend.calls))[:room]
        show = distinct_format(run.ledger.best_score for run in shown)
        rows = [(run.spec.name, _bar(run), *_figures(run, show), run.status or "") for run in shown]
        ended = sum(run.status is not None for run in self._runs)
        calls = sum(run.ledger.spend.calls for run in self._runs)
        lines = table(["run", "", "calls", "best", "valid", ""], rows).splitlines()
        lines.append(f"{ended} of {len(self._runs)} runs ended, {calls} calls")
        return "\n".join(line[: self._console.width] for line in lines)


def _announce(directory: Path, runs: Sequence[Run]) -> None:
    configs = [run.spec.config for run in runs]
    logger.info(f"To follow it in a browser: {view_command(directory)}")
    logger.info(summarise_ceilings(configs))
    for note in concurrency_notes(configs):
        logger.warning(note)


def _figures(run: Run, show: Format) -> tuple[str, str, str]:
    ledger, limit = run.ledger, run.spec.config.budget.calls
    calls = ledger.spend.calls
    return f"{calls}/{limit}" if limit else str(calls), show(ledger.best_score), percent(ledger.valid_rate)


def _bar(run: Run) -> str:
    spend = run.ledger.spend
    share = max(getattr(spend, unit) / limit for unit, limit in run.spec.config.budget if limit)
    return ("━" * int(min(share, 1) * _BAR)).ljust(_BAR, "·")
