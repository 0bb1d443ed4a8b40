"""The settings of one run, with their types, ranges and defaults. docs/settings.md explains each."""

import os
import re
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

from pydantic import AfterValidator, ConfigDict, Field, SecretStr

from autoresearch_bench.config.prices import PriceTier, price_of
from autoresearch_bench.config.validation import Choice, Float, Int, OneOrMany, Settings
from autoresearch_bench.core import DEFAULT_MODEL, ApiName, Isolation, Mode, Reply
from autoresearch_bench.runtime import is_distinctive, names_a_secret, secrets_in, without_secrets

Count = Annotated[Int, Field(ge=1)]
Positive = Annotated[Float, Field(gt=0)]
NonNegative = Annotated[Float, Field(ge=0)]
Share = Annotated[Float, Field(gt=0, le=1)]

REPORT_THEIR_COST = ("openrouter",)
"""The providers whose replies state what they cost."""

TellOrder = Literal["asked", "finished"]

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


def _server_url(url: str) -> str:
    parts = urlsplit(url.strip())
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError("should be a URL such as http://localhost:8000/v1")
    return url.strip().rstrip("/")


def _folder_name(name: str) -> str:
    if not re.fullmatch(r"\w[\w .,=+@-]{0,150}", name):
        raise ValueError("should be a plain folder name, without slashes")
    return name


def _model_name(name: str) -> str:
    if name == DEFAULT_MODEL or not re.fullmatch(r"[A-Za-z_][\w-]*", name):
        raise ValueError(f"should be a plain word such as `cheap`, and not `{DEFAULT_MODEL}`")
    return name


ServerUrl = Annotated[str, AfterValidator(_server_url)]


class ModelConfig(Settings):
    name: str | None = None
    base_url: OneOrMany[ServerUrl] = ()
    api: Choice[ApiName] = "chat"
    api_key: SecretStr | None = Field(default=None, exclude=True)
    api_key_env: str | None = None
    max_concurrency: Count = 32
    max_retries: Annotated[Int, Field(ge=0)] = 3
    timeout_s: Positive = 600
    startup_s: NonNegative = 0
    outage_s: NonNegative = 120
    stream: bool | None = None
    temperature: NonNegative | None = 0.8
    top_p: Share | None = 0.95
    max_tokens: Count = 4096
    max_tokens_field: Literal["max_tokens", "max_completion_tokens"] = "max_tokens"
    reasoning_effort: Choice[str] | None = None
    extra_body: dict[str, Any] = Field(default_factory=dict)
    usd_per_million_input: NonNegative | None = None
    usd_per_million_output: NonNegative | None = None
    usd_per_million_cached_input: NonNegative | None = None
    usd_per_million_cache_write: NonNegative | None = None
    price_tiers: tuple[PriceTier, ...] = ()
    provider: str | None = None
    listed_prices: tuple[PriceTier, ...] = ()
    default_calls: Count = 50
    embedded: bool = False
    context: Count = 2048
    threads: Count | None = None

    @property
    def key(self) -> str | None:
        """The API key, from `api_key` or else from the variable that `api_key_env` names."""
        if self.api_key is not None:
            return self.api_key.get_secret_value().strip() or None
        return os.environ.get(self.api_key_env or "", "").strip() or None

    @property
    def own_prices(self) -> tuple[PriceTier, ...]:
        """The prices that the user gave."""
        if self.usd_per_million_input is None or self.usd_per_million_output is None:
            return ()
        base = PriceTier(
            input=self.usd_per_million_input,
            output=self.usd_per_million_output,
            cached_input=self.usd_per_million_cached_input,
            cache_write=self.usd_per_million_cache_write,
        )
        return (base, *self.price_tiers)

    @property
    def prices(self) -> tuple[PriceTier, ...]:
        return self.own_prices or self.listed_prices

    def cost(self, usage: Reply) -> float | None:
        """Returns a reply's dollars: by the user's prices, or its server's word, or the listed prices."""
        if usage.reported_usd is None or self.own_prices:
            return price_of(usage, self.prices)
        return usage.reported_usd


def unpriced_models(stored: Mapping[str, Any]) -> set[str]:
    """Returns the models of a stored config whose dollars are unknown, if those of others are known."""
    models = {DEFAULT_MODEL: stored.get("model", {}), **stored.get("models", {})}
    unpriced = {name for name, model in models.items() if not _has_a_cost(model)}
    return unpriced if len(unpriced) < len(models) else set()


def _has_a_cost(model: Mapping[str, Any]) -> bool:
    has_own = None not in (model.get("usd_per_million_input"), model.get("usd_per_million_output"))
    return has_own or bool(model.get("listed_prices")) or model.get("provider") in REPORT_THEIR_COST


def qualify_setting_names(name: str, message: str) -> str:
    """Rewrites `model.KEY` in a message as `models.NAME.KEY`, unless this is the default model."""
    if name == DEFAULT_MODEL:
        return message
    setting = rf"(?<![\w./])model\.(?=({'|'.join(ModelConfig.model_fields)})\b)"
    return re.sub(setting, f"models.{name}.", message)


