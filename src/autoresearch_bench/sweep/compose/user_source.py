"""Lets Hydra read the files under `--config-dir` as every other YAML file of a user is read."""

from __future__ import annotations

from pathlib import Path

from hydra._internal.core_plugins.file_config_source import FileConfigSource
from hydra.plugins.config_source import ConfigResult
from omegaconf import OmegaConf

from autoresearch_bench.config.text import read_text
from autoresearch_bench.config.yaml_file import read_yaml
from autoresearch_bench.core.errors import BenchError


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
