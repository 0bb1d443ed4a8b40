"""Reads OpenEvolve's format: evaluator.py, and the parts of config.yaml that define the problem."""

import difflib
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

import yaml

from autoresearch_bench.config import (
    Float,
    Positive,
    ProblemConfig,
    Settings,
    YamlFile,
    normal_name,
    read_text,
    read_yaml,
    validate,
)
from autoresearch_bench.core import BenchError, OpenEvolveFormat, SkyDiscoverFormat
from autoresearch_bench.problems.definition import ProblemDefinition
from autoresearch_bench.problems.formats.folder import ProblemFolder, takes_program_path
from autoresearch_bench.problems.source import identifiers, imported_sources, referenced_names
from autoresearch_bench.runtime import holds_api_key

Section = TypeVar("Section", bound=Settings)

_DEFAULT_TEMPLATE = "system_message"


class OpenEvolveReader:
    """The evaluator is a function that takes the program's path, and returns metrics."""

    def recognizes(self, folder: Path) -> bool:
        return (folder / "evaluator.py").is_file() and takes_program_path(folder)

    def read(self, folder: Path, config: ProblemConfig) -> ProblemDefinition:
        problem = ProblemFolder(folder, "evaluator.py", config)
        return read_with_config(problem, OpenEvolveFormat(), may_cascade=True)


class _Prompt(Settings):
    system_message: str | None = None
    template_dir: str | None = None


class _Evaluator(Settings):
    timeout: Positive = 300


class _Cascade(Settings):
    """More keys of `evaluator`, with OpenEvolve's defaults. They are read only where there are stages."""

    cascade_evaluation: bool = True
    cascade_thresholds: tuple[Float, ...] | None = (0.5, 0.75)


def read_with_config(
    problem: ProblemFolder, evaluator_format: OpenEvolveFormat | SkyDiscoverFormat, may_cascade: bool
) -> ProblemDefinition:
    """Completes a folder with its config.yaml, or with the sibling that `problem.initial_prompt` names."""
    wanted = normal_name(Path(problem.config.initial_prompt or "config").stem)
    paths = sorted(
        problem.path.glob("config*.y*ml"), key=lambda path: (normal_name(path.stem) != wanted, path.stem)
    )
    if len(same := [path.name for path in paths if path.stem == paths[0].stem]) > 1:
        raise BenchError(f"{problem.path} has both {' and '.join(same)}. Keep one.")
    if "config" not in (path.stem for path in paths):
        problem.refuse_near_names("config.yaml", r"config\.ya?ml")
    # Only the chosen file is read, so that a fault in another cannot stop a run.
    file = read_yaml(paths[0]) if paths else YamlFile(problem.path / "config.yaml", {}, {})
    _refuse_typos(file, (), ["prompt", "evaluator"])
    problem.prompts |= {path.stem: _task(file) if path == file.path else "" for path in paths}
    problem.spec = problem.spec.with_default_timeout(_section(file, "evaluator", _Evaluator).timeout)

    files = problem.read_files(evaluator_format)
    sources = imported_sources(files, "evaluator.py")
    evaluator_format = replace(
        evaluator_format, config=_sections_read_by(sources, problem.evaluator.with_name("config.yaml"))
    )
    if may_cascade and _has_stages(problem, sources):
        evaluator_format = OpenEvolveFormat(config=evaluator_format.config, thresholds=_thresholds(file))
    definition = problem.definition(evaluator_format, files)
    if len(paths) > 1 and normal_name(file.path.stem) not in (wanted, "config"):
        caution = f"The settings of {file.path.name} are used. problem.initial_prompt can name another."
        return replace(definition, cautions=(caution,))
    return definition


def _section(file: YamlFile, name: str, schema: type[Section]) -> Section:
    """Validates the keys of a section that `schema` has. The others are OpenEvolve's business."""
    data = file.data.get(name) or {}
    if not isinstance(data, dict):
        raise BenchError(f"{file.locate((name,))}: `{name}` should hold `key: value` settings.")
    _refuse_typos(file, (name,), [*schema.model_fields])
    known = {key: data[key] for key in schema.model_fields if key in data}
    return validate(schema, known, lambda key: file.locate((name, *key)))


def _refuse_typos(file: YamlFile, section: tuple[str, ...], keys_read: list[str]) -> None:
    """Raises BenchError for a near miss of a key that we read and that the section lacks."""
    given = [str(key[-1]) for key in file.lines if key[:-1] == section]
    absent = [key for key in keys_read if key not in given]
    for key in given:
        spelling = normal_name(key).removesuffix("_seconds")
        if meant := difflib.get_close_matches(spelling, absent, 1, cutoff=0.85):
            raise BenchError(
                f"{file.locate((*section, key))}: `{key}` is not read. Did you mean `{meant[0]}`?"
            )


def _task(file: YamlFile) -> str:
    """Returns the system message, or the text of the template that it names."""
    prompt = _section(file, "prompt", _Prompt)
    name = prompt.system_message or _DEFAULT_TEMPLATE
    if not name.isidentifier() or not (prompt.template_dir or ("_" in name and name.islower())):
        return name
    # OpenEvolve takes the path from where it is started, which is often its own checkout.
    places = [prompt.template_dir, Path(prompt.template_dir).name] if prompt.template_dir else []
    folders = [folder for place in places if (folder := file.path.parent / place).is_dir()]
    for folder in folders:
        if (folder / f"{name}.txt").is_file():
            return read_text(folder / f"{name}.txt")
    if name == _DEFAULT_TEMPLATE and (folders or not places):
        return ""  # OpenEvolve's own template, which says nothing of the task.
    raise BenchError(
        f"{file.locate(('prompt', 'template_dir'))}: the template {name}.txt is missing. Name its folder "
        "under `template_dir`, or write the task itself under `system_message`."
    )


def _has_stages(problem: ProblemFolder, sources: list[str]) -> bool:
    names = identifiers(problem.source)
    if "*" in names:  # After a star import, the stages may come from any helper.
        names = names.union(*map(identifiers, sources))
    return "evaluate_stage1" in names and "evaluator_entrypoint" not in problem.spec.model_fields_set


def _thresholds(file: YamlFile) -> tuple[float, ...]:
    """Returns the cascade's thresholds, or none if it is switched off. No stage follows the third."""
    cascade = _section(file, "evaluator", _Cascade)
    if cascade.cascade_evaluation and not cascade.cascade_thresholds:
        place = file.locate(("evaluator", "cascade_thresholds"))
        raise BenchError(f"{place}: the cascade has no threshold. Give one, or `cascade_evaluation: false`.")
    return (cascade.cascade_thresholds or ())[:2] if cascade.cascade_evaluation else ()


def _sections_read_by(sources: list[str], path: Path) -> str:
    """Returns the sections of config.yaml that the code names. Without them it may silently use defaults."""
    named = set[str]().union(*map(referenced_names, sources))
    if path.name not in named or not path.is_file():
        return ""
    sections = (yaml.safe_dump({key: value}) for key, value in read_yaml(path).data.items() if key in named)
    return "".join(sorted(text for text in sections if not holds_api_key(text.encode())))
