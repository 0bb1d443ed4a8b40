"""Gives Hydra two more sources of configs: the sampler entry points, and the files under `--config-dir`."""

from functools import cache
from pathlib import Path

from hydra._internal.core_plugins.file_config_source import FileConfigSource
from hydra.core.config_search_path import ConfigSearchPath, SearchPathQuery
from hydra.core.object_type import ObjectType
from hydra.core.plugins import Plugins
from hydra.plugins.config_source import ConfigResult, ConfigSource
from hydra.plugins.search_path_plugin import SearchPathPlugin
from omegaconf import OmegaConf

from autoresearch_bench.config import read_text, read_yaml
from autoresearch_bench.core import BenchError
from autoresearch_bench.plugins import SAMPLERS
from autoresearch_bench.samplers import plugin_settings


@cache
def register_sampler_plugins(conf: Path) -> None:
    """Puts the plug-ins on the search path of the Hydra applications whose config folder is `conf`."""

    class PluginSearchPath(SearchPathPlugin):
        def manipulate_search_path(self, search_path: ConfigSearchPath) -> None:
            if any(entry.path.removeprefix("file://") == str(conf) for entry in search_path.get_path()):
                search_path.prepend("plug-ins", f"plugins://{conf}", anchor=SearchPathQuery(provider="main"))

    Plugins.instance().register(_PluginSource)
    Plugins.instance().register(PluginSearchPath)


class _PluginSource(ConfigSource):
    """Serves `sampler/NAME`. It imports a plug-in only when that option is composed."""

    @staticmethod
    def scheme() -> str:
        return "plugins"

    def available(self) -> bool:
        return True

    def is_group(self, config_path: str) -> bool:
        return config_path.rstrip("/") == "sampler"

    def is_config(self, config_path: str) -> bool:
        group, _, name = config_path.removesuffix(".yaml").partition("/")
        return group == "sampler" and name in SAMPLERS.names()

    def load_config(self, config_path: str) -> ConfigResult:
        name = config_path.removesuffix(".yaml").partition("/")[2]
        if Path(self.path, "sampler", f"{name}.yaml").exists():
            raise SAMPLERS.error(name, "autoresearch-bench has a preset of that name")
        settings = OmegaConf.create(plugin_settings(name))
        return ConfigResult(self.provider, self.full_path(), settings, header={"package": None})

    def list(self, config_path: str, results_filter: ObjectType | None) -> list[str]:
        return [] if results_filter == ObjectType.GROUP else SAMPLERS.names()


class UserSource(FileConfigSource):
    """Hydra's source of files, with our encodings and with errors that name the file and the line."""

    @staticmethod
    def scheme() -> str:
        return "user"

    def load_config(self, config_path: str) -> ConfigResult:
        path = Path(self.path, self._normalize_file_name(config_path))
        if not read_yaml(path).data and config_path.startswith(("sampler/", "experiment/")):
            raise BenchError(f"{path} is empty. Write its settings, or start it with `defaults: [OPTION]`.")
        text = read_text(path)
        return ConfigResult(
            self.provider, self.full_path(), OmegaConf.create(text), self._get_header_dict(text)
        )
