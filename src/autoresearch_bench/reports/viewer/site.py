"""Answers all that the pages ask for, as JSON. A server does so on demand, and a file holds every answer."""

from collections.abc import Iterator
from functools import cache, cached_property, partial
from typing import Any

from autoresearch_bench.analysis.compare import Report
from autoresearch_bench.core import (
    INITIAL,
    budget_text,
    cost_text,
    digest,
    grouped,
    one_line,
    plain,
    timestamp,
)
from autoresearch_bench.reports.compare import Styles, line_styles
from autoresearch_bench.reports.overview import early_end
from autoresearch_bench.reports.texts import map_texts
from autoresearch_bench.reports.viewer import pages
from autoresearch_bench.reports.viewer.highlight import program_files
from autoresearch_bench.reports.viewer.ranking import MAX_ERROR, ranking
from autoresearch_bench.reports.viewer.study import Study, StudyRun
from autoresearch_bench.reports.viewer.trial import readable, sections
from autoresearch_bench.reports.wording.numbers import Format, distinct_format
from autoresearch_bench.runtime import map_values
from autoresearch_bench.store import Redactor, Step, Transcript, has_failed, kind_of, readable_messages

TRIALS_PER_CHUNK = 16
"""In a file, where neighbouring trials are compressed together. A server sends one trial at a time."""
MAX_COLOURED_TRIALS = 1000
"""A file with more trials colours only each new best program, since colouring takes most of its time."""

Key = tuple[str, ...]
"""Names a resource: `answer`, `runs`, `problem TITLE`, `run NAME` or `trials NAME CHUNK`."""


class _Comparison:
    """The parts of one report. Each is rendered once, since its charts are slow to draw."""

    def __init__(self, report: Report, styles: Styles, *, is_shared: bool) -> None:
        self._render = partial(pages.render, report=report, styles=styles, is_site=True, is_shared=is_shared)
        self.tables = grouped(report.problems, lambda table: table.title)
        self.problem = cache(lambda title: self._render("problems", problems=self.tables[title]))

    @cached_property
    def answer(self) -> dict[str, str]:
        return {part: self._render(part) for part in ("answer", "suites", "asides")}


