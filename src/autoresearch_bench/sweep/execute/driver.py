"""Drives every run of a sweep at once, on one event loop."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from autoresearch_bench.analysis.study import Study
from autoresearch_bench.core import BenchError, InfrastructureError
from autoresearch_bench.engine import ReplayMismatch, Run, StaleTrials, room_for_probes
from autoresearch_bench.frameworks import FrameworkHost
from autoresearch_bench.llm import ProbeAllowance, model_file
from autoresearch_bench.sweep.execute.folder import SweepFolder
from autoresearch_bench.sweep.execute.interrupts import run_interruptibly
from autoresearch_bench.sweep.execute.services import SweepServices, Utilisation
from autoresearch_bench.sweep.execute.waves import Waves
from autoresearch_bench.sweep.plan.planner import Plan
from autoresearch_bench.sweep.plan.stored_runs import START_AGAIN
from autoresearch_bench.tracking import Recorder, resolve_uri

_TREND_REVIEWER = "autoresearch_bench.analysis.trend.analyzer:review_sweep"
_SYNC_EVERY_S = 1.0
_RECORDING_AFTER_INTERRUPT_S = 3.0


class Display(Protocol):
    """Shows a sweep's progress. No method may block or raise, since that would stop paid work."""

    def begin(self, directory: Path, runs: Sequence[Run]) -> None:
        """Announces the sweep, once. A stopping rule may later take runs out of `runs`."""

    def update(self, run: Run) -> None:
        """Shows that the run has made progress, or has ended."""


@dataclass
class SweepReport:
    """How a launch went."""

    directory: Path
    tracking_uri: str
    runs: list[Run] = field(default_factory=list)
    """Without those that a stopping rule skipped."""
    error: str | None = None
    """An infrastructure fault that stopped the sweep before its runs began."""
    signal: int | None = None
    utilisation: Utilisation | None = None
    tracked: bool = False
    regressions: list[str] = field(default_factory=list)
    study: Study | None = None
    """Under a stopping rule, where each comparison stood at the last look."""

    @property
    def finished(self) -> bool:
        return self.error is None and all(run.status == "finished" and not run.error for run in self.runs)


def drive(plan: Plan, display: Display) -> SweepReport:
    """Runs the sweep. Raises BenchError only for a mistake that is found before anything is spent."""
    folder = SweepFolder(plan)
    try:
        models = (model for spec in plan.runs for model in spec.config.all_models.values())
        for name in {str(model.name) for model in models if model.embedded}:
            model_file(name)  # Here, where Ctrl-C can still end a download.
        driver = _Driver(plan, folder, display)
        driver.frameworks.install()
        driver.report.signal = run_interruptibly(driver.drive)
    except (BenchError, KeyboardInterrupt):
        folder.discard_if_unused()
        raise
    finally:
        folder.release()
    return driver.report


