"""Reads the results of test-autoresearch-frameworks as runs of our own.

That tool records no sweep, but it writes its whole experiment into every result. So the results of one
folder that hold the same experiment are taken in order of time, and they form one sweep until a run
repeats (the same model, sampler, problem and seed) or twelve hours pass without a result. A sweep's
`started_at` is the time of its first result.
"""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import datetime, timezone
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field

from autoresearch_bench.config import Choice, Float, Int, OneOrMany, Settings, validate
from autoresearch_bench.core import INITIAL, BenchError, Outcome, digest, grouped
from autoresearch_bench.runtime import may_name_a_secret
from autoresearch_bench.store.files import pick
from autoresearch_bench.store.journal.ledger import Ledger, Step
from autoresearch_bench.store.results.result_file import RESULT
from autoresearch_bench.store.results.run_result import RunResult

LONGEST_PAUSE_S = 12 * 3600

_OUTCOME_BY_ERROR: dict[str, Outcome] = {
    r"(?i)^no code": "no_code",
    r"(?i)timed out|timeout": "timeout",
    r"MemoryError": "memory",
    r"Traceback|\w(Error|Exception)\b": "crashed",
}


def _without_nan(value: Any) -> Any:
    """Replaces NaN and infinity, which JSON lacks, with None."""
    return json.loads(json.dumps(value), parse_constant=lambda _: None)


def _require_date_text(value: object) -> object:
    if not re.match(r"\d{4}-", str(value).strip()):
        raise ValueError("should be a time such as 2025-01-01T00:00:00Z")
    return str(value).strip()


_Score = Annotated[Float | None, AfterValidator(_without_nan)]
_Tokens = Annotated[Int, Field(ge=0, lt=2**53)] | None
_Table = Annotated[dict[str, Any], BeforeValidator(lambda value: value or {})]
_Name = Annotated[str, BeforeValidator(lambda value: value.strip() if isinstance(value, str) else value)]


class _Section(Settings):
    model_config = ConfigDict(extra="allow", allow_inf_nan=True)


class _Step(_Section):
    step: Int
    valid: bool
    score: _Score = None
    error: str | None = None
    generated_code: str | None = None
    raw_response: str | None = None
    reasoning_content: str | None = None
    prompt_messages: Any = None
    metrics: _Table = Field(default_factory=dict)
    total_tokens: _Tokens = None

    @property
    def answered(self) -> bool:
        """Whether the model replied. That tool stores a failed request as an empty reply."""
        return self.valid or any(
            (self.raw_response, self.generated_code, self.reasoning_content, self.total_tokens)
        )


class _Sampler(_Section):
    type: Choice[str]
    mode: Choice[str] = "full_rewrite"
    num_samples: Int = 50
    num_steps: Int = 10
    samples_per_step: Int = 5

    @property
    def calls(self) -> int:
        return self.num_steps * self.samples_per_step if self.type == "iterative" else self.num_samples


class _Sampling(_Section):
    temperature: Float | None = 0.8
    top_p: Float | None = 0.95
    max_tokens: Int | None = 4096
    reasoning_effort: Choice[str] | None = None


class _Experiment(_Section):
    samplers: OneOrMany[_Sampler] = ()
    llm_params: _Sampling = Field(default_factory=_Sampling)


class _Result(_Section):
    sampler_type: Choice[str]
    sampler_mode: Choice[str]
    model: _Name
    problem: _Name
    seed: Int
    timestamp: Annotated[datetime, BeforeValidator(_require_date_text)]
    steps: Annotated[list[_Step], Field(min_length=1)]
    initial_score: _Score
    initial_program: str | None = None
    best_code: str | None = None
    config: _Experiment


@dataclass(frozen=True)
class ImportedResult:
    """A run that `assign_sweeps` has yet to put in a sweep."""

    run: RunResult
    experiment: str
    samplers: list[dict[str, Any]]
    """The entries of the experiment that it may have come from, in the order in which they ran."""


