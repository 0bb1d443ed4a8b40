"""The evaluator of an AlgoTune task. It is copied beside the task, and stands in for the suite's base."""

import logging
import random
import sys
from importlib import import_module
from logging.handlers import BufferingHandler
from types import ModuleType

_registered = []


class Task:
    def __init__(self, n=None, **_):
        self.n, self.task_name, self.oracle = n, type(self).__name__, self.solve


def register_task(name):
    def register(kind):
        _registered.append(kind)
        return kind

    return register


sys.modules.update({name: ModuleType(name) for name in ("AlgoTuneTasks", "AlgoTuneTasks.base")})
vars(sys.modules["AlgoTuneTasks.base"]).update(Task=Task, register_task=register_task)
import_module("algotune_task")
_task = _registered[0]()

# A task says why it rejects an answer only in its log.
_log = BufferingHandler(capacity=sys.maxsize)
_log.setLevel(logging.ERROR)
logging.getLogger().addHandler(_log)


def make_inputs(n, inputs):
    seeds = [random.getrandbits(31) for _ in range(1 + inputs)]  # All now, since a task may seed `random`.
    return [_task.generate_problem(n, random_seed=seed) for seed in seeds]


def reference(instance):
    return _task.solve(instance)


def evaluate(output, instance):
    _log.flush()
    if _task.is_solution(instance, output):
        return {"valid": True}
    reasons = " ".join(record.getMessage() for record in _log.buffer)
    return {"valid": False, "error": f"is_solution rejected the answer. {reasons}".strip()}
