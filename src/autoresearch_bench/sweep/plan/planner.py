"""Turns configs into runs. It loads and checks all that they name, before anything starts."""

import functools
import logging
import os
import time
import uuid
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from autoresearch_bench.config import BudgetConfig, ProblemConfig, RunConfig, flatten, normal_name, read_text
from autoresearch_bench.core import BenchError, Problem, counted, digest
from autoresearch_bench.engine import RunSpec
from autoresearch_bench.frameworks import command_of, resolve_framework
from autoresearch_bench.problems import ACCEPT_NONSENSE, granted_hash, load_problem, locked, problem_hashes
from autoresearch_bench.prompting import Prompter, default_template, for_several_files
from autoresearch_bench.samplers import build_sampler, sampler_hash
from autoresearch_bench.store import Manifest, StoredStart
from autoresearch_bench.sweep.plan.checks import (
    check_models,
    check_secrets_agree,
    check_sweep_wide,
    refuse_stored_secrets,
    refuse_unused_settings,
)
from autoresearch_bench.sweep.plan.first_launch import make_rule, read_start
from autoresearch_bench.sweep.plan.naming import name_runs
from autoresearch_bench.sweep.plan.price_list import PriceList
from autoresearch_bench.tracking import resolve_uri

logger = logging.getLogger(__name__)

MAX_RUNS = 100_000


@dataclass(frozen=True)
class Plan:
    """The runs of a launch, loaded and checked."""

    runs: list[RunSpec]
    manifest: Manifest
    """What the first launch fixed. A new sweep's gets its name and runs from `SweepFolder`."""
    current_hashes: dict[str, dict[str, str]] = field(default_factory=dict)
    """On a resume, each run's hashes as computed now. Its spec keeps the stored ones."""
    only: str | None = None
    """The name of the one run that is to be resumed. The others are left as they are."""

    @property
    def shared(self) -> RunConfig:
        """A config from which to read the settings that every run has in common."""
        return self.runs[0].config


def check_size(runs: int) -> None:
    if runs > MAX_RUNS:
        raise BenchError(f"That is more than the limit of {MAX_RUNS:,} runs in a sweep. Split it.")


def loadable(problem_ids: Iterable[str]) -> list[str]:
    """Returns the problems that load and are not known to be unsound, with a warning for each other."""
    kept = []
    for problem_id in problem_ids:
        if problem_id in ACCEPT_NONSENSE:
            logger.warning(f"Skipping {problem_id}, whose evaluator accepts nonsense.")
            continue
        try:
            load_problem(ProblemConfig(id=problem_id))
        except BenchError as error:
            logger.warning(f"Skipping {problem_id}: {error}")
        else:
            kept.append(problem_id)
    return kept


def make_plan(
    configs: Sequence[RunConfig], stored: Manifest | None = None, *, may_resolve: bool = True
) -> Plan:
    """Loads, checks and names the runs. `stored` is the manifest of the sweep that they continue.

    A variant is a config without its seed. Each is loaded and checked once, and configs that come to the
    same settings, such as two spellings of one problem, make one run. Without `may_resolve`, requirements
    that are new to this machine are left unresolved.
    """
    manifest = stored or Manifest("", uuid.uuid4().hex, time.time(), [], default_template())
    planner = _Planner(manifest, may_resolve)
    planner.load_folders(configs)
    identities: dict[str, str] = {}  # From a variant as it was given to the hash of its final settings.
    distinct: dict[str, tuple[RunSpec, dict[str, Any]]] = {}  # By that hash.
    runs: dict[tuple[str, int], RunSpec] = {}  # By that hash and the seed.
    for config in configs:
        key = config.model_dump_json(exclude={"seed"})
        if key not in identities:
            spec = planner.prepare(config)
            settings = flatten({**spec.config.stored(), "seed": None})
            identities[key] = digest(settings)
            check_secrets_agree(spec.config, distinct.setdefault(identities[key], (spec, settings))[0].config)
        runs.setdefault((identities[key], config.seed), distinct[identities[key]][0])
    if not runs:
        raise BenchError("The sweep has no runs.")
    variants = [settings for _, settings in distinct.values()]
    check_sweep_wide(variants)
    if not stored:
        refuse_unused_settings(spec for spec, _ in distinct.values())
    begun = {run.config["problem"].get("id") for run in manifest.runs}
    for spec, _ in distinct.values():
        if spec.config.problem.id not in begun:
            _refuse_unsound(spec)
        if len(runs) > len(manifest.runs):  # A mere resume stores no new task or setting.
            refuse_stored_secrets(spec)
    names = dict(zip(distinct, name_runs(variants), strict=True))
    specs = []
    for (identity, seed), spec in runs.items():
        name, swept = names[identity]
        config = spec.config.changed(seed=seed)
        specs.append(replace(spec, name=f"{name}-seed{seed}", swept=swept, config=config))
    rule = stored.stopping_rule if stored else make_rule(specs)
    return Plan(specs, replace(manifest, starts=planner.starts, locks=planner.locks, stopping_rule=rule))


def _refuse_unsound(spec: RunSpec) -> None:
    if (flaw := ACCEPT_NONSENSE.get(spec.problem.id)) and not spec.config.evaluation.allow_unsound:
        raise BenchError(
            f"The evaluator of {spec.problem.id} accepts nonsense, so a search could win by finding that. "
            f"{flaw} To run it all the same, set evaluation.allow_unsound=true."
        )


