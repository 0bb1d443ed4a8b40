"""Converts the records of an analysis to the JSON that the manual documents."""

import json
from collections.abc import Mapping
from dataclasses import is_dataclass
from typing import Any

from autoresearch_bench.analysis.compare import Report, finite
from autoresearch_bench.analysis.study import StudyPlan

REPORT_VERSION = 1

_KEYS = {
    "rows": "groups",
    "trial": "step",
    "best_trial": "best_step",
    "call_trial": "call_step",
    "probability_interval": "interval",
    "excluded": "set_aside",
    "excluded_runs": "runs_set_aside",
    "skipped_runs": "runs_not_needed",
    "efficacy_bounds": "decided_at",
    "futility_bounds": "hopeless_above",
}
"""A field's key is its name, except for these."""


def report_document(report: Report) -> dict[str, Any]:
    return {"report_version": REPORT_VERSION, **_to_json(report)}


def plan_json(plan: StudyPlan) -> str:
    return json.dumps(_to_json(plan), indent=1)


def _to_json(value: Any) -> Any:
    if is_dataclass(value):
        return {_KEYS.get(name, name): _to_json(item) for name, item in vars(value).items()}
    if isinstance(value, Mapping):
        return {key: _to_json(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return list(map(_to_json, value))
    return finite(value) if isinstance(value, float) else value
