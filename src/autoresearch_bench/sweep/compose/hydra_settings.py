"""Hydra composes the settings and runs no job, so most of its own settings would be ignored in silence."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, cast

import hydra
from omegaconf import DictConfig, OmegaConf

from autoresearch_bench.config.settings import flatten
from autoresearch_bench.core.errors import BenchError

_HONOURED = (
    "mode",
    "sweeper.params",
    "searchpath",
    # Hydra fills these in, and interpolations may read them.
    "overrides",
    "runtime",
    "job.name",
    "job.config",
    "job.config_name",
    "job.override_dirname",
)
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
_HARMLESS = ("sweeper.max_batch_size",)


def refuse_plugin(key: str) -> None:
    """`key` is a group or an option of one. Hydra's own error would be that the plugin is missing."""
    prefix, _, rest = key.lstrip("+").partition("/")
    if prefix == "hydra" and (group := rest.partition("/")[0]) in ("launcher", "sweeper"):
        raise BenchError(f"`hydra/{group}` cannot be replaced. {_REFUSED[group]}")


def check(config: DictConfig, warn: Callable[[str], None]) -> None:
    """However it was set: on the command line, in an experiment or in a group's file."""
    defaults, given = _defaults(), _settings_of(config)
    changed = [key for key in {**given, **defaults} if given.get(key) != defaults.get(key)]
    unused = []
    for key in changed:
        if _section(key, _HONOURED) or (key == "job.chdir" and not given[key]):
            continue
        if (section := _section(key, tuple(_REFUSED))) and key not in _HARMLESS:
            raise BenchError(f"`hydra.{key}` cannot be used here. {_REFUSED[section]}")
        unused.append(key if key.startswith(("job.", "sweeper.")) else key.partition(".")[0])
    for key in dict.fromkeys(unused):
        warn(f"`hydra.{key}` has no effect: Hydra only composes the settings here.")


def _section(key: str, sections: tuple[str, ...]) -> str | None:
    return next((section for section in sections if f"{key}.".startswith(f"{section}.")), None)


@functools.cache
def _defaults() -> dict[str, Any]:
    return _settings_of(hydra.compose(return_hydra_config=True))


def _settings_of(config: DictConfig) -> dict[str, Any]:
    return flatten(cast(dict[str, Any], OmegaConf.to_container(config.hydra)))
