"""Tells a folder's own keys in spec.yaml from those of ours that have the same name.

Release 0.1.0 ignored the keys that it did not know, so a folder may say `instances: 50` or `run: baseline`
for its own reasons. Such a folder must go on scoring as it did.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from pydantic import TypeAdapter, ValidationError

from autoresearch_bench.core.languages import PROGRAM_STEM, PYTHON
from autoresearch_bench.problems.programs import ARGUMENTS_PER_INPUT
from autoresearch_bench.problems.source import arguments, functions, mentions
from autoresearch_bench.problems.spec import Spec

_COMMAND = f"As a setting, it is a command that names the program's file, {PROGRAM_STEM}{PYTHON.suffix}."
_AS_A_SETTING = {
    "instances": "As a setting, it names a function of evaluator.py that makes the inputs.",
    "build": _COMMAND,
    "run": _COMMAND,
    "anytime": "As a setting, it is true or false, and needs a program that no harness or evaluator calls.",
    "test_parameters": "As a setting, it maps parameters to their values in the held-out test.",
}


def own_keys(
    data: Mapping[str, Any], spec: Spec, evaluator_source: str, suffix: str, shared_process: bool
) -> dict[str, str]:
    """The keys of `data` that cannot have our meaning, each with a sentence on what that meaning is.

    `spec` holds the keys that release 0.1.0 knew. A folder that plainly uses one of the later keys was not
    written for that release. It has no own keys of these names, so its mistakes stay errors.
    """
    names_inputs = _names_inputs(data.get("instances"), spec, evaluator_source)
    if suffix != PYTHON.suffix or names_inputs or data.get("candidate_files"):
        return {}
    gives_output = not (spec.harness or shared_process)
    has_commands = _uses_program(data.get("build")) or (gives_output and _uses_program(data.get("run")))
    is_ours = {
        "instances": False,
        "build": has_commands,
        "run": has_commands,
        "anytime": gives_output and _is_boolean(data.get("anytime")),
        "test_parameters": isinstance(data.get("test_parameters"), dict),
    }
    return {key: _AS_A_SETTING[key] for key in is_ours if data.get(key) is not None and not is_ours[key]}


def _names_inputs(value: object, spec: Spec, source: str) -> bool:
    if not isinstance(value, str):
        return False
    unfilled = arguments(source, spec.evaluator_entrypoint).keys() - spec.parameters.keys()
    if unfilled.intersection(ARGUMENTS_PER_INPUT):
        return True
    # An evaluator that calls the function itself expects no inputs from us.
    return bool({value, "*"} & functions(source)) and f"{value}()" not in mentions(source)


def _uses_program(command: object) -> bool:
    """Without `candidate_files`, a command finds no file but the program."""
    return isinstance(command, str) and PROGRAM_STEM in command and "evaluator.py" not in command


def _is_boolean(value: object) -> bool:
    try:
        TypeAdapter(bool).validate_python(value)
    except ValidationError:
        return False
    return True