class _Planner:
    """Makes a run's spec from its config, and loads each problem only once."""

    def __init__(self, manifest: Manifest, may_resolve: bool) -> None:
        self.starts, self.locks = dict(manifest.starts), dict(manifest.locks)
        self._may_resolve = may_resolve
        self._default_template = manifest.default_template or default_template()
        self._price_list = PriceList(manifest)
        self._problems: dict[str, Problem] = {}
        self._granted_hash = functools.cache(granted_hash)

    def load_folders(self, configs: Sequence[RunConfig]) -> None:
        """Loads the problems' folders, and raises one error that names each that cannot load."""
        faults: dict[str, str] = {}
        # The seeds of a variant mostly share their settings' objects.
        for config in {id(config.problem): config for config in configs}.values():
            if (path := config.problem.path) and path not in faults:
                try:
                    self._problem(config)
                except BenchError as error:
                    faults[path] = str(error)
        if faults and len({config.problem.path for config in configs}) == 1:
            raise BenchError(*faults.values())
        if faults:
            raise BenchError(
                f"{counted(len(faults), 'folder')} cannot load, so nothing was started."
                + "".join(f"\n  {path}: {fault}" for path, fault in faults.items())
                + f"\nTo leave one out of a pattern, add it as in 'problem=PATTERN,!{next(iter(faults))}'."
            )

    def prepare(self, config: RunConfig) -> RunSpec:
        config = self._price_list.fill_in(config)
        check_models(config)
        config = config.changed(sampler=resolve_framework(config.sampler))
        if (command := command_of(config.sampler)) is None:
            build_sampler(config.sampler)
        problem, prompt = self._problem(config), config.prompt
        if command:
            command.check_problem(config.sampler.name, problem)
            command.needs.check_reply_limit(config.sampler.name, config.model)
        config = _resolve_config(config, problem)
        if start := self._start(config.problem, problem):
            problem = replace(problem, initial_program=start.program)
        if prompt.template is not None and prompt.template_file is not None:
            raise BenchError("Set prompt.template or prompt.template_file, not both.")
        default = self._default_template
        default = for_several_files(default) if problem.evaluator.editable else default
        template = default if prompt.template is None else prompt.template
        if prompt.template_file is not None:
            template = read_text(Path(prompt.template_file).expanduser())
        anytime = ["anytime"] if problem.evaluator.anytime else []
        hashes = {
            "prompt": digest(template, prompt.system, problem.description, *anytime),
            "initial_program": digest(problem.initial_program),
            **problem_hashes(problem),
            "sampler": command.hash() if command else sampler_hash(config.sampler),
        }
        if problem.test_parameters is not None:
            hashes["test"] = digest(problem.test_parameters)
        if problem.limits.readable:
            hashes["data"] = self._granted_hash(problem.limits.readable)
        return RunSpec(
            name="",
            config=config,
            problem=problem,
            template=template,
            prompter=Prompter(problem, template, prompt.system),
            hashes=hashes,
            swept={},
            start=start.start if start else None,
        )

    def _start(self, config: ProblemConfig, problem: Problem) -> StoredStart | None:
        if not config.start_from:
            return None
        if config.initial_program:
            raise BenchError("Set problem.initial_program or problem.start_from, not both.")
        if config.start_from not in self.starts:
            self.starts[config.start_from] = read_start(Path(config.start_from), problem)
        return self.starts[config.start_from]

    def _problem(self, config: RunConfig) -> Problem:
        key = config.problem.model_dump_json() + config.evaluation.model_dump_json()
        if key not in self._problems:
            problem = load_problem(config.problem, config.evaluation)
            self._problems[key] = locked(problem, self.locks, may_resolve=self._may_resolve)
            if not config.problem.path and problem.id != normal_name(config.problem.id):
                logger.warning(
                    f"The library is not installed: {config.problem.id} runs as the built-in {problem.id}."
                )
        return self._problems[key]


def _resolve_config(config: RunConfig, problem: Problem) -> RunConfig:
    """Fills in what a resume from another folder or shell could not work out again."""

    def absolute(path: str | None) -> str | None:
        return path and str(Path(path).expanduser().resolve())

    uri = config.tracking.uri or os.environ.get("MLFLOW_TRACKING_URI")
    output_dir = Path(config.output_dir).expanduser().resolve()
    where = {"path": absolute(config.problem.path)} if config.problem.path else {"id": problem.id}
    # A file of the problem's folder keeps its name, since a resume may find that folder elsewhere.
    requirements = config.problem.requirements and tuple(
        given if config.problem.path and Path(config.problem.path, given).expanduser().is_file() else found
        for given, found in zip(config.problem.requirements, problem.evaluator.requirements, strict=True)
    )
    start_from = absolute(config.problem.start_from)
    readable = tuple(str(Path(path).expanduser().absolute()) for path in config.problem.readable)
    return config.changed(
        budget=_budget(config),
        output_dir=str(output_dir),
        problem=config.problem.changed(
            **where, readable=readable, start_from=start_from, requirements=requirements
        ),
        prompt=config.prompt.changed(template_file=absolute(config.prompt.template_file)),
        tracking=config.tracking.changed(uri=uri and resolve_uri(uri, output_dir)),
    )


def _budget(config: RunConfig) -> BudgetConfig:
    budget, sampler = config.budget, config.sampler
    per_step = sampler.arguments.get("samples_per_step")
    calls = budget.calls
    if calls is None and sampler.num_steps and per_step:
        calls = sampler.num_steps * int(float(per_step))
    calls = calls or sampler.num_samples
    if calls is None and sampler.num_steps:
        raise BenchError(
            f"Sampler `{sampler.name}` has no steps, so num_steps gives it no budget. Set budget.calls."
        )
    if calls is None and not budget.limits:
        calls = config.model.default_calls
    return budget.changed(calls=calls)
