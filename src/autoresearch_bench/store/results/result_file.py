"""Builds `result.json` and the best program from a journal."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, fields
from typing import Any

from autoresearch_bench.config import BudgetConfig, unpriced_models
from autoresearch_bench.core import DEFAULT_MODEL, BenchError, Reply, digest, grouped, safe_files, timestamp
from autoresearch_bench.runtime import replace_file, replace_folder
from autoresearch_bench.store.files import FORMAT_VERSION, pick, to_json
from autoresearch_bench.store.journal.conversations import changes
from autoresearch_bench.store.journal.journal import Journal
from autoresearch_bench.store.journal.ledger import Spend, Step
from autoresearch_bench.store.journal.reader import TrialReader, starved_besides_trials
from autoresearch_bench.store.journal.records import TrialRecord, median_of

RESULT = "result.json"
MAX_RESULT_MB = 512
BEST_PROGRAM = "best_program"
"""The name of the best program's file, without its suffix."""

_HEADER_ONLY = ("template", "sweep_started_at", "package_version")
"""The fields of a journal's header that `result.json` does not repeat under their names."""


class ResultBuilder:
    """Builds a run's result under the budget of its latest launch, and can follow that launch."""

    def __init__(self, journal: Journal) -> None:
        if journal.header is None or journal.launch is None:
            raise BenchError(f"{journal.path} holds no run yet. Resume its sweep.")
        self.launch = launch = journal.launch
        self._journal = journal
        self._header = journal.header
        budget = BudgetConfig(**launch.config["budget"]).limits
        # A launch that has ended keeps the trials that it counted, whichever metering revision cut them.
        kept_trials = journal.end.trials if journal.end else 0
        self._reader = TrialReader(journal, journal.header.maximize, budget, kept_trials)
        self._guards: set[tuple[str, ...]] = set()
        self._fingerprint = ""
        self.steps: list[Step] = []

    def read(self) -> Iterator[tuple[TrialRecord, Step]]:
        """Yields the trials within the budget that became complete since the last call."""
        for trial, step in self._reader.read():
            exchange = (trial.call.messages, trial.call.reply.content) if trial.call else (trial.code,)
            self._fingerprint = digest(self._fingerprint, *exchange)
            self._note_guards(trial)
            self.steps.append(step)
            yield trial, step
        self._note_guards(self._reader.initial)

    def _note_guards(self, trial: TrialRecord | None) -> None:
        if trial and trial.evaluation.node is not None:
            self._guards.add(trial.evaluation.guards)

    def summary(self) -> dict[str, Any]:
        """Returns `result.json` for the trials that have been read, without its `steps`."""
        header, config, end = self._header, self.launch.config, self._journal.end
        ledger, initial = self._reader.ledger, self._reader.initial
        best = self._journal.evaluation(ledger.best_step)
        recheck = self._journal.reevaluations.get(("recheck", ledger.best_step))
        models = {DEFAULT_MODEL: config["model"], **config.get("models", {})}
        totals = ledger.totals(unpriced_models(config))
        overspend = self._reader.overspend(finished=bool(end and end.status == "finished"))
        tests, launches = self._tests(), self._journal.launches
        versions = [launch.package_version for launch in launches]
        return {
            "format_version": FORMAT_VERSION,
            **{key: value for key, value in asdict(header).items() if key not in _HEADER_ONLY},
            "status": end.status if end else "interrupted",
            "error": end.error if end else None,
            "ended_by": end.ended_by if end else None,
            "sampler_type": config["sampler"]["name"],
            "sampler_mode": config["mode"],
            "model": config["model"]["name"],
            "seed": config["seed"],
            "initial_score": initial.evaluation.score if initial else None,
            "initial_raised_calls": initial.evaluation.raised_calls if initial else 0,
            "best_score": ledger.best_score,
            "best_step": None if ledger.best_score is None else ledger.best_step,
            "recheck": recheck and {"score": recheck.median(header.maximize), "scores": recheck.scores},
            "test_score": tests.get(ledger.best_step, {}).get("score"),
            "tests": list(tests.values()),
            "spend": totals[None],
            "spend_by_model": {
                name: {"name": model["name"], **totals.get(name, Spend()._asdict())}
                for name, model in models.items()
            },
            "overspend": pick(overspend, "calls", "tokens", "usd"),
            "starved": {"trials": ledger.starved, "other": starved_besides_trials(self._journal)},
            "rescores": [
                {"step": index, "score": record.median(header.maximize)}
                for (purpose, index), record in sorted(self._journal.reevaluations.items())
                if purpose == "rescore" and index < ledger.trials and not record.starved
            ],
            "guards": sorted(_common(list(self._guards))) if self._guards else None,
            "framework": self._framework(),
            "timestamp": timestamp(header.sweep_started_at),
            "started_at": header.sweep_started_at,
            "ended_at": end.at if end else None,
            "spans": [vars(span) for span in self._journal.spans],
            "revisions": self.launch.revisions,
            "package_versions": list(dict.fromkeys([header.package_version, *versions])),
            "packages": _merged(launch.packages for launch in launches),
            "weights": _merged(launch.weights for launch in launches),
            "fingerprint": digest(config["seed"], self._fingerprint),
            "best_code": best.code if best else header.initial_program,
            "config": config,
        }

    def _tests(self) -> dict[int, dict[str, Any]]:
        """Returns the held-out result of each program that has been the best, by its index."""
        tests = {}
        for step in self._reader.ledger.winners:
            if test := self._journal.reevaluations.get(("test", step)):
                it = median_of(test.evaluations, self._header.maximize)
                tests[step] = {"step": step, "outcome": it.outcome, "score": it.score, "error": it.error}
        return tests

    def _framework(self) -> dict[str, Any] | None:
        starts, end = self._journal.command_starts, self._journal.command_end
        if not starts:
            return None
        return {
            "packages": starts[-1].packages,
            "guards": _common([start.guards for start in starts]),
            "checkpoint_resumes": sum(start.from_checkpoint for start in starts),
            "cpu_s": sum(self._journal.command_cpu.values()),
            "exit_status": end and end.exit_status,
            "log": end and end.log,
        }


