"""Expands Hydra overrides into the settings of each run.

Hydra's own sweeper is not used: it composes every run twice, writes the API key to `multirun.yaml`,
and its globs miss nested options such as `combinatorics/cap_set`.
"""

import itertools
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Glob, Override
from hydra.errors import HydraException
from hydra.types import RunMode
from omegaconf import DictConfig
from omegaconf.errors import OmegaConfBaseException
from yaml import YAMLError

from autoresearch_bench.config import RunConfig, validate
from autoresearch_bench.core import BenchError, warning_once
from autoresearch_bench.problems import expand_names, names_folder, problem_ids
from autoresearch_bench.sweep.compose import errors, hydra_settings
from autoresearch_bench.sweep.compose.composer import Composer, composing, folder_option, register_problem
from autoresearch_bench.sweep.plan.planner import MAX_RUNS, check_size, loadable

MAX_OVERRIDE_DEPTH = 32


def parse(text: str) -> Override:
    key, _, value = text.partition("=")
    if key == "problem" and not {*value} & {*"'\""}:  # Hydra's grammar lacks many characters of paths.
        text = re.sub(r"(?<=[=,]) *([./~!][^,]*)", r"'\1'", text)
    brackets = itertools.accumulate(1 if char in "[{(" else -1 for char in text if char in "[{()}]")
    if key.count(".") + max(brackets, default=0) > MAX_OVERRIDE_DEPTH:
        raise BenchError(f"`{key[:60]}` is nested deeper than the limit of {MAX_OVERRIDE_DEPTH} levels.")
    try:
        return OverridesParser.create().parse_overrides([text])[0]
    except HydraException as error:
        raise errors.unparsable(text, error) from None


def expand(
    overrides: Sequence[str], *, multirun: bool, config_dir: Path | None = None, config_name: str = "config"
) -> list[RunConfig]:
    """Returns a config for every combination of the overrides' values."""
    with composing(config_dir, config_name) as composer, warning_once():
        try:
            grid = _Grid(composer)
            grid.add(overrides)
            first = grid.compose(next(grid.combinations()))
            hydra_settings.check(first)
            params = first.hydra.sweeper.get("params") or {}
            given = {key.lstrip("+~") for key in grid.axes}
            swept = [f"{key}={value}" for key, value in params.items() if key.lstrip("+~") not in given]
            if not (multirun or first.hydra.mode == RunMode.MULTIRUN):
                grid.refuse_sweeps()
                if swept:
                    raise BenchError("`hydra.sweeper.params` has no effect without -m. Add -m.")
            grid.add(swept)
            return list(grid.configs(params))
        except (HydraException, OmegaConfBaseException, YAMLError, ValueError, OSError) as error:
            raise errors.uncomposable(error, composer) from None


def with_problem_options(overrides: Sequence[str]) -> list[str]:
    """Spells a folder under `problem` as an option, for Hydra's own views of a single config."""

    def spelled(text: str) -> str:
        key, _, value = text.partition("=")
        if parse(text).is_sweep_override():
            raise BenchError(f"`{key}` has several values, and Hydra shows one config. Give one value.")
        if key != "problem" or not names_folder(path := value.strip("'\"")):
            return text
        return f"problem={folder_option(expand_names([path])[0])}"

    return list(map(spelled, overrides))


