"""Turns a run into MLflow's params, tags and metrics. docs/trends.md lists them."""

import json
import re
import sys
from collections.abc import Mapping
from functools import cache, lru_cache
from typing import Any, TypeVar

from autoresearch_bench.config import TrendConfig, default_settings, flatten, is_overridable, unpriced_models
from autoresearch_bench.core import digest
from autoresearch_bench.store import Ledger, RunResult, Step
from autoresearch_bench.tracking.backend.store import MetricPoint, TrackedRun

T = TypeVar("T")

SERIES_TAGS = ("problem", "parameters", "hash.evaluator", "model", "sampler", "mode", "budget")
"""Runs that agree on these are comparable over time."""
RECHECK_SCORE = "recheck_score"
TEST_SCORE = "test_score"
VALID_RATE = "valid_rate"
TRIALS = "trials"
"""A trial logs one of these two last, which tells how far the store has got.

While each trial is a proposal, the step of `valid_rate` counts the trials. Otherwise `trials` has the count.
"""
TREND_SLOPE = "trend.slope"
"""A tag, and a metric too: filters compare tags as text."""
TREND_SETTINGS = "trend_settings"
"""The tag with those of a run's `trend` settings that are not the defaults, as JSON."""
MAX_EVALUATOR_METRICS = 20
MAX_NAME = 240
MAX_VALUE = 5000

_NAMED_BY_TAGS = re.compile(r"seed|mode|model\.name|sampler\.name|problem\.(id|parameters\..*)")


def params_of(run: RunResult) -> dict[str, str]:
    """Returns the settings that a resume cannot change, since MLflow's params are immutable."""
    return _as_texts({key: value for key, value in flatten(run.config).items() if not is_overridable(key)})


@cache
def default_params() -> dict[str, str]:
    """Returns each setting's default, which stands in where a stored run lacks that setting."""
    return _as_texts(flatten(default_settings()))


def tags_of(run: RunResult) -> dict[str, str]:
    # Tags under `trend.` are the verdict's.
    settings = flatten({key: value for key, value in run.config.items() if key != "trend"})
    budget = {key: value for key, value in (run.config.get("budget") or {}).items() if value is not None}
    trend = TrendConfig(**run.config.get("trend") or {}).model_dump(mode="json", exclude_defaults=True)
    tags = {
        **{key: value for key, value in settings.items() if is_overridable(key)},
        **{f"hash.{name}": value for name, value in run.hashes.items()},
        **{f"revision.{rule}": number for rule, number in run.revisions.items()},
        "start": run.start and run.start.source,
        "run_id": run.run_id,
        "sweep": run.sweep,
        "sweep_id": run.sweep_id,
        "problem": run.problem,
        "parameters": pairs(run.parameters),
        "test_parameters": pairs(run.test_parameters or {}),
        "maximize": run.maximize,
        "model": run.model,
        "sampler": run.sampler_type,
        "mode": run.sampler_mode,
        "budget": pairs(budget),
        "seed": run.seed,
        "git_commit": run.git_commit,
        "mlflow.source.git.commit": run.git_commit,
        "reference": run.reference,
        TREND_SETTINGS: trend or None,
        "cautions": "\n".join(run.cautions),
    }
    if run.ended_at is not None:
        tags |= {"fingerprint": run.fingerprint, "error": run.error, "trials": run.ledger().attempts}
        tags["ended_by"] = run.ended_by
        tags["recheck_scores"] = run.recheck and run.recheck.scores
        tags["test_outcome"] = test.outcome if (test := run.test_of(run.best_step)) else None
    texts = _as_texts({key: value for key, value in tags.items() if value not in (None, "", [])})
    swept = {key: value for key, value in run.swept.items() if distinguishes_series(key)}
    series = [texts[key] for key in SERIES_TAGS if key in texts]
    return {**texts, "series": as_text(" ".join([*series, pairs(swept)]).strip())}


def distinguishes_series(setting: str) -> bool:
    """Says whether a setting can tell series apart beyond SERIES_TAGS."""
    return not (is_overridable(setting) or _NAMED_BY_TAGS.fullmatch(setting))


