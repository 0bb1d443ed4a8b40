"""Expands Hydra overrides into the settings of each run.

Hydra's own sweeper is not used: it composes every run twice, writes the API key to `multirun.yaml`,
and its globs miss nested options such as `combinatorics/cap_set`.
"""

from __future__ import annotations

import functools
import itertools
import logging
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Glob, Override
from hydra.errors import HydraException
from hydra.types import RunMode
from omegaconf import DictConfig
from omegaconf.errors import OmegaConfBaseException
from yaml import YAMLError

from autoresearch_bench.config.settings import RunConfig
from autoresearch_bench.config.validation import validate
from autoresearch_bench.core.errors import BenchError
from autoresearch_bench.problems import problem_ids
from autoresearch_bench.sweep.compose import errors as mistakes, hydra_settings
from autoresearch_bench.sweep.compose.composer import Composer, composing, register_problem
from autoresearch_bench.sweep.plan.planner import MAX_RUNS, check_size, loadable

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Axis:
    key: str
    """With its prefix, as in `++problem.parameters.n`."""
    choices: list[str]
    """Whole overrides, one for each value."""
    swept: bool


def parse(text: str) -> Override:
    try:
        return OverridesParser.create().parse_overrides([text])[0]
    except HydraException as error:
        raise mistakes.unparsable(text, error) from None


def expand(
    overrides: Sequence[str],
    *,
    multirun: bool,
    config_dir: Path | None = None,
    config_name: str = "config",
) -> list[RunConfig]:
    with composing(config_dir, config_name) as composer:
        try:
            grid = _Grid(composer)
            grid.add(overrides)
            first = grid.compose(next(grid.combinations()))
            hydra_settings.check(first, grid.note_once)
            params = grid.swept_params = first.hydra.sweeper.get("params") or {}
            if not (multirun or first.hydra.mode == RunMode.MULTIRUN):
                grid.refuse_sweeps()
                if params:
                    logger.warning("`hydra.sweeper.params` has no effect without -m or hydra.mode=MULTIRUN.")
            else:
                given = {key.lstrip("+~") for key in grid.axes}
                grid.add([f"{key}={value}" for key, value in params.items() if key.lstrip("+~") not in given])
            return list(grid.configs())
        except (HydraException, OmegaConfBaseException, YAMLError, ValueError, OSError) as error:
            raise mistakes.uncomposable(error, composer) from None


class _Grid:
    def __init__(self, composer: Composer) -> None:
        self.axes: dict[str, _Axis] = {}
        self.swept_params: Mapping[str, Any] = {}
        """`hydra.sweeper.params`, as the first combination has them."""
        self.note_once = functools.cache(lambda text: logger.warning(text))
        self._composer = composer
        self._seeds: list[Any] = []
        self._lacked: dict[str, HydraException] = {}
        """The overridden keys that some swept sampler lacks, with Hydra's error for each."""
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
            self.axes[key] = _Axis(key, self._choices(override, key, text), override.is_sweep_override())
            if not self.axes[key].choices:
                raise BenchError(f"`{text}` selects nothing, so the sweep has no runs.")
        check_size(math.prod(len(axis.choices) for axis in self.axes.values()))

    def refuse_sweeps(self) -> None:
        for axis in self.axes.values():
            if axis.swept:
                raise BenchError(
                    f"`{axis.key}` has several values. Add -m to sweep over them. "
                    f"For one list write {axis.key}=[a,b], and for text with a comma \"{axis.key}='a,b'\"."
                )

    def combinations(self) -> Iterator[tuple[str, ...]]:
        return itertools.product(*(axis.choices for axis in self.axes.values() if axis.key != "seed"))

    def configs(self) -> Iterator[RunConfig]:
        for combination in self.combinations():
            previous: tuple[dict[str, Any], RunConfig] | None = None
            config = self.compose(combination)
            hydra_settings.check(config, self.note_once)
            if (config.hydra.sweeper.get("params") or {}) != self.swept_params:
                raise BenchError("`hydra.sweeper.params` differs between the runs. Launch each on its own.")
            for settings in self._composer.settings(config, self._seeds):
                seed = settings["seed"]
                # Validation is slow, and the seeds of a combination mostly differ in nothing else.
                if previous and type(seed) is int and settings == {**previous[0], "seed": seed}:
                    yield previous[1].model_copy(update={"seed": seed})
                else:
                    previous = settings, validate(RunConfig, settings)
                    yield previous[1]
        if unknown := self._lacked.keys() - self._taken:
            raise self._lacked[min(unknown)]

    def compose(self, combination: Sequence[str]) -> DictConfig:
        """When samplers are swept, a sampler's setting goes to those of them that have it."""
        samplers_are_swept = "sampler" in self.axes and self.axes["sampler"].swept
        try:
            config = self._composer.compose(combination)
        except HydraException as error:
            key = mistakes.unknown_key(error)
            if not (samplers_are_swept and key and key.startswith(("sampler.", "sampler@"))):
                raise
            self._lacked[key] = error
            return self.compose([text for text in combination if not text.startswith(f"{key}=")])
        # A framework's own settings need a plus, with which Hydra would give them to every sampler.
        added = [text for text in combination if text.lstrip("+").startswith("sampler.config.")]
        if samplers_are_swept and added and "command" not in config.sampler:
            without = self.compose([text for text in combination if text not in added])
            if "config" not in without.sampler:
                return without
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
        if key == "problem":
            values = [found for value in values for found in self._problems(value.strip("'\""))]
        return [f"{key}={value}" for value in values]

    def _problems(self, value: str) -> list[str]:
        if value == "all":
            return loadable(problem_ids())
        if (Path(value) / "evaluator.py").is_file() and value not in [
            *problem_ids(),
            *self._composer.options("problem"),
        ]:
            raise BenchError(f"For a problem's folder, write problem=folder problem.path={value}")
        group, _, name = f"problem/{value}".rpartition("/")
        if "/" in value and name not in self._composer.options(group):
            # The loader knows whether it is a built-in's twin, a typo, or needs the library.
            register_problem(value)
        return [value]
