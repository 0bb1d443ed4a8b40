"""Turns Hydra's errors into one message that names the cause and the fix."""

import difflib
import re
from contextlib import suppress

import yaml
from hydra.errors import MissingConfigException
from omegaconf import OmegaConf

from autoresearch_bench.config import default_settings, flatten, suggest
from autoresearch_bench.core import BenchError
from autoresearch_bench.plugins import SAMPLERS
from autoresearch_bench.runtime import names_a_secret, redact_url
from autoresearch_bench.samplers import plugin_settings
from autoresearch_bench.sweep.compose.composer import CONF, Composer
from autoresearch_bench.sweep.compose.hydra_settings import refuse_plugin


def unparsable(text: str, error: Exception) -> BenchError:
    key, equals, value = text.partition("=")
    if not equals:
        fix = f"--config {text}" if text.endswith((".yaml", ".yml")) else f"{text}=VALUE"
        return BenchError(f"`{text}` is not a setting. Did you mean {fix}?")
    shown = "..." if names_a_secret(key.rpartition(".")[2]) else redact_url(value)
    cause = f" ({str(error).splitlines()[0]})" if shown == value else ""
    return BenchError(
        f"Hydra cannot read `{key}={shown}`{cause}. If the value is text, quote it: \"{key}='{shown}'\""
    )


def unknown_key(error: Exception) -> str | None:
    found = re.match(r"Could not override '([^']+)'", str(error))
    return found and found[1]


def unknown_setting(key: str) -> BenchError:
    known = list(flatten(default_settings()))
    for path in CONF.glob("sampler/*.yaml"):
        known += flatten(yaml.safe_load(path.read_text("utf-8")), "sampler.")
    for name in SAMPLERS.names():
        with suppress(BenchError):
            known += flatten(plugin_settings(name), "sampler.")
    # A setting whose default is an empty mapping takes keys that the user names.
    if OmegaConf.select(OmegaConf.create(default_settings()), ".".join(key.split(".")[:2])) == {}:
        return BenchError(f"`{key}` is not in the config yet, so Hydra wants it written as ++{key}=VALUE")
    if key == "experiment":
        return BenchError(
            "An experiment is added to the config, so Hydra wants it written as +experiment=NAME"
        )
    if key in known:
        return BenchError(f"`{key}` is a setting of another sampler than the one chosen. Set sampler= too.")
    candidates = [*known, "model", "sampler", "problem", "cluster"]
    near = [name for name in known if name.endswith(f".{key}")]
    near += difflib.get_close_matches(key, candidates, 1)
    hint = f"Did you mean `{near[0]}`?" if near else "`--cfg job` lists the settings."
    if key.startswith("sampler."):
        hint += f" To give your own class an argument, write +{key}=VALUE"
    return BenchError(f"`{key}` is not a setting. {hint}")


def uncomposable(error: Exception, composer: Composer) -> BenchError:
    text = str(error)
    if key := unknown_key(error):
        return unknown_setting(key)
    if isinstance(error, MissingConfigException) and "/" in (error.missing_cfg_file or ""):
        refuse_plugin(str(error.missing_cfg_file))
        group, _, name = str(error.missing_cfg_file).partition("/")
        hint = suggest(name, composer.options(group))
        if group == "model":
            hint += f" For a served model, write model=vllm model.name={name}"
        return BenchError(f"There is no {group} `{name}`. {hint}")
    if found := re.match(r"Could not append to config\. An item is already at '([^']+)'", text):
        return BenchError(f"`{found[1]}` is in the config already. Write it without the plus sign.")
    if found := re.match(r"Multiple values for (\w+)", text):
        return BenchError(f"A {found[1]} is chosen already. Write {found[1]}=NAME without the plus sign.")
    cause = error.__cause__
    lines = [*text.split("Config search path")[0].splitlines(), *str(cause or "").splitlines()]
    kept = [line.strip() for line in lines if line.strip() and not line.strip().startswith("object_type")]
    return BenchError("Cannot compose the config: " + " ".join(dict.fromkeys(kept)))