class _Driver:
    """Runs one launch. A run that fails stops no other, and the journals are recorded however it ends."""

    def __init__(self, plan: Plan, folder: SweepFolder, display: Display) -> None:
        uri = resolve_uri(plan.shared.tracking.uri, folder.path.parent)
        self.frameworks = FrameworkHost()
        specs = (spec for spec in plan.runs if plan.only in (None, spec.name))
        runs = [self.frameworks.new_run(spec, folder.path / spec.name) for spec in specs]
        self.report = SweepReport(folder.path, uri, runs)
        self._plan = plan
        self._folder = folder
        self._display = display
        self._pending = [run for run in runs if not run.already_finished]
        rule = plan.manifest.stopping_rule
        self._waves = Waves(rule, tuple(runs)) if rule and not plan.only else None
        self._changed: set[Run] = set()
        """The runs that have made progress since the recorder was last told."""
        self._recorder: Recorder

    async def drive(self) -> None:
        report, sweep_id = self.report, self._folder.manifest.sweep_id
        self._recorder = Recorder(report.tracking_uri, self._plan.shared, sweep_id, _TREND_REVIEWER)
        try:
            try:
                await self._run_all()
            except InfrastructureError as error:
                report.error = str(error)
            except asyncio.CancelledError:
                with suppress(asyncio.TimeoutError):
                    await asyncio.wait_for(self._finish_recording(review=False), _RECORDING_AFTER_INTERRUPT_S)
                raise
            await self._finish_recording(review=report.error is None)
        finally:
            await self._recorder.close()
            report.tracked, report.regressions = self._recorder.complete, self._recorder.regressions

    async def _run_all(self) -> None:
        if not await self._next_wave():
            await self._replay()
            await self._start_recording()
            return
        allowance = ProbeAllowance(lambda: room_for_probes(run.meter.bill for run in self._pending))
        services = SweepServices([run.spec for run in self._pending], allowance)
        try:
            await services.connect_models()
            services.start_ray()
            await self._recorder.prepare()  # Ray's parts start one after another, and leave a core idle.
            await self._replay()
            await services.ready()
            if nodes := services.actor_host():
                self.frameworks.spread_over(nodes, self._plan.shared.cluster)
            if not self._folder.is_new:
                self._folder.save()
            await self._start_recording()
            self._display.begin(self._folder.path, self.report.runs)
            await services.while_ray_lives(self._search(services))
            self.report.utilisation = services.utilisation()
        finally:
            services.close()

    async def _replay(self) -> None:
        for run in self.report.runs:
            try:
                run.replay()
            except (ReplayMismatch, StaleTrials) as error:
                raise BenchError(f"{error} {START_AGAIN}") from error
            if run.already_finished:
                run.keep_finished()
            await asyncio.sleep(0)

    async def _start_recording(self) -> None:
        """Opens the MLflow store. It comes after the checks, so that a refusal leaves no new store."""
        await self._recorder.start()
        for run in self.report.runs:
            if run.status:
                self._recorder.ended(run.journal.directory)
            elif run.journal.launch:
                self._recorder.changed(run.journal.directory)

    async def _search(self, services: SweepServices) -> None:
        saving = asyncio.create_task(self._keep_saving())
        tasks: list[asyncio.Task[None]] = []
        try:
            while wave := await self._next_wave():
                tasks = [asyncio.create_task(self._drive_run(run, services, n)) for n, run in enumerate(wave)]
                await asyncio.wait(tasks)
                for task in tasks:
                    task.result()
        finally:
            for task in (*tasks, saving):
                task.cancel()
            await asyncio.wait([*tasks, saving])
            _sync(self._pending)

    async def _next_wave(self) -> list[Run]:
        """Returns the runs to start next. Without a stopping rule, all runs are one wave."""
        if not self._waves:
            return [run for run in self._pending if run.status is None]
        wave = await asyncio.to_thread(self._waves.next_wave)
        # In place, since the display counts the same list.
        self.report.runs[:] = self._waves.needed_runs()
        self.report.study = self._waves.study
        return wave

    async def _drive_run(self, run: Run, services: SweepServices, position: int) -> None:
        def on_progress() -> None:
            self._changed.add(run)
            self._display.update(run)

        try:
            await run.drive(self._folder.header(run.spec), services.for_run(run.spec), position, on_progress)
        finally:
            self._changed.add(run)
            if run.journal.end:
                self._recorder.ended(run.journal.directory)
            self._display.update(run)

    async def _keep_saving(self) -> None:
        while True:
            await asyncio.sleep(_SYNC_EVERY_S)
            changed, self._changed = self._changed, set()
            for run in changed:
                if run.status is None:
                    self._recorder.changed(run.journal.directory)
            await asyncio.to_thread(_sync, self._pending)

    async def _finish_recording(self, *, review: bool) -> None:
        use = self.report.utilisation
        figures = {"model_slots_busy": use.slots_busy, "evaluators_busy": use.workers_busy} if use else {}
        run_ids = [self._folder.run_id(run.spec) for run in self._pending if run.journal.end]
        await self._recorder.finish(figures, run_ids, review=review)


def _sync(runs: list[Run]) -> None:
    for run in runs:
        run.journal.sync()
