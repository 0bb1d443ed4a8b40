"""Renders a proposal through a Jinja template. All wording lives in the template."""

import math
import re
import traceback
from dataclasses import fields
from functools import cache, lru_cache
from importlib import resources
from pathlib import PurePosixPath
from typing import Any, get_args

from jinja2 import StrictUndefined, Template, TemplateSyntaxError, meta, nodes, pass_context
from jinja2.exceptions import SecurityError
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment

from autoresearch_bench.config import suggest
from autoresearch_bench.core import (
    BenchError,
    Evaluator,
    Message,
    Mode,
    Problem,
    Program,
    Proposal,
    language_of,
    split_files,
)

_PROGRAM_FIELDS = frozenset(field.name for field in fields(Program))
_EXAMPLE = Program(index=0, code="pass\n", score=1.0, fitness=1.0)
_EXAMPLE_PROBLEM = Problem("example", "A task.", _EXAMPLE.code, Evaluator({}))
_EXAMPLE_PROPOSAL = Proposal([_EXAMPLE] * 2, [_EXAMPLE], errors=["An error."], instructions="Go on.")


@cache
def default_template() -> str:
    return resources.files(__package__).joinpath("default.jinja").read_text(encoding="utf-8")


def for_several_files(default: str) -> str:
    """Returns the default template with the ending that asks for files."""
    ending = resources.files(__package__).joinpath("several_files.jinja").read_text(encoding="utf-8")
    return default.partition("{% if not parent %}")[0] + ending


class Prompter:
    """Renders one problem's prompts, deterministically. An error in the template raises BenchError."""

    def __init__(self, problem: Problem, template: str, system: str | None = None) -> None:
        self._template = _compile(template)
        self._system = system
        self._variables = _problem_variables(problem)

    @property
    def has_task(self) -> bool:
        """Whether the template has the block `task`, which is all that a framework gets of it."""
        return "task" in self._template.blocks

    def task(self) -> str:
        """Renders the task for a framework: the template's block `task`, or else the description."""
        block = self._template.blocks.get("task")
        if block is None:
            return str(self._variables["description"]).strip()
        try:
            return "".join(block(self._template.new_context(self._variables))).strip()
        except Exception as error:
            cause = f"{error}. The block `task` has no variables of a trial."
            raise _error(_line_of(error), cause) from error

    def render(self, proposal: Proposal, mode: Mode) -> list[Message]:
        try:
            prompt = self._template.render(self._variables | _trial_variables(proposal, mode)).strip()
        except Exception as error:
            hint = "" if proposal.parents else ". This proposal has no parents: test `{% if parent %}` first."
            raise _error(_line_of(error), f"{error}{hint}") from error
        user = {"role": "user", "content": prompt}
        return [{"role": "system", "content": self._system}, user] if self._system else [user]


def _problem_variables(problem: Problem) -> dict[str, Any]:
    """Returns what a template may know of a problem, which excludes its reference value and evaluator."""
    evaluator = problem.evaluator
    function_name = evaluator.called_function
    return {
        "description": problem.description,
        "maximize": problem.maximize,
        "function_name": function_name,
        "signature": function_name and _signature(function_name, problem.initial_program),
        "parameters": evaluator.parameters,
        "timeout_s": problem.limits.timeout_s,
        "cores": math.ceil(problem.limits.cpus),
        "has_instances": bool(evaluator.instances),
        "anytime": evaluator.anytime,
        "language": language_of(evaluator.suffix).name,
        "suffix": evaluator.suffix,
        "editable": evaluator.editable,
        "main_file": evaluator.main,
    }


def _signature(function_name: str, code: str) -> str:
    found = re.search(
        rf"^def ({re.escape(function_name)}\(.*?\))\s*(->.*?)?:", code, re.MULTILINE | re.DOTALL
    )
    return " ".join(found[1].split()) if found else function_name