def _common(lists: Sequence[Sequence[str]]) -> list[str]:
    """Returns the items that every list has, in the order of the first."""
    return [item for item in lists[0] if all(item in other for other in lists)] if lists else []


def _merged(reports: Iterable[dict[str, str]]) -> dict[str, str]:
    """Merges what the launches recorded. Where a value changed between them, it lists all in order."""
    distinct = dict.fromkeys(pair for report in reports for pair in report.items())
    by_name = grouped(distinct, lambda pair: pair[0])
    return {name: ", ".join(value for _, value in pairs) for name, pairs in by_name.items()}


def step_entry(trial: TrialRecord, step: Step) -> dict[str, Any]:
    """Returns a trial as an item of `steps` in `result.json`, but with its whole request."""
    call, evaluation = trial.call, trial.evaluation
    reply = call.reply if call else Reply.empty()
    return {
        **pick(step, *(field.name for field in fields(step))),
        "valid": step.outcome == "scored",
        **pick(evaluation, "feedback", "instance_scores", "printed", "waited_s", "node"),
        "execution_time": evaluation.seconds,
        **pick(trial, "applied_as", "altered_by_markers"),
        "mode": call and call.mode,
        "inspirations": call.inspirations if call else [],
        "parameters": call.parameters if call else {},
        **pick(reply, "prompt_tokens", "cached_tokens", "reasoning_tokens", "completion_tokens"),
        "generated_code": trial.code,
        "raw_response": reply.content,
        "reasoning_content": reply.reasoning,
        "tool_calls": reply.tool_calls,
        "prompt_messages": call.messages if call else [],
        **({"api": call.api} if call and call.api != "chat" else {}),
        **({"continues": asdict(call.continues)} if call and call.continues else {}),
    }


def _stored_entry(trial: TrialRecord, step: Step) -> dict[str, Any]:
    entry = step_entry(trial, step)
    if (call := trial.call) and call.continues:
        entry["prompt_messages"], entry["parameters"] = changes(
            (call.messages, call.parameters), call.continues
        )
    return entry


def write_views(journal: Journal) -> tuple[dict[str, Any], list[Step]]:
    """Writes `result.json`, a trial to a line, and the best program. Returns the summary and the trials."""
    builder = ResultBuilder(journal)
    summary: dict[str, Any] = {}

    def chunks() -> Iterator[str]:
        yield '{\n "steps": ['
        for trial, step in builder.read():
            yield (",\n  " if trial.index else "\n  ") + to_json(_stored_entry(trial, step))
        summary.update(builder.summary())
        yield "\n ]," + json.dumps(summary, indent=1, allow_nan=False)[1:] + "\n"

    replace_file(journal.directory / RESULT, chunks())
    best = journal.directory / (BEST_PROGRAM + summary["suffix"])
    if summary["suffix"]:
        replace_file(best, [summary["best_code"]])
    else:
        replace_folder(best, safe_files(summary["best_code"]))
    return summary, builder.steps
