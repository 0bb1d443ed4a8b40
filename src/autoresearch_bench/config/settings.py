"""The settings of one run. docs/settings.md is generated from their defaults and docstrings."""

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

TellOrder = Literal["asked", "finished"]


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
    """The name that the server knows the model by."""
    base_url: OneOrMany[ServerUrl] = ()
    """A URL that ends in `/v1`, or a list of replicas."""
    api: Choice[ApiName] = "chat"
    """The API that samplers and `opencode` use: `chat`, `responses` or `messages`."""
    api_key: SecretStr | None = Field(default=None, exclude=True)
    """The key. It is never stored, so `resume` needs it again."""
    api_key_env: str | None = None
    """The variable that holds the key, if `api_key` is unset."""
    max_concurrency: Count = 32
    """Requests in flight to each server, across the sweep."""
    max_retries: Annotated[Int, Field(ge=0)] = 3
    """Further attempts at a failed request."""
    timeout_s: Positive = 600
    """The time limit of one attempt."""
    startup_s: NonNegative = 0
    """How long to wait at launch for the server to answer."""
    outage_s: NonNegative = 120
    """How long to keep trying once a request's retries are spent."""
    stream: bool | None = None
    """Whether replies are streamed. If unset, streaming begins once a connection has been cut."""
    temperature: NonNegative | None = 0.8
    """The sampling temperature. `null` leaves it out of the request."""
    top_p: Share | None = 0.95
    """The nucleus sampling threshold. `null` leaves it out."""
    max_tokens: Count = 4096
    """The limit for one reply, reasoning included."""
    max_tokens_field: Literal["max_tokens", "max_completion_tokens"] = "max_tokens"
    """That limit's name in chat completions. OpenAI wants `max_completion_tokens`."""
    reasoning_effort: Choice[str] | None = None
    """A level such as `low` or `high`."""
    extra_body: dict[str, Any] = Field(default_factory=dict)
    """Further fields of every request."""
    usd_per_million_input: NonNegative | None = None
    """The price of prompt tokens."""
    usd_per_million_output: NonNegative | None = None
    """The price of completion tokens."""
    usd_per_million_cached_input: NonNegative | None = None
    """The price of prompt tokens read from the server's cache, if it differs."""
    usd_per_million_cache_write: NonNegative | None = None
    """The price of prompt tokens written to that cache, if it differs."""
    price_tiers: tuple[PriceTier, ...] = ()
    """Prices for long prompts, as in `[{above_tokens:200000,input:6,output:22.5}]`. A tier prices the whole
    call, and may also give `cached_input`, `cache_write` and `hour_cache_write`."""
    provider: str | None = None
    """The id in genai-prices of the provider whose prices apply if you give none."""
    listed_prices: tuple[PriceTier, ...] = ()
    """That provider's prices, which the first launch fills in."""
    default_calls: Count = 50
    """The budget when none is set. On `resume`, set `budget.calls`."""
    embedded: bool = False
    """Serve `model.name` with llama.cpp on this machine."""
    context: Count = 2048
    """The embedded model's context, in tokens."""
    threads: Count | None = None
    """The embedded model's threads. By default it leaves a core free."""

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
    """The class, which each option sets."""
    name: str | None = None
    """Its name in results, by default the option's name."""
    num_samples: Count | None = None
    """The default for `budget.calls`."""
    num_steps: Count | None = None
    """The same, in steps of `sampler.samples_per_step` calls."""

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
    """A system message."""
    template: str | None = None
    """The text of a template for the user message."""
    template_file: str | None = None
    """A file with that template. On `resume`, only its path may change."""