class _Grid:
    def __init__(self, composer: Composer) -> None:
        self.axes: dict[str, list[str]] = {}
        """For each key with its prefix, as in `++problem.parameters.n`, an override for each value."""
        self._is_swept: dict[str, bool] = {}
        self._composer = composer
        self._seeds: list[Any] = []
        self._has_folders = False
        self._lacked: set[str] = set()
        """The overridden keys that some swept sampler lacks."""
        self._taken: set[str] = set()
        """Those that some run has. A key that none has is a mistake."""

    def add(self, overrides: Sequence[str]) -> None:
        for text in overrides:
            override = parse(text)
            key = override.get_key_element()
            hydra_settings.refuse_plugin(key)
            if key.lstrip("+") == "seed":
                key = "seed"
            # Hydra knows no keys under these, since the user names them. The config's schema checks them.
            if key.lstrip("+").startswith(("models.", "model_weights")):
                key = f"++{key.lstrip('+')}"
            self.axes[key] = self._choices(override, key, text)
            self._is_swept[key] = override.is_sweep_override()
            if not self.axes[key]:
                raise BenchError(f"`{text}` selects nothing, so the sweep has no runs.")
        if self._has_folders and (
            twice := {"problem.path", "problem.id"} & {key.lstrip("+") for key in self.axes}
        ):
            raise BenchError(f"`problem` names a folder, which `{min(twice)}` would replace. Remove one.")
        check_size(math.prod(map(len, self.axes.values())))

    def refuse_sweeps(self) -> None:
        for key, is_swept in self._is_swept.items():
            if is_swept:
                raise BenchError(
                    f"`{key}` has several values. Add -m to sweep over them. "
                    f"For one list write {key}=[a,b], and for text with a comma \"{key}='a,b'\"."
                )

    def combinations(self) -> Iterator[tuple[str, ...]]:
        return itertools.product(*(choices for key, choices in self.axes.items() if key != "seed"))

    def configs(self, sweeper_params: Mapping[str, Any]) -> Iterator[RunConfig]:
        for combination in self.combinations():
            previous: tuple[dict[str, Any], RunConfig] | None = None
            config = self.compose(combination)
            hydra_settings.check(config)
            if (config.hydra.sweeper.get("params") or {}) != sweeper_params:
                raise BenchError("`hydra.sweeper.params` differs between the runs. Launch each on its own.")
            for settings in self._composer.settings(config, self._seeds):
                seed = settings["seed"]
                # Validation is slow, and the seeds of a combination mostly differ in nothing else.
                if previous and type(seed) is int and settings == {**previous[0], "seed": seed}:
                    yield previous[1].changed(seed=seed)
                else:
                    previous = settings, validate(RunConfig, settings)
                    yield previous[1]
        if unknown := self._lacked - self._taken:
            key = min(unknown)
            if key.startswith("+"):
                raise BenchError(f"`{key}` would have no effect: none of the samplers has that setting.")
            raise errors.unknown_setting(key)

    def compose(self, combination: Sequence[str]) -> DictConfig:
        """Composes a combination. When samplers are swept, a `sampler.` key goes to those that have it."""
        samplers_are_swept = self._is_swept.get("sampler")
        try:
            config = self._composer.compose(*combination)
        except HydraException as error:
            key = errors.unknown_key(error)
            if not (samplers_are_swept and key and key.startswith(("sampler.", "sampler@"))):
                raise
            self._lacked.add(key)
            return self.compose([text for text in combination if not text.startswith(f"{key}=")])
        # With a plus, Hydra would give a key to every sampler.
        added = [text for text in combination if text.startswith(("+sampler.", "++sampler."))]
        if samplers_are_swept and added:
            sampler = self._composer.compose(*(text for text in combination if text not in added)).sampler
            if lacked := [text for text in added if not _accepts(sampler, text.partition("=")[0])]:
                self._lacked |= {text.partition("=")[0] for text in lacked}
                return self.compose([text for text in combination if text not in lacked])
        self._taken |= {text.partition("=")[0] for text in combination}
        return config

    def _choices(self, override: Override, key: str, text: str) -> list[str]:
        if override.is_delete():
            return [text]
        if key == "problem" and isinstance(glob := override.value(), Glob):
            values = loadable(glob.filter(problem_ids()))
        elif isinstance(glob := override.value(), Glob):
            values = glob.filter(self._composer.options(key.lstrip("+")))
        elif override.is_discrete_sweep():
            values = list(itertools.islice(override.sweep_string_iterator(), MAX_RUNS + 1))
        elif override.is_sweep_override():
            raise BenchError(f"`{text}` is no list of values. Write them as a,b,c or range(start,stop,step).")
        else:
            values = [override.get_value_element_as_str()]
        if key == "seed":
            self._seeds = [value.strip("'\"") for value in values]
            self._seeds = [int(seed) if seed.removeprefix("-").isdecimal() else seed for seed in self._seeds]
        if key == "problem" and values:
            names = expand_names(value.strip("'\"") for value in values)
            values = [found for name in names for found in self._problems(name)]
        return [f"{key}={value}" for value in values]

    def _problems(self, value: str) -> list[str]:
        if value == "all":
            return loadable(problem_ids())
        if value not in self._composer.options("problem") and names_folder(value):
            self._has_folders = True
            return [folder_option(value)]
        group, _, name = f"problem/{value}".rpartition("/")
        if "/" in value and name not in self._composer.options(group):
            # The loader knows whether it is a built-in's twin, a typo, or needs the library.
            register_problem(value)
        return [value]


def _accepts(sampler: DictConfig, key: str) -> bool:
    """Tells whether a sampler takes a key that is added with a plus, such as `+sampler.env.X`."""
    _, argument, *nested = key.split(".")
    # The config of a user's class need not list its arguments.
    is_ours = str(sampler.get("_target_")).startswith("autoresearch_bench.")
    return argument in list(sampler) or not (nested or is_ours)
