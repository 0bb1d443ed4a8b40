"""Composes one run's settings with Hydra."""

import functools
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import hydra
from hydra.core.config_store import ConfigStore
from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.plugins import Plugins
from omegaconf import DictConfig, OmegaConf

from autoresearch_bench.config import default_settings
from autoresearch_bench.core import BenchError, digest
from autoresearch_bench.problems import problem_ids
from autoresearch_bench.sweep.compose.sources import UserSource, register_sampler_plugins
from autoresearch_bench.tracking import default_experiment

_PACKAGE = Path(__file__).parents[2]
# An editable install also has a copy in site-packages, but that one goes stale.
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parents[1] / "conf"


def register_options() -> None:
    """Tells Hydra the default settings, the problems and the sampler plug-ins."""
    settings = default_settings()
    settings["tracking"]["experiment"] = default_experiment()
    ConfigStore.instance().store(name="autoresearch_settings", node=settings)
    for problem_id in problem_ids():
        register_problem(problem_id)
    register_sampler_plugins(CONF)


@functools.cache
def register_problem(problem_id: str) -> None:
    group, _, name = f"problem/{problem_id}".rpartition("/")
    ConfigStore.instance().store(group=group, name=name, node={"id": problem_id}, package="problem")


def folder_option(path: str) -> str:
    """Makes a problem's folder an option of `problem`, and returns that option's name."""
    name, node = f"at_{digest(path)}", {"id": "folder", "path": path.replace("${", r"\${")}
    ConfigStore.instance().store(group="problem/folders", name=name, node=node, package="problem")
    return f"folders/{name}"


class Composer:
    """Composes configs inside `composing`. It caches the last, so a combination's seeds share the work."""

    def __init__(self, config_name: str) -> None:
        self._config_name = config_name
        self.compose = functools.lru_cache(1)(self._compose)

    def _compose(self, *overrides: str) -> DictConfig:
        return hydra.compose(self._config_name, list(overrides), return_hydra_config=True)

    def options(self, group: str) -> list[str]:
        return list(GlobalHydra.instance().config_loader().get_group_options(group))

    def settings(self, config: DictConfig, seeds: Sequence[Any] = ()) -> Iterator[dict[str, Any]]:
        """Yields the resolved settings, once for each seed. Without seeds, once as composed."""
        HydraConfig.instance().set_config(config)
        task = OmegaConf.masked_copy(config, [str(key) for key in config if key != "hydra"])
        # Resolving is slow. Any interpolation but one from the environment might lead to the seed.
        depends_on_seed = "${" in str(task).replace("${oc.env:", "") or "${seed" in str(task)
        resolved: Any = None
        for seed in seeds or [task.seed]:
            if resolved is None or depends_on_seed:
                task.seed = seed
                resolved = OmegaConf.to_container(task, resolve=True, throw_on_missing=True)
                _name_the_sampler(resolved, config)
            yield {**resolved, "seed": seed}


def _name_the_sampler(settings: dict[str, Any], config: DictConfig) -> None:
    """Names the sampler after its option, unless the command line put another class in its place."""
    sampler = settings["sampler"]
    if isinstance(sampler, dict) and not sampler.get("name"):
        given = config.hydra.overrides.task
        replaced = any(text.lstrip("+").startswith("sampler._target_=") for text in given)
        choice = None if replaced else config.hydra.runtime.choices.get("sampler")
        sampler["name"] = choice or str(sampler.get("_target_")).rpartition(".")[2]


@contextmanager
def composing(config_dir: Path | None = None, config_name: str = "config") -> Iterator[Composer]:
    """Sets Hydra up, and restores its global state afterwards, since the caller may use Hydra too."""
    if config_dir and not config_dir.is_dir():
        raise BenchError(f"--config-dir {config_dir} is not a folder.")
    register_options()
    outer, outer_config = GlobalHydra.instance().hydra, HydraConfig.instance().cfg
    GlobalHydra.instance().clear()
    try:
        with hydra.initialize_config_dir(str(CONF), "run", version_base="1.3"), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            if config_dir:
                Plugins.instance().register(UserSource)
                loader: Any = GlobalHydra.instance().config_loader()
                loader.get_search_path().prepend("command-line", f"user://{config_dir.resolve()}")
                loader.repository.initialize_sources(loader.get_search_path())
            yield Composer(config_name)
    finally:
        GlobalHydra.instance().hydra, HydraConfig.instance().cfg = outer, outer_config