class ProblemConfig(Settings):
    id: str | None = None
    """Set by `problem=ID`."""
    path: str | None = None
    """Set by `problem=./DIR`, or given with `problem=folder`. On `resume`, the contents must be unchanged."""
    format: str | None = None
    """The folder's format, detected if unset: `autoresearch`, `openevolve`, `skydiscover`, `shinka`,
    `frontier_cs`, `algotune`, `eoh` or a plug-in's."""
    parameters: dict[str, Any] = Field(default_factory=dict)
    """Changes to the problem's parameters."""
    test_parameters: dict[str, Any] = Field(default_factory=dict)
    """Further changes to them, which define a held-out test."""
    initial_program: str | None = None
    """The name of a variant, or a file of the problem's folder."""
    initial_prompt: str | None = None
    """The name of a variant."""
    metric: str | None = None
    """The score's key in another framework's folder, in place of `combined_score`."""
    start_from: str | None = None
    """A run's folder, or a program's file or folder, that replaces the initial program."""
    anytime: bool | None = None
    """Overrides the spec's `anytime`."""
    isolation: Choice[Isolation] | None = None
    """Overrides its `isolation`. With `shared`, a program can reach its own score."""
    cpus: Positive | None = None
    """Overrides its `cpus`."""
    gpus: NonNegative | None = None
    """Overrides its `gpus`."""
    resources: dict[str, Positive] = Field(default_factory=dict)
    """Adds to its `resources`."""
    readable: OneOrMany[str] = ()
    """Adds paths to its `readable`."""
    env: OneOrMany[str] = ()
    """Adds variables to its `env`."""
    requirements: OneOrMany[str] | None = None
    """Overrides its `requirements`. With `[]`, the problem runs in our environment."""


class BudgetConfig(Settings):
    calls: Count | None = None
    """Model calls per run. With no budget at all, `model.default_calls` applies."""
    tokens: Count | None = None
    """Prompt and completion tokens per run."""
    usd: Positive | None = None
    """Dollars per run. It needs every model's prices."""
    evaluations: Count | None = None
    """Programs evaluated per run. If unset, a run ends after 100 evaluations in a row with no model call."""

    @property
    def limits(self) -> dict[str, float]:
        """The limits that are set, by unit."""
        return self.model_dump(exclude_none=True)


class EvaluationConfig(Settings):
    timeout_s: Positive | None = None
    """Overrides the spec's `timeout_seconds`."""
    evaluator_timeout_s: Positive | None = None
    """Overrides its `evaluator_timeout_seconds`."""
    memory_mb: Annotated[Int, Field(ge=64)] = 4096
    """A program's memory limit."""
    max_workers: Count | None = None
    """The most evaluations at once. By default, as many as the nodes hold."""
    repeats: Count = 1
    """How often each program is scored, on different draws. The median is its score."""
    rechecks: Annotated[Int, Field(ge=0)] = 3
    """How often a run's best program is scored again, with fresh seeds. The median is its recheck."""
    require_confinement: bool = False
    """Make any missing guard of the sandbox an error."""
    allow_unconfined: bool = False
    """Run programs even without the `files` or `network` guard."""
    allow_unsound: bool = False
    """Run a library problem whose evaluator is known to accept nonsense."""


class ClusterConfig(Settings):
    address: str | None = None
    """`auto` or `host:port` joins a cluster. If unset, a Ray job joins its own, and any other launch starts a
    private Ray on loopback."""
    startup_s: Positive = 120
    """How long to wait for Ray, its workers, and a node that fits the problem."""
    cpus: Count | None = None
    """A private Ray's cores, by default all that the process may use. More can cause timeouts."""
    gpus: Annotated[Int, Field(ge=0)] | None = None
    """Its GPUs, by default those that Ray finds."""
    resources: dict[str, Positive] = Field(default_factory=dict)
    """Its custom resources."""
    framework_cpus: NonNegative = 0.25
    """The cores that a framework's run reserves on a cluster."""
    agent_cpus: NonNegative = 1
    """The same for a framework with `sampler.agent`, which runs its own experiments."""
    framework_memory_mb: Count = 1024
    """The memory that either reserves."""