class SamplerConfig(Settings):
    """A sampler's or a framework's settings. Keys other than these go to its class as arguments."""

    model_config = ConfigDict(extra="allow")

    target: str = Field(alias="_target_")
    name: str | None = None
    num_samples: Count | None = None
    num_steps: Count | None = None

    @property
    def arguments(self) -> dict[str, Any]:
        return dict(self.model_extra or {})

    @property
    def is_built_in(self) -> bool:
        """Whether it is one of our samplers, and so is any sampler that it runs inside."""
        inner = self.arguments.get("inner")
        targets_ours = self.target.startswith("autoresearch_bench.samplers.")
        return targets_ours and (not isinstance(inner, Mapping) or SamplerConfig(**inner).is_built_in)


class PromptConfig(Settings):
    system: str | None = None
    template: str | None = None
    template_file: str | None = None


class ProblemConfig(Settings):
    id: str | None = None
    path: str | None = None
    format: str | None = None
    parameters: dict[str, Any] = Field(default_factory=dict)
    test_parameters: dict[str, Any] = Field(default_factory=dict)
    initial_program: str | None = None
    initial_prompt: str | None = None
    metric: str | None = None
    start_from: str | None = None
    anytime: bool | None = None
    isolation: Choice[Isolation] | None = None
    cpus: Positive | None = None
    gpus: NonNegative | None = None
    resources: dict[str, Positive] = Field(default_factory=dict)
    readable: OneOrMany[str] = ()
    env: OneOrMany[str] = ()
    requirements: OneOrMany[str] | None = None


class BudgetConfig(Settings):
    calls: Count | None = None
    tokens: Count | None = None
    usd: Positive | None = None
    evaluations: Count | None = None

    @property
    def limits(self) -> dict[str, float]:
        """The limits that are set, by unit."""
        return self.model_dump(exclude_none=True)


class EvaluationConfig(Settings):
    timeout_s: Positive | None = None
    evaluator_timeout_s: Positive | None = None
    memory_mb: Annotated[Int, Field(ge=64)] = 4096
    max_workers: Count | None = None
    repeats: Count = 1
    rechecks: Annotated[Int, Field(ge=0)] = 3
    require_confinement: bool = False
    allow_unconfined: bool = False
    allow_unsound: bool = False


class ClusterConfig(Settings):
    address: str | None = None
    startup_s: Positive = 120
    cpus: Count | None = None
    gpus: Annotated[Int, Field(ge=0)] | None = None
    resources: dict[str, Positive] = Field(default_factory=dict)
    framework_cpus: NonNegative = 0.25
    agent_cpus: NonNegative = 1
    framework_memory_mb: Count = 1024


class TrackingConfig(Settings):
    uri: str | None = None
    experiment: Annotated[str, Field(min_length=1)] = "autoresearch"
    traces: Choice[Literal["notable", "all", "none"]] = "notable"


class TrendConfig(Settings):
    by: OneOrMany[str] = ()
    window: Annotated[Int, Field(ge=2)] = 10
    metric: str | None = None
    threshold: Float | None = None


class StudyConfig(Settings):
    stop_early: bool = False
    baseline: str | None = None


class RunConfig(Settings):
    model: ModelConfig
    models: dict[Annotated[str, AfterValidator(_model_name)], ModelConfig] = Field(default_factory=dict)
    model_weights: dict[str, NonNegative] = Field(default_factory=dict)
    sampler: SamplerConfig
    problem: ProblemConfig
    mode: Choice[Mode] = "full_rewrite"
    prompt: PromptConfig = Field(default_factory=PromptConfig)
    seed: Int = 0
    tell_order: Choice[TellOrder] = "asked"
    budget: BudgetConfig = Field(default_factory=BudgetConfig)
    evaluation: EvaluationConfig = Field(default_factory=EvaluationConfig)
    cluster: ClusterConfig = Field(default_factory=ClusterConfig)
    tracking: TrackingConfig = Field(default_factory=TrackingConfig)
    trend: TrendConfig = Field(default_factory=TrendConfig)
    study: StudyConfig = Field(default_factory=StudyConfig)
    output_dir: str = "outputs"
    sweep_name: Annotated[str, AfterValidator(_folder_name)] | None = None
    dry_run: bool = False

    @property
    def all_models(self) -> dict[str, ModelConfig]:
        """`model` and `models`, by the name that a sampler calls each."""
        return {DEFAULT_MODEL: self.model, **self.models}

    def stored(self) -> dict[str, Any]:
        """Returns the settings as plain data that is safe to store, with no key or password."""
        return dict(without_secrets(self.model_dump(mode="json", by_alias=True)))

    def secrets(self, granted_variables: Iterable[str] = ()) -> list[str]:
        """Returns the secrets to take out of what the run prints and is told, longest first."""
        found = secrets_in(self.model_dump(mode="json", by_alias=True))
        found.update(model.key or "" for model in self.all_models.values())
        found.update(os.environ.get(name, "") for name in granted_variables if names_a_secret(name))
        return sorted(filter(is_distinctive, found), key=len, reverse=True)


def default_settings() -> dict[str, Any]:
    """Returns every setting with its default, or with None if it is required."""
    least = RunConfig(model=ModelConfig(), sampler=SamplerConfig(_target_=""), problem=ProblemConfig())
    settings = least.stored()
    settings["model"]["api_key"] = settings["sampler"]["_target_"] = None
    return settings
