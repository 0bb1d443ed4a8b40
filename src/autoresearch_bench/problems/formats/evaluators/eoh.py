"""The evaluator of an EoH problem. It is copied beside prob.py, and stands in for the `eoh` package."""

import inspect
import sys
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from types import ModuleType

import numpy as np

_SEEDED = ("seed", "RandomState", "default_rng")
_STRIDE = 1_000_003
"""Far from the next few seeds, which a problem may use itself."""


class BaseProblem:
    def __init__(self, timeout=40, n_processes=1):
        self.timeout, self.n_processes = timeout, n_processes


sys.modules["eoh"] = ModuleType("eoh")
sys.modules["eoh"].BaseProblem = BaseProblem
import_module("prob")
Problem = next(kind for kind in BaseProblem.__subclasses__() if kind.__module__ == "prob")


def evaluate(function, instance_seed=0, **settings):
    with _seeds_shifted(instance_seed * _STRIDE):
        problem = Problem(**settings)
    fitness = problem.evaluate_program(_program_text(problem.evaluate_program), function)
    if fitness is None:
        return {"valid": False, "error": "The program gave an answer that the problem does not allow."}
    return {"valid": True, "score": fitness}


def _program_text(method):
    """Returns the text only to a method that uses it. Once it is read, each call is watched, and slower."""
    name = next(iter(inspect.signature(method).parameters))
    return Path("candidate.py").read_text("utf-8") if inspect.getsource(method).count(name) > 1 else ""


@contextmanager
def _seeds_shifted(shift):
    """Adds to each seed that numpy is given meanwhile, since the problems have theirs in their code."""

    def shifted(function):
        return lambda seed=None: function((seed + shift) % 2**32 if isinstance(seed, int) else seed)

    originals = {name: getattr(np.random, name) for name in _SEEDED if shift}
    vars(np.random).update({name: shifted(function) for name, function in originals.items()})
    try:
        yield
    finally:
        vars(np.random).update(originals)