def points_of(run: RunResult, logged: int) -> list[MetricPoint]:
    """Returns the metric points of the trials after the first `logged`. The step counts model calls."""
    ledger, at = run.new_ledger(), ms(run.started_at)
    points = (
        [] if logged or run.initial_score is None else [MetricPoint("best_score", run.initial_score, at, 0)]
    )
    for step in ledger.fold(run.steps):
        # A candidate shares a step with the call before it, and of two values MLflow shows the later.
        ended_at = ms(step.at or run.started_at)
        at = ended_at if step.is_call else max(ended_at, at + 1)
        if ledger.trials > logged:
            values = _metrics_after(step, ledger, by_model=bool(run.config.get("models")))
            if unpriced_models(run.config):
                values.pop("usd", None)  # It would be a part, under the name of the whole.
            points += [MetricPoint(name, value, at, ledger.spend.calls) for name, value in values.items()]
    return points


def final_metrics(run: RunResult, ledger: Ledger) -> dict[str, float]:
    """Returns the metrics that are logged once, when the run has ended."""
    figures = {RECHECK_SCORE: run.recheck and run.recheck.score, TEST_SCORE: run.test_score}
    figures |= {f"outcomes/{outcome}": count for outcome, count in ledger.outcomes.items()}
    if not run.foreign:  # Another tool's results do not say what their evaluations cost.
        figures |= {"evaluations": ledger.spend.evaluations, "cpu_s": ledger.total("cpu_s")}
    return finite_metrics(figures | flatten((run.start and run.start.spend) or {}, "inherited/"))


def _metrics_after(step: Step, ledger: Ledger, *, by_model: bool) -> dict[str, float]:
    """Returns the metrics of the trial that `ledger` has just counted, in the order of logging."""
    reported = finite_metrics(flatten(step.metrics, "eval/"))
    evaluator = dict(list(reported.items())[:MAX_EVALUATOR_METRICS])
    ours: dict[str, float | None] = {"score": step.score, "best_score": ledger.best_score}
    ours |= {unit: getattr(ledger.spend, unit) for unit in ("tokens", "usd") if unit in ledger.recorded}
    if by_model and step.model:
        share = ledger.spend_by_model[step.model]
        units = ["calls", *(unit for unit in ("tokens", "usd") if step.figures[unit] is not None)]
        ours |= {f"models/{step.model}/{unit}": getattr(share, unit) for unit in units}
    ours[VALID_RATE] = ledger.valid_rate
    has_only_proposals = ledger.trials == ledger.attempts == ledger.spend.calls
    if not has_only_proposals:
        ours[TRIALS] = ledger.trials
    return evaluator | finite_metrics(ours)


def new_points(metrics: Mapping[str, float], stored: TrackedRun, at: int, step: int) -> list[MetricPoint]:
    """Returns a point for each metric whose value differs from its last one in the store."""
    return [
        MetricPoint(name, value, at, step)
        for name, value in metrics.items()
        if stored.metrics.get(name) != value
    ]


def finite_metrics(values: Mapping[str, Any]) -> dict[str, float]:
    """Keeps the values that are finite numbers, under names that MLflow accepts."""
    numbers = {
        name: float(value)
        for name, value in values.items()
        if isinstance(value, (int, float)) and abs(value) <= sys.float_info.max
    }
    return _with_valid_names(numbers)


def ms(seconds: float) -> int:
    return round(seconds * 1000)


def pairs(values: Mapping[str, Any]) -> str:
    """Formats a mapping as `a=1,b=2`."""
    return ",".join(f"{key}={as_text(value)}" for key, value in sorted(flatten(values).items()))


def _as_texts(values: Mapping[str, Any]) -> dict[str, str]:
    return _with_valid_names({key: as_text(value) for key, value in values.items()})


def as_text(value: Any, limit: int = MAX_VALUE) -> str:
    """Returns text that every database accepts. A long text is cut, and ends in a hash of the whole."""
    text = value if isinstance(value, str) else json.dumps(value, sort_keys=True, default=str)
    text = text.encode(errors="backslashreplace").decode().replace("\0", "\\0")
    return text if len(text) <= limit else f"{text[: limit - 20]}... {digest(text)}"


def _with_valid_names(values: Mapping[str, T]) -> dict[str, T]:
    """Replaces what MLflow refuses in names: `best@10` becomes `best_10`, plus a hash if taken."""
    renamed: dict[str, T] = {}
    for name, value in values.items():
        legal = _valid_name(name)
        is_taken = legal != name and (legal in values or legal in renamed)
        renamed[f"{legal}_{digest(name)[:6]}" if is_taken else legal] = value
    return renamed


@lru_cache(maxsize=1024)
def _valid_name(name: str) -> str:
    # MLflow also refuses names that read as another path, such as `a//b` or `../a`.
    parts = re.sub(r"[^\w./ :-]", "_", name)[:MAX_NAME].split("/")
    return "/".join(re.sub(r"^\.*$|^\.\.", "_", part) for part in parts)
