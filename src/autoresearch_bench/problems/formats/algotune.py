"""Reads a task of AlgoTune: description.txt, and a class that makes, solves and checks its inputs."""

import ast
import re
from pathlib import Path

from autoresearch_bench.config import ProblemConfig, read_json
from autoresearch_bench.core import BenchError
from autoresearch_bench.problems.definition import DEFAULT, ProblemDefinition
from autoresearch_bench.problems.source import parse, read_evaluator, read_program, read_statement
from autoresearch_bench.problems.spec import Spec

_EVALUATOR = Path(__file__).parent / "evaluators" / "algotune.py"
_SIZES = "reports/generation.json"
_METHODS = ("generate_problem", "solve", "is_solution")
_EVALUATOR_S = 900
"""Some tasks take over 5 s to check an answer."""
_PROMPT = """\
{description}

Write a class `Solver` whose method `solve(self, problem)` returns a correct answer as fast as it can. The \
score is its speed-up over the task's reference solver, on inputs of size n = {{{{ n }}}}. Imports, \
`__init__` and one call to warm up are not timed. Passing the input and the answer is timed, and is fastest \
for numpy arrays. The answer must be plain data, such as numbers, bytes, lists and dicts. The time limit is \
for loading and all calls together. You may use the standard library and {packages}.

Each answer must pass this check, in which `self.solve` is the reference solver:

```python
{check}
```"""


class AlgoTuneReader:
    """The score is the speed-up over the task's own `solve`, which is also the initial program."""

    def recognizes(self, folder: Path) -> bool:
        has_parts = (folder / "description.txt").is_file() and _task_file(folder).is_file()
        is_task = has_parts and "register_task" in read_program(_task_file(folder))
        return is_task and not (folder / "evaluator.py").exists()

    def read(self, folder: Path, config: ProblemConfig) -> ProblemDefinition:
        path = _task_file(folder)
        source = read_evaluator(path)
        module = ast.parse(ast.unparse(parse(source)))  # A copy, since `parse` shares its trees.
        task = _task_class(module, path)
        spec = Spec(
            name=f"algotune/{path.stem}",
            source="AlgoTune",
            function_name="Solver",
            instances="make_inputs",
            speed_up_over="reference",
            parameters={"n": _size(folder, config), "inputs": 10},
            test_parameters={"inputs": 20},
            timeout_seconds=120,
            evaluator_timeout_seconds=_EVALUATOR_S,
        )
        named = [each for each in config.requirements or () if not re.search(r"/|\.(txt|in|toml)$", each)]
        prompt = _PROMPT.format(
            description=read_statement(folder / "description.txt"),
            packages=", ".join(named) or "the packages that the reference solver imports",
            check="\n\n".join(map(ast.unparse, _reached(task, {"is_solution"}, without={"solve"}))),
        )
        files = {"evaluator.py": _EVALUATOR.read_bytes(), "algotune_task.py": source.encode()}
        return ProblemDefinition(spec, files, {DEFAULT: _as_solver(module, task)}, {DEFAULT: prompt})


def _task_file(folder: Path) -> Path:
    return folder / f"{folder.resolve().name}.py"


def _size(folder: Path, config: ProblemConfig) -> int:
    """Returns the `n` at which the suite runs the task."""
    name, path = folder.resolve().name, folder.resolve().parent.parent / _SIZES
    match read_json(path) if path.is_file() else None:
        case {**sizes} if isinstance(entry := sizes.get(name), dict) and type(entry.get("n")) is int:
            return int(entry["n"])
    if "n" in config.parameters:
        return 0  # It only gives the user's value its type.
    raise BenchError(
        f"{path} does not give the size of {name} as an integer `n`. Leave the task in its checkout, or "
        "set ++problem.parameters.n=SIZE (`evaluate --param n=SIZE`)."
    )


def _task_class(module: ast.Module, path: Path) -> ast.ClassDef:
    for node in module.body:
        if isinstance(node, ast.ClassDef) and any(
            "register_task" in ast.unparse(d) for d in node.decorator_list
        ):
            defined = {getattr(member, "name", "") for member in node.body}
            if missing := next((name for name in _METHODS if name not in defined), None):
                raise BenchError(f"{path}: {node.name} has no method `{missing}`.")
            return node
    raise BenchError(f"{path} has no class that is marked with @register_task.")


def _reached(task: ast.ClassDef, names: set[str], without: set[str]) -> list[ast.stmt]:
    """Returns the methods of those names and the methods that they use, in the order of the class."""
    methods = {node.name: node for node in task.body if isinstance(node, ast.FunctionDef)}
    found: set[str] = set()
    while names := (names & methods.keys()) - found - without:
        found |= names
        parts = (part for name in names for part in ast.walk(methods[name]))
        names = {part.attr for part in parts if isinstance(part, ast.Attribute)}
    return [node for name, node in methods.items() if name in found]


def _as_solver(module: ast.Module, task: ast.ClassDef) -> str:
    """Turns the task's module into a program: the class `Solver`, with only the methods that solve."""
    kept = _reached(task, {"__init__", "solve"}, without=set())
    task.body = [node for node in task.body if node in kept or not isinstance(node, ast.FunctionDef)]
    task.bases, task.decorator_list = [], []
    module.body = [node for node in module.body if not ast.unparse(node).startswith("from AlgoTuneTasks")]
    for node in ast.walk(module):
        if isinstance(node, ast.Name) and node.id == task.name:
            node.id = "Solver"
    task.name = "Solver"
    return f"{ast.unparse(module)}\n"