class TrackingConfig(Settings):
    uri: str | None = None
    """MLflow's store. The default is `MLFLOW_TRACKING_URI`, or else `<output_dir>/mlflow.db`."""
    experiment: Annotated[str, Field(min_length=1)] = "autoresearch"
    """MLflow's experiment. `MLFLOW_EXPERIMENT_NAME` changes the default."""
    traces: Choice[Literal["notable", "all", "none"]] = "notable"
    """The trials that become traces: `notable` (each new best and the first failures), `all` or `none`."""


class TrendConfig(Settings):
    by: OneOrMany[str] = ()
    """What the runs of a series share, in the check that ends a sweep."""
    window: Annotated[Int, Field(ge=2)] = 10
    """How many of the latest sweeps that check reads."""
    metric: str | None = None
    """The metric that it follows, by default the score that `compare` judges by."""
    threshold: Float | None = None
    """A slope beyond this counts as a change, in place of the significance test."""


class StudyConfig(Settings):
    stop_early: bool = False
    """Start the seeds in waves, and stop each comparison once it is decided or hopeless."""
    baseline: str | None = None
    """What the stopping rule and `compare` judge against, as for `compare --baseline`. The default is
    `random`."""


class RunConfig(Settings):
    model: ModelConfig
    models: dict[Annotated[str, AfterValidator(_model_name)], ModelConfig] = Field(default_factory=dict)
    """Further models by name, each with all the settings of `model`."""
    model_weights: dict[str, NonNegative] = Field(default_factory=dict)
    """Weights by model name, with `default` for `model`. A proposal that names no model draws one by
    these."""
    sampler: SamplerConfig
    problem: ProblemConfig
    mode: Choice[Mode] = "full_rewrite"
    """The form of a reply: `full_rewrite`, `edit` or `search_replace`."""
    prompt: PromptConfig = Field(default_factory=PromptConfig)
    seed: Int = 0
    """Seeds the sampler, each request and each evaluation."""
    tell_order: Choice[TellOrder] = "asked"
    """With `finished`, a sampler is told each trial without waiting for older ones."""
    budget: BudgetConfig = Field(default_factory=BudgetConfig)
    evaluation: EvaluationConfig = Field(default_factory=EvaluationConfig)
    cluster: ClusterConfig = Field(default_factory=ClusterConfig)
    tracking: TrackingConfig = Field(default_factory=TrackingConfig)
    trend: TrendConfig = Field(default_factory=TrendConfig)
    study: StudyConfig = Field(default_factory=StudyConfig)
    output_dir: str = "outputs"
    """The folder for sweeps and the default MLflow store."""
    sweep_name: Annotated[str, AfterValidator(_folder_name)] | None = None
    """The sweep's folder, by default the date and time. An existing sweep is resumed or extended."""
    dry_run: bool = False
    """Print the runs and the most that they can spend, and start nothing."""

    @property
    def all_models(self) -> dict[str, ModelConfig]:
        """`model` and `models`, by the name that a sampler calls each."""
        return {DEFAULT_MODEL: self.model, **self.models}

    def stored(self) -> dict[str, Any]:
        """Returns the settings as plain data that is safe to store, with no key or password."""
        return dict(without_secrets(self.model_dump(mode="json", by_alias=True)))

    def secrets(self, granted_variables: Iterable[str] = ()) -> list[str]:
        """Returns the secrets to take out of what the run prints and is told, longest first."""
        found = set(secrets_in(self.model_dump(mode="json", by_alias=True)).values())
        found.update(model.key or "" for model in self.all_models.values())
        found.update(os.environ.get(name, "") for name in granted_variables if names_a_secret(name))
        return sorted(filter(is_distinctive, found), key=len, reverse=True)


def default_settings() -> dict[str, Any]:
    """Returns every setting with its default, or with None if it is required."""
    least = RunConfig(model=ModelConfig(), sampler=SamplerConfig(_target_=""), problem=ProblemConfig())
    settings = least.stored()
    settings["model"]["api_key"] = settings["sampler"]["_target_"] = None
    return settings
