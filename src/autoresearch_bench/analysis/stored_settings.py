"""Gives typed access to the settings that analysis reads from a run's stored `config`.

`RunConfig` cannot serve, since an imported run has only some of the settings, or none.
"""

from dataclasses import dataclass, field

from autoresearch_bench.store import RunResult, UnstartedRun, load_record

AnyRun = RunResult | UnstartedRun


@dataclass(frozen=True)
class _Model:
    name: str | None = None


@dataclass(frozen=True)
class _Prompt:
    template: str | None = None
    template_file: str | None = None


@dataclass(frozen=True)
class _Study:
    stop_early: bool = False
    baseline: str | None = None


@dataclass(frozen=True)
class _Evaluation:
    allow_unconfined: bool = False


@dataclass(frozen=True)
class StoredSettings:
    seed: int = 0
    budget: dict[str, int | float | None] = field(default_factory=dict)
    models: dict[str, _Model] = field(default_factory=dict)
    sampler: dict[str, object] = field(default_factory=dict)
    prompt: _Prompt = _Prompt()
    study: _Study = _Study()
    evaluation: _Evaluation = _Evaluation()

    @property
    def allows_unconfined(self) -> bool:
        return self.evaluation.allow_unconfined or bool(self.sampler.get("allow_unconfined"))

    @property
    def limits(self) -> dict[str, float]:
        """The budget's limits that are set, by unit."""
        return {unit: limit for unit, limit in self.budget.items() if limit is not None}


def stored_settings(run: AnyRun) -> StoredSettings:
    return load_record(StoredSettings, run.config)
