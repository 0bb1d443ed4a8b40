"""Dotted keys of settings, and which of them a sweep may vary or `resume` may change."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

_WHERE_IT_RUNS = ("output_dir", "sweep_name", "dry_run", "cluster", "tracking", "trend")
_CONSENT = ("evaluation.require_confinement", "evaluation.allow_unconfined", "evaluation.allow_unsound")
_WORKERS = ("evaluation.max_workers", *_CONSENT)
_ADDRESS = ("model.base_url", "model.api_key", "model.api_key_env", "model.stream")
_PACE = ("model.max_concurrency", "model.threads", "model.max_retries")
_PATIENCE = ("model.timeout_s", "model.startup_s", "model.outage_s")
_PER_RUN = (
    "budget",
    "problem.path",
    "prompt.template_file",
    "sampler.allow_unconfined",
    "sampler.checkpoints",
)
_IMPLIED_BUDGET = ("model.default_calls", "sampler.num_samples", "sampler.num_steps")

SWEEP_WIDE = (*_WHERE_IT_RUNS, *_WORKERS, "study")
"""Settings that hold for a whole sweep, so that they cannot be swept."""

OVERRIDABLE = (*_WHERE_IT_RUNS, *_WORKERS, *_ADDRESS, *_PACE, *_PATIENCE, *_PER_RUN, *_IMPLIED_BUDGET)
"""Settings that cannot change what a trial is, so `resume` may override them."""


def section_of(key: str, sections: Iterable[str]) -> str | None:
    """Returns the first of the sections that is the dotted key itself, or holds it."""
    return next((section for section in sections if f"{key}.".startswith(f"{section}.")), None)


def is_overridable(key: str) -> bool:
    """Tells whether `resume` may change the setting with this dotted key."""
    return section_of(re.sub(r"^models\.[^.]+\.", "model.", key), OVERRIDABLE) is not None


def flatten(settings: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Joins nested keys with dots: `{"a": {"b": 1}}` becomes `{"a.b": 1}`."""
    flat: dict[str, Any] = {}
    for key, value in settings.items():
        if isinstance(value, Mapping):
            flat |= flatten(value, f"{prefix}{key}.")
        else:
            flat[f"{prefix}{key}"] = value
    return flat
