"""Reads a problem's folder, in the format of autoresearch-problems or of another framework."""

from __future__ import annotations

import re
from collections.abc import Callable
from pathlib import Path

from autoresearch_bench.config.text import read_text
from autoresearch_bench.config.yaml_file import YamlFile, read_yaml
from autoresearch_bench.core.errors import BenchError
from autoresearch_bench.core.evaluators import OpenEvolveFormat, ShinkaFormat, SkyDiscoverFormat
from autoresearch_bench.problems import shinka
from autoresearch_bench.problems.definition import DEFAULT, Definition, Takes, takes_of
from autoresearch_bench.problems.files import EvaluatorFiles, evaluator_files
from autoresearch_bench.problems.layouts import NAME_THE_PROGRAM, Layout, find_layout, program_file
from autoresearch_bench.problems.names import find_spec, misnamed_files
from autoresearch_bench.problems.openevolve import with_configuration
from autoresearch_bench.problems.own_keys import own_keys
from autoresearch_bench.problems.parameters import require_plain, unquote_numbers
from autoresearch_bench.problems.programs import candidate_files, program_suffix, with_commands
from autoresearch_bench.problems.source import arguments, mentions, read_program
from autoresearch_bench.problems.spec import LATER_KEYS, Spec, parse_spec, unused_key_cautions


def read_folder(
    folder: Path, prompt_variant: str | None = None, program_name: str | None = None
) -> Definition:
    """The last two are `problem.initial_prompt` and `problem.initial_program`."""
    layout = find_layout(folder)
    source, program = layout.source, program_file(folder, layout, program_name)
    spec_path = find_spec(folder)
    spec_file = read_yaml(spec_path) if spec_path else YamlFile(folder / "spec.yaml", {}, {})
    if spec_path and not spec_file.data:
        raise BenchError(f"{spec_path} is empty. Give at least the direction, as `maximize: true`.")
    # What the later keys mean depends on the kind of folder, which the other keys tell.
    spec = parse_spec(spec_file, without=LATER_KEYS)
    signature = arguments(source, spec.evaluator_entrypoint)
    takes = _takes(spec, layout, next(iter(signature), ""), has_spec=spec_path is not None)
    shared_process = takes != "output"
    suffix = program.suffix if program else program_suffix(folder, bool(spec_file.data.get("run")))
    own = own_keys(spec_file.data, spec, source, suffix, shared_process)
    spec = _resolved(parse_spec(spec_file, without=own), spec_file, signature)
    spec = with_commands(spec, spec_file, suffix, shared_process)
    files = _files(layout, spec, shared_process)
    if spec.harness and spec.harness not in files.contents:
        raise BenchError(f"{spec_file.locate(('harness',))}: {folder} has no file {spec.harness}.")
    beside = candidate_files(spec, spec_file, suffix, files.contents)
    programs = _variants(folder, "initial_program", suffix, read_program)
    if program:
        programs = {program.stem: read_program(program), **programs}
    if takes == "path" and not programs:
        raise BenchError(
            f"{folder} has no initial_program.py. Add one, or {NAME_THE_PROGRAM}. If the evaluator takes a "
            "program's output and not its path, add a spec.yaml."
        )
    if layout.evaluator.parent != folder and "initial_program" in mentions(source):
        # An evaluator in a subfolder may import it as a baseline, so it travels too.
        files.contents.setdefault(f"initial_program{suffix}", programs.get(DEFAULT, "").encode())
    unhashed = _unused_program(suffix, spec, files, beside) | {path.name for path in layout.programs}
    definition = Definition(
        id=" ".join(spec.name.split()) or folder.resolve().name,
        spec=spec,
        files=files.contents,
        takes=takes,
        programs=programs,
        prompts=_variants(folder, "initial_prompt", ".md", read_text),
        cautions=(*unused_key_cautions(spec, own), *misnamed_files(folder, has_config=takes == "path")),
        side_files=files.side_files | unhashed,
        suffix=suffix,
        candidate_files=beside,
        path_format=ShinkaFormat()
        if layout.style == "shinka"
        else SkyDiscoverFormat()
        if layout.style == "printing"
        else OpenEvolveFormat(),
    )
    if layout.style == "shinka":
        return shinka.with_launch_settings(definition, folder)
    return with_configuration(definition, folder, layout, prompt_variant) if takes == "path" else definition


def _files(layout: Layout, spec: Spec, shared_process: bool) -> EvaluatorFiles:
    """Any text among the parameters may name a file, which then counts in the hash."""
    values = (*spec.parameters.values(), *spec.test_parameters.values())
    named = (layout.evaluator.name, spec.harness, *spec.candidate_files, *values)
    return evaluator_files(
        layout.evaluator.parent,
        [name for name in named if isinstance(name, str)],
        shared_process=shared_process,
        ignored=shinka.LAUNCH_FILES if layout.style == "shinka" else "",
    )


def _unused_program(suffix: str, spec: Spec, files: EvaluatorFiles, beside: tuple[str, ...]) -> set[str]:
    """Like initial_program.py, one in another language is no part of the scoring unless it is named."""
    name = f"initial_program{suffix}"
    if suffix == ".py" or name in beside or name in str([spec.parameters, spec.test_parameters]):
        return set()
    hashed = files.contents.keys() - files.side_files - {name}
    return set() if any(name.encode() in files.contents[other] for other in hashed) else {name}


def _takes(spec: Spec, layout: Layout, first_argument: str, has_spec: bool) -> Takes:
    """OpenEvolve's folders have no spec.yaml, but one may be added to ask for cores or a direction."""
    if layout.style != "function":
        return "path"
    if has_spec:
        return "path" if re.fullmatch(r"program_(path|file)", first_argument) else takes_of(spec)
    return "output" if first_argument == "output" else "path"


def _variants(folder: Path, stem: str, suffix: str, read: Callable[[Path], str]) -> dict[str, str]:
    paths = {DEFAULT: folder / f"{stem}{suffix}"}
    paths |= {path.stem: path for path in sorted((folder / f"{stem}s").glob(f"[!.]*{suffix}"))}
    return {name: read(path) for name, path in paths.items() if path.is_file()}


def _resolved(spec: Spec, file: YamlFile, is_text: dict[str, bool]) -> Spec:
    """The spec with its quoted numbers parsed, and its paths resolved against the folder."""
    parameters = {}
    for name, value in spec.parameters.items():
        place = f"{file.locate(('parameters', name))}: the parameter `{name}`"
        parameters[name] = value if is_text.get(name) else unquote_numbers(value, place)
        require_plain(parameters[name], place)
    readable = tuple(str((file.path.parent / Path(path).expanduser()).resolve()) for path in spec.readable)
    harness = spec.harness and Path(spec.harness).as_posix()
    return spec.model_copy(update={"parameters": parameters, "readable": readable, "harness": harness})
