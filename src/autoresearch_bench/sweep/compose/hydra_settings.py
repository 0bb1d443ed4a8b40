"""Checks the `hydra.*` settings. Hydra runs no job here, so most of them would be ignored."""

import functools
import logging
from typing import Any, cast

import hydra
from omegaconf import DictConfig, OmegaConf

from autoresearch_bench.config import flatten, section_of
from autoresearch_bench.core import BenchError

logger = logging.getLogger(__name__)

_HONOURED = ("mode", "sweeper.params", "searchpath")
_FILLED_IN = ("overrides", "runtime", "job.name", "job.config", "job.config_name", "job.override_dirname")
"""Hydra sets these itself, and interpolations may read them."""
_FOLDERS = "Set output_dir and sweep_name."
_REFUSED = {
    "launcher": (
        "All runs share one driver. Submit this command itself as the job, or use cluster.address to scale."
    ),
    "sweeper": "List the values with -m or under hydra.sweeper.params.",
    "callbacks": "Call run_sweep from Python, with your own code before and after it.",
    "run": _FOLDERS,
    "sweep": _FOLDERS,
    "job.chdir": "Runs keep the working folder, and their files go under output_dir.",
    "job.env_set": "Set the variables in the shell, and name those that programs need in problem.env.",
}
"""These would change where or how the runs go. Any other, such as logging, is worth only a note."""


def refuse_plugin(key: str) -> None:
    """Refuses a launcher or a sweeper. Hydra's own error would be that the plug-in is missing."""
    prefix, _, rest = key.lstrip("+").partition("/")
    if prefix == "hydra" and (group := rest.partition("/")[0]) in ("launcher", "sweeper"):
        raise BenchError(f"`hydra/{group}` cannot be replaced. {_REFUSED[group]}")


def check(config: DictConfig) -> None:
    """Refuses or notes each `hydra.*` setting that differs from its default, wherever it was set."""
    defaults, given = _defaults(), _settings_of(config)
    changed = [key for key in {**given, **defaults} if given.get(key) != defaults.get(key)]
    for key in changed:
        if section_of(key, _HONOURED + _FILLED_IN) or (key == "job.chdir" and not given[key]):
            continue
        if (section := section_of(key, _REFUSED)) and key != "sweeper.max_batch_size":
            raise BenchError(f"`hydra.{key}` cannot be used here. {_REFUSED[section]}")
        name = key if key.startswith(("job.", "sweeper.")) else key.partition(".")[0]
        logger.warning(f"`hydra.{name}` has no effect: Hydra only composes the settings here.")


@functools.cache
def _defaults() -> dict[str, Any]:
    return _settings_of(hydra.compose(return_hydra_config=True))


def _settings_of(config: DictConfig) -> dict[str, Any]:
    return flatten(cast(dict[str, Any], OmegaConf.to_container(config.hydra)))
