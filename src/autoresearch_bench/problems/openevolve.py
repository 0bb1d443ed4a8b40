"""The parts of an OpenEvolve configuration that define the problem."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path

import yaml
from pydantic import ConfigDict, Field

from autoresearch_bench.config.settings import Positive
from autoresearch_bench.config.text import read_text
from autoresearch_bench.config.validation import Float, Settings, validate
from autoresearch_bench.config.yaml_file import YamlFile, read_yaml
from autoresearch_bench.core.errors import BenchError
from autoresearch_bench.core.evaluators import OpenEvolveFormat
from autoresearch_bench.problems.definition import Definition
from autoresearch_bench.problems.files import holds_key
from autoresearch_bench.problems.layouts import Layout
from autoresearch_bench.problems.source import identifiers, mentions


class _Section(Settings):
    model_config = ConfigDict(extra="ignore")


class _Prompt(_Section):
    system_message: str | None = None
    template_dir: str | None = None


class _Evaluator(_Section):
    timeout: Positive = 300


class _Cascade(_Section):
    """More keys of `evaluator`, with OpenEvolve's defaults. They are checked only where there are stages."""

    cascade_evaluation: bool = True
    cascade_thresholds: tuple[Float, ...] | None = (0.5, 0.75)


class _Configuration(_Section):
    prompt: _Prompt = Field(default_factory=_Prompt)
    evaluator: _Evaluator = Field(default_factory=_Evaluator)

    def task(self, folder: Path) -> str:
        """The system message, which may be the name of a template file."""
        message = self.prompt.system_message or "system_message"
        if self.prompt.template_dir and message.isidentifier():
            # OpenEvolve takes the path from where it is started, often its own checkout.
            templates = Path(self.prompt.template_dir)
            for place in (templates, templates.name):
                if (file := folder / place / f"{message}.txt").is_file():
                    return read_text(file)
        return self.prompt.system_message or ""


def with_configuration(
    definition: Definition, folder: Path, layout: Layout, prompt_variant: str | None
) -> Definition:
    """Adds what config.yaml says of the problem, or else the sibling that `prompt_variant` names."""
    wanted = Path(prompt_variant or "config").stem
    paths = sorted(folder.glob("config*.y*ml"), key=lambda path: (path.stem != wanted, path.stem))
    # Only the chosen file is read, so that a fault in another cannot stop a run.
    file = read_yaml(paths[0]) if paths else YamlFile(folder / "config.yaml", {}, {})
    sections = {key: file.data[key] for key in _Configuration.model_fields if file.data.get(key)}
    configuration = validate(_Configuration, sections, file.locate)
    tasks = {path.stem: configuration.task(folder) if path == paths[0] else "" for path in paths}
    prompts = {**definition.prompts, **tasks}

    cautions = definition.cautions
    if len(paths) > 1 and wanted not in prompts:
        cautions += (f"The settings of {paths[0].name} are used. problem.initial_prompt can name another.",)
    sources = evaluator_sources(definition.files, definition.side_files)
    config = _sections_read_by(sources, layout.evaluator.with_name("config.yaml"))
    path_format = replace(definition.path_format, config=config)
    if isinstance(path_format, OpenEvolveFormat) and _has_cascade(definition, layout, sources):
        path_format = replace(path_format, thresholds=_thresholds(file))
    spec = definition.spec.with_default_timeout(configuration.evaluator.timeout)
    return replace(definition, spec=spec, prompts=prompts, cautions=cautions, path_format=path_format)


def evaluator_sources(files: Mapping[str, bytes], side_files: Collection[str]) -> list[str]:
    """That of evaluator.py and of the modules that it names, directly or through others."""
    code = {name: data for name, data in files.items() if name.endswith(".py") and name not in side_files}
    sources, wanted = [], [name for name in code if name == "evaluator.py"]
    while wanted:
        found = [code.pop(name).decode(errors="replace") for name in wanted]
        named = set[str]().union(*map(mentions, found))
        wanted = [name for name in code if {name, *Path(name).with_suffix("").parts} & named]
        sources += found
    return sources


def _has_cascade(definition: Definition, layout: Layout, sources: list[str]) -> bool:
    if layout.runs_in_a_container or "evaluator_entrypoint" in definition.spec.model_fields_set:
        return False
    own = identifiers(layout.source)
    # After `import *`, the stages may come from any helper.
    names = own.union(*map(identifiers, sources)) if "*" in own else own
    return "evaluate_stage1" in names


def _thresholds(file: YamlFile) -> tuple[float, ...]:
    """Empty if the cascade is switched off. No stage follows the third, so two thresholds matter."""
    cascade = validate(
        _Cascade, file.data.get("evaluator") or {}, lambda key: file.locate(("evaluator", *key))
    )
    if cascade.cascade_evaluation and not cascade.cascade_thresholds:
        place = file.locate(("evaluator", "cascade_thresholds"))
        raise BenchError(f"{place}: the cascade has no threshold. Give one, or `cascade_evaluation: false`.")
    return (cascade.cascade_thresholds or ())[:2] if cascade.cascade_evaluation else ()


def _sections_read_by(sources: list[str], path: Path) -> str:
    """Evaluators that find no config.yaml beside them tend to go on with other settings, in silence."""
    named = set[str]().union(*map(mentions, sources))
    if path.name not in named or not path.is_file():
        return ""
    sections = (yaml.safe_dump({key: value}) for key, value in read_yaml(path).data.items() if key in named)
    return "".join(sorted(text for text in sections if not holds_key(text.encode())))
