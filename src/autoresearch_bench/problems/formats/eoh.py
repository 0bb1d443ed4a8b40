"""Reads a problem of EoH: a class in prob.py, with its task, a template and `evaluate_program`."""

import ast
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from autoresearch_bench.config import ProblemConfig
from autoresearch_bench.core import BenchError, CallableFormat
from autoresearch_bench.problems.definition import DEFAULT, ProblemDefinition
from autoresearch_bench.problems.files import read_evaluator_files
from autoresearch_bench.problems.source import nodes, parse, read_evaluator, read_program
from autoresearch_bench.problems.spec import Spec

_EVALUATOR = Path(__file__).parent / "evaluators" / "eoh.py"
_LAUNCH_SCRIPT = "runEoH.py"
"""It has the problem's settings, and an API key, so it reaches no evaluator."""
_SHIPPED = "evaluation/heuristic.py"
_SEEDS_NUMPY = re.compile(rb"\b(np|numpy)\.random\.(seed|RandomState|default_rng)\(")
_NUMPY = "import numpy as np"
_DEFAULT_TIMEOUT_S = 40
_CROSSING_S = 300
"""Some problems call the program 300,000 times."""


class EohReader:
    """The evaluator calls the template's function or class, and its fitness is minimised."""

    def recognizes(self, folder: Path) -> bool:
        has_own_file = (folder / "prob.py").is_file() and not (folder / "evaluator.py").exists()
        return has_own_file and "BaseProblem" in read_program(folder / "prob.py")

    def read(self, folder: Path, config: ProblemConfig) -> ProblemDefinition:
        path = folder / "prob.py"
        problem = _problem_class(path)
        task, template = (_text(problem, name, path) for name in ("task_description", "template_program"))
        entry = _entry_name(template, path)
        settings = _settings(problem, folder / _LAUNCH_SCRIPT)
        timeout_s = settings.pop("timeout", None) or _DEFAULT_TIMEOUT_S
        settings.pop("n_processes", None)
        files = read_evaluator_files(
            folder, withheld="evaluation *ingdata make_gif.py *.gif results*", ignored=_LAUNCH_SCRIPT
        )
        is_generated = bool(_SEEDS_NUMPY.search(files.get("get_instance.py", b"")))
        spec = Spec(
            name=f"eoh/{folder.resolve().name}",
            source="EoH",
            maximize=False,
            function_name=entry,
            parameters=settings | ({"instance_seed": 0} if is_generated else {}),
            test_parameters={"instance_seed": 1} if is_generated else {},
            timeout_seconds=timeout_s,
            evaluator_timeout_seconds=_CROSSING_S,
        )
        # EoH runs each program in a module that has numpy already.
        programs = {DEFAULT: f"{template}\n" if _NUMPY in template else f"{_NUMPY}\n\n\n{template}\n"}
        if (folder / _SHIPPED).is_file():
            programs["shipped"] = read_program(folder / _SHIPPED)
        prompt = (
            f"{task}\n\nImplement `{entry}` after this template. Keep its names, arguments and results, and "
            f"import what you use. A lower score is better.\n\n```python\n{programs[DEFAULT]}```"
        )
        return ProblemDefinition(
            spec,
            files | {"evaluator.py": _EVALUATOR.read_bytes()},
            programs,
            {DEFAULT: prompt},
            evaluator_format=CallableFormat(shared_draws=True),
        )


def _problem_class(path: Path) -> ast.ClassDef:
    classes = (node for node in parse(read_evaluator(path)).body if isinstance(node, ast.ClassDef))
    found = [kind for kind in classes if any(ast.unparse(b).endswith("BaseProblem") for b in kind.bases)]
    if len(found) != 1:
        raise BenchError(f"{path} should define one subclass of BaseProblem, and has {len(found)}.")
    return found[0]


def _text(problem: ast.ClassDef, name: str, path: Path) -> str:
    for node in problem.body:
        match node:
            case ast.Assign([ast.Name(target)], ast.Constant(str(text))) | ast.AnnAssign(
                ast.Name(target), _, ast.Constant(str(text))
            ) if target == name:
                return text.strip()
    raise BenchError(f"{path}, line {problem.lineno}: {problem.name} should set `{name}` to a plain string.")


def _entry_name(template: str, path: Path) -> str:
    """Returns the template's first class, or else its last function, as EoH does."""
    body = parse(template).body if nodes(template) else []
    names = [node.name for node in body if isinstance(node, ast.ClassDef)]
    names += [node.name for node in reversed(body) if isinstance(node, ast.FunctionDef)]
    if not names:
        raise BenchError(f"{path}: `template_program` should be Python that defines a function or a class.")
    return names[0]


def _settings(problem: ast.ClassDef, script: Path) -> dict[str, Any]:
    """Returns the constructor's arguments: those that the launch script gives, and else their defaults."""
    methods = (node for node in problem.body if isinstance(node, ast.FunctionDef))
    signature = next((method.args for method in methods if method.name == "__init__"), None)
    names = [argument.arg for argument in signature.args[1:]] if signature else ["timeout"]
    defaults = signature.defaults if signature else []
    settings = _literals(zip(names[len(names) - len(defaults) :], defaults, strict=True))
    for node in nodes(read_evaluator(script) if script.is_file() else ""):
        if isinstance(node, ast.Call) and ast.unparse(node.func) == problem.name:
            named = [(each.arg, each.value) for each in node.keywords if each.arg and each.arg in names]
            given = dict([*zip(names, node.args, strict=False), *named])
            if unread := given.keys() - _literals(given.items()).keys():
                raise BenchError(f"{script}, line {node.lineno}: write `{min(unread)}` as a plain value.")
            return settings | _literals(given.items())
    return settings


def _literals(expressions: Iterable[tuple[str, ast.expr]]) -> dict[str, Any]:
    values = {}
    for name, expression in expressions:
        with suppress(ValueError):
            values[name] = ast.literal_eval(expression)
    return values