class Site:
    """The resources of a study's pages. Those of a file, which is made to be shared, hide private names."""

    def __init__(self, study: Study, *, is_file: bool) -> None:
        self._study = study
        self._chunk_size = TRIALS_PER_CHUNK if is_file else 1
        trials = sum(len(run.steps) for run in study.loaded.runs)
        self._colours_all = not is_file or trials <= MAX_COLOURED_TRIALS
        self._redactor = Redactor.for_runs(run.config for run in study.loaded.runs) if is_file else None
        self._last_compared: tuple[Report, _Comparison] | None = None
        self._last_read: tuple[StudyRun, Transcript] | None = None

    def refresh(self) -> bool:
        """Reads what is new in the study, and says whether there was any."""
        if has_changed := self._study.refresh():
            vars(self).pop("_runs", None)
            vars(self).pop("_ranking", None)
        return has_changed

    def resources(self) -> Iterator[Key]:
        yield from [("answer",), ("runs",)]
        yield from (("problem", title) for title in self._comparison.tables)
        for name, run in self._runs.items():
            yield "run", name
            chunks = range(len(run.result.steps) // self._chunk_size + 1)
            yield from (("trials", name, str(chunk)) for chunk in chunks)

    def get(self, key: Key) -> object:
        """Returns the resource, or None if the study has none of that name."""
        match key:
            case ("answer",):
                return self._comparison.answer
            case ("runs",):
                return self._ranking
            case ("problem", title) if title in self._comparison.tables:
                return self._comparison.problem(title)
            case ("run", name) if name in self._runs:
                return self._all_shown(self._outline(self._runs[name]))
            case ("trials", name, chunk) if name in self._runs and chunk.isdecimal() and len(chunk) < 10:
                run, start = self._runs[name], int(chunk) * self._chunk_size
                indices = range(INITIAL, len(run.result.steps))[start : start + self._chunk_size]
                return [self._trial(run, index) for index in indices] or None
        return None

    def shown(self, text: str) -> str:
        """Returns a text as the pages show it, and so a name as links spell it."""
        return readable(self._hidden(text))

    def _hidden(self, text: str) -> str:
        return str(self._redactor.texts(text)) if self._redactor else text

    def _all_shown(self, data: Any) -> Any:
        return map_values(data, lambda _, value: self.shown(value) if isinstance(value, str) else value)

    @cached_property
    def _runs(self) -> dict[str, StudyRun]:
        return {self.shown(name): run for name, run in self._study.runs.items()}

    @cached_property
    def _ranking(self) -> object:
        return self._all_shown(ranking(self._study, self._hidden))

    @property
    def _comparison(self) -> _Comparison:
        report = self._study.report
        if not self._last_compared or self._last_compared[0] is not report:
            shown = map_texts((report, line_styles(report, self._study.labels)), self.shown)
            self._last_compared = report, _Comparison(*shown, is_shared=bool(self._redactor))
        return self._last_compared[1]

    def _transcript(self, run: StudyRun) -> Transcript:
        """Keeps only the latest, since that of a run without a journal holds all its texts."""
        if not self._last_read or self._last_read[0] is not run:
            self._last_read = run, run.transcript()
        return self._last_read[1]

    def _outline(self, run: StudyRun) -> dict[str, object]:
        """Returns what the pages show of a run, but for its trials' texts."""
        result, state = run.result, run.state
        steps = [self._transcript(run).step(INITIAL), *result.steps]
        show = distinct_format(step.score for step in steps)
        tests = {it.step: it.outcome if it.score is None else show(it.score) for it in result.tests}
        trials = [self._listed(step, show, tests.get(step.step)) for step in steps]
        if self._transcript(run).is_unevaluated:
            trials[0] |= {"stamp": "", "result": "not evaluated", "error_id": None}
        placement = self._study.placement(run)
        return {
            "title": result.name,
            "problem": placement.title,
            "facts": [
                placement.label,
                result.model,
                f"seed {result.seed}",
                f"sweep {result.sweep}",
                timestamp(result.started_at)[:10],
                cost_text(state.spend),
                f"budget {budget_text(state.budget)}" if state.budget else "",
            ],
            "status": state.status,
            "error": plain(result.error or early_end(state) or ""),
            "maximize": result.maximize,
            "best_step": state.best_step,
            "winners": run.winners,
            "has_conversation": any(step.kind == "question" for step in steps),
            "chunk_size": self._chunk_size,
            "errors": [
                {
                    "id": _error_id(steps[it.example.index + 1]),
                    "text": f"{it.outcome}: {it.message}",
                    "count": it.count,
                }
                for it in run.errors
            ],
            "trials": trials,
        }

    def _listed(self, step: Step, show: Format, test: str | None) -> dict[str, object]:
        return {
            "index": step.step,
            "stamp": f"{step.outcome} {step.at}",
            "outcome": step.outcome,
            "score": step.score,
            "result": step.outcome.replace("_", " ") if step.score is None else show(step.score),
            "test": test,
            "parents": step.parents,
            "is_call": step.is_call,
            "has_program": step.is_evaluation,
            "error": one_line(self._hidden(step.error or "")[:MAX_ERROR]),
            "error_id": _error_id(step) if has_failed(step) else None,
        }

    def _trial(self, run: StudyRun, index: int) -> dict[str, object]:
        transcript = self._transcript(run)
        entry = transcript.entry(index)
        texts, messages = sections(transcript, entry), readable_messages(entry)
        if messages:
            del texts["Prompt"]
        code, coloured = texts.pop("Program", None), self._colours_all or index in run.winners
        return {
            "texts": self._all_shown(texts),
            "messages": self._all_shown(messages),
            "program": code and program_files(self._hidden(code), run.result.suffix, coloured=coloured),
        }


def _error_id(step: Step) -> str:
    """Names a kind of error in a link. It is the same in every run."""
    return digest(kind_of(step))[:8]