def parse_result(
    fields: Mapping[str, Any], path: Path, direction_of: Callable[[str], bool | None]
) -> ImportedResult:
    """Checks and converts one result. Its best score is computed again, with the initial program counted."""
    # Secrets go first, so that not even a message about a bad value can hold one.
    config = _without_secrets(_without_nan(fields.get("config") or {}))
    if not isinstance(config, dict):
        raise BenchError(f"{path}: `config` should hold the experiment's settings, as an object.")
    result = validate(_Result, {**fields, "config": config}, lambda _: str(path))
    maximize = direction_of(result.problem)
    if maximize is None:
        raise BenchError(
            f"{path} does not say whether `{result.problem}` is maximised or minimised. "
            f"Add `--direction {result.problem}=max` or `--direction {result.problem}=min`."
        )
    entries = _in_order(result.steps, path)
    ledger = Ledger(result.initial_score, maximize)
    steps = list(ledger.fold(_step(index, entry) for index, entry in enumerate(entries)))
    best = ledger.best_step
    code = {index: entry.generated_code or "" for index, entry in enumerate(entries)}
    if result.initial_program:
        code[INITIAL] = result.initial_program
    at = result.timestamp.replace(tzinfo=result.timestamp.tzinfo or timezone.utc).timestamp()
    exchanges = [(entry.prompt_messages, entry.raw_response, entry.score) for entry in entries]
    fingerprint = digest(result.seed, exchanges)
    answered = any(entry.answered for entry in entries)
    # The tool's own `best_code` stands in for a missing program, but not for its `random` sampler.
    best_code = code.get(best) or ("" if result.sampler_type == "random" else result.best_code or "")
    place = path.parent if path.name == RESULT else path
    run = RunResult(
        run_id=digest(result.sampler_type, _config(result), at, fingerprint),
        name=place.resolve().name.removesuffix(".json"),
        status="finished" if answered else "failed",
        error=None if answered else "The model answered no request.",
        **pick(result, "sampler_type", "sampler_mode", "model", "problem", "seed", "initial_score"),
        maximize=maximize,
        best_score=ledger.best_score,
        best_step=None if ledger.best_score is None else best,
        best_code=best_code,
        sweep="",
        sweep_id="",
        started_at=at,
        ended_at=at,
        fingerprint=fingerprint,
        config=_config(result),
        steps=steps,
        path=place,
        hashes={"prompt": digest(entries[0].prompt_messages)},
        initial_program=code.get(INITIAL),
        foreign=True,
    )
    return ImportedResult(run.with_programs(code.get), digest(config), _samplers(result))


def assign_sweeps(results: Iterable[ImportedResult]) -> list[RunResult]:
    """Gives each result its sweep, by the rule at the top of this file, and its entry among the samplers."""
    in_time = sorted(results, key=lambda result: (result.run.started_at, result.run.run_id))
    launches = grouped(in_time, lambda result: (result.run.path.resolve().parent, result.experiment))
    runs = []
    for launch in launches.values():
        first = previous = launch[0].run
        seen: Counter[object] = Counter()
        for result in launch:
            run = result.run
            slot = (run.model, run.sampler_type, run.sampler_mode, len(run.steps), run.problem, run.seed)
            if seen[slot] == len(result.samplers) or run.started_at - previous.started_at > LONGEST_PAUSE_S:
                first, seen = run, Counter()
            began = datetime.fromtimestamp(first.started_at, timezone.utc)
            runs.append(
                replace(
                    run,
                    sweep=f"imported-{began:%Y%m%d-%H%M%S}-{first.run_id[:4]}",
                    sweep_id=digest("sweep", first.run_id),
                    started_at=first.started_at,
                    config={**run.config, "sampler": result.samplers[seen[slot]]},
                )
            )
            seen[slot] += 1
            previous = run
    return runs


def _in_order(steps: list[_Step], path: Path) -> list[_Step]:
    ordered = sorted(steps, key=lambda step: step.step)
    for expected, step in enumerate(ordered):
        if step.valid and "score" not in step.model_fields_set:
            raise BenchError(f"{path}: step {step.step} is valid but has no `score`.")
        if step.step != expected:
            raise BenchError(
                f"{path}: found step {step.step} where step {expected} belongs. "
                "Steps count the calls from 0, each once."
            )
    return ordered


def _step(index: int, entry: _Step) -> Step:
    score = entry.score if entry.valid else None
    outcome: Outcome = "scored"
    if score is None:
        named = (kind for sign, kind in _OUTCOME_BY_ERROR.items() if re.search(sign, entry.error or ""))
        outcome = next(named, "invalid" if entry.generated_code else "no_code")
    metrics, error = _without_nan(entry.metrics), entry.error or None
    return Step(index, outcome, score, metrics=metrics, total_tokens=entry.total_tokens, error=error)


def _config(result: _Result) -> dict[str, Any]:
    return {
        "model": {**result.config.llm_params.model_dump(), "name": result.model},
        "problem": {"id": result.problem},
        "mode": result.sampler_mode,
        "seed": result.seed,
        "budget": {"calls": len(result.steps), "tokens": None, "usd": None},
    }


def _samplers(result: _Result) -> list[dict[str, Any]]:
    kind = (result.sampler_type, result.sampler_mode)
    alike = [entry for entry in result.config.samplers if (entry.type, entry.mode) == kind]
    # Every entry holds both samplers' settings, used or not.
    unused = {"num_samples"} if result.sampler_type == "iterative" else {"num_steps", "samples_per_step"}
    entries = [entry for entry in alike if entry.calls == len(result.steps)] or alike[:1]
    settings = [entry.model_dump(exclude={"type", "mode", *unused}) for entry in entries] or [{}]
    return [{**each, "name": result.sampler_type} for each in settings]


def _without_secrets(value: Any) -> Any:
    if isinstance(value, dict):
        return {
            key: _without_secrets(item) for key, item in value.items() if not may_name_a_secret(key.strip())
        }
    if isinstance(value, list):
        return [_without_secrets(item) for item in value]
    return re.sub(r"://(?:[^/\s]*@)?([^?\s]*)\S*", r"://\1", value) if isinstance(value, str) else value
