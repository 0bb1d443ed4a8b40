"""Chooses the runs of each wave under `study.stop_early`."""

from collections.abc import Sequence

from autoresearch_bench.analysis.study import Study
from autoresearch_bench.engine import Run
from autoresearch_bench.store import RunFollower, RunResult, StoppingRule


class Waves:
    """Takes one launch through a study, wave by wave. It keeps nothing: each look reads the journals."""

    def __init__(self, rule: StoppingRule, runs: Sequence[Run]) -> None:
        self._runs = runs
        self._ended: dict[Run, RunResult] = {}
        self.study = Study(rule, [])

    def next_wave(self) -> list[Run]:
        """Returns the runs to start next, or none when the launch is done. No run may be under way.

        A run that failed in an earlier launch is tried again before its wave is judged.
        """
        untried = []
        for run in self._runs:
            if not (run.status or run.already_finished):
                untried.append(run)
            elif run not in self._ended and run.journal.launch:
                self._ended[run] = RunFollower(run.journal.directory).poll()
        self.study = study = Study(self.study.rule, self._ended.values())
        due = [run for run in untried if study.is_due(*_place(run))]
        # Mending a failed run can decide an earlier wave. Runs that had begun by then are still finished.
        return due or [run for run in untried if run.journal.launch]

    def needed_runs(self) -> list[Run]:
        """Returns the runs that have begun, or that a comparison may still need."""
        return [run for run in self._runs if run.journal.launch or not self.study.is_skipped(*_place(run))]


def _place(run: Run) -> tuple[str, int]:
    return run.spec.name, run.spec.config.seed