def _trial_variables(proposal: Proposal, mode: Mode) -> dict[str, Any]:
    return {
        "mode": mode,
        "parent": proposal.parents[-1] if proposal.parents else None,
        "parents": proposal.parents,
        "inspirations": proposal.inspirations,
        "errors": proposal.errors,
        "instructions": proposal.instructions or "",
        "show_scores": proposal.show_scores,
    }


_VARIABLES = {*_problem_variables(_EXAMPLE_PROBLEM), *_trial_variables(_EXAMPLE_PROPOSAL, "edit")}


@pass_context
def _fenced(context: Context, code: str, language: str | None = None) -> str:
    """Puts code in a fence that is longer than any run of backticks in it, so the code cannot close it."""
    if language is None and context.parent["editable"] and "" not in (files := split_files(code)):
        labels = {path: language_of(PurePosixPath(path).suffix).label for path in files}
        return "\n".join(f"{path}\n{_fenced(context, text, labels[path])}" for path, text in files.items())
    fence = "`" * (1 + max(map(len, re.findall("```+", code)), default=2))
    label = language_of(context.parent["suffix"]).label if language is None else language
    body = code.strip("\n")
    return f"{fence}{label}\n{body}\n{fence}"


class _UnknownField(Exception):
    pass


class _Environment(ImmutableSandboxedEnvironment):
    def __init__(self) -> None:
        super().__init__(undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
        self.filters["fenced"] = _fenced
        # These draw from the global generator, and a resumed run must get the same prompts.
        del self.filters["random"], self.globals["lipsum"]

    def getattr(self, obj: Any, attribute: str) -> Any:
        if not isinstance(obj, Program):
            return super().getattr(obj, attribute)
        if attribute not in _PROGRAM_FIELDS:
            raise _UnknownField(f"a program has no `{attribute}`. {suggest(attribute, _PROGRAM_FIELDS)}")
        return getattr(obj, attribute)


_ENVIRONMENT = _Environment()


@lru_cache(maxsize=64)
def _compile(text: str) -> Template:
    try:
        tree = _ENVIRONMENT.parse(text)
        _check_names(tree)
        template = _ENVIRONMENT.from_string(tree)
    except TemplateSyntaxError as error:
        raise _error(error.lineno, error.message) from None
    _render_examples(template)
    return template


def _check_names(tree: nodes.Template) -> None:
    for node in tree.find_all((nodes.Extends, nodes.Include, nodes.Import, nodes.FromImport)):
        raise _error(node.lineno, "a template cannot use other files, because a run stores only its text.")
    used = meta.find_undeclared_variables(tree)
    # Jinja also lists a variable that is set in one branch of an `if`.
    assigned = {name.name for name in tree.find_all(nodes.Name) if name.ctx == "store"}
    for name in tree.find_all(nodes.Name):
        if name.name in used - assigned - _VARIABLES:
            raise _error(name.lineno, f"`{name.name}` is not a variable. {suggest(name.name, _VARIABLES)}")
    if not used & _VARIABLES:
        raise _error(
            None,
            "it uses no variable, so the model would see neither the task nor a program. Write variables as "
            "{{ description }} and {{ parent.code }}, and give a file as prompt.template_file.",
        )


def _render_examples(template: Template) -> None:
    """Renders an example in each mode, to find a misspelt field before the run starts."""
    for mode in get_args(Mode):
        try:
            template.render(_problem_variables(_EXAMPLE_PROBLEM) | _trial_variables(_EXAMPLE_PROPOSAL, mode))
        except (_UnknownField, SecurityError) as error:
            raise _error(_line_of(error), error) from None
        except Exception:  # The template may count on real metrics or parameters.
            continue


def _line_of(error: Exception) -> int | None:
    frames = traceback.extract_tb(error.__traceback__)
    return next((frame.lineno for frame in reversed(frames) if frame.filename == "<template>"), None)


def _error(line: int | None, cause: object) -> BenchError:
    place = f", line {line}" if line else ""
    return BenchError(f"The prompt template{place}: {cause}")
