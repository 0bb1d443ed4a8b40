"""What it costs to keep a program apart from an evaluator or harness that calls it."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from autoresearch_bench.core import CallableFormat, Evaluator, Limits
from autoresearch_bench.engine import find_problem
from autoresearch_bench.sandbox import Sandbox
from scripts.measures.harness import Figure

PROGRAM = """
def solve(x, back=False, unvisited=None, distances=None):
    return x if back else 1.0 if unvisited is None else unvisited[0]
"""
# The baselines run in the evaluator too, in turns with our calls, so both meet the same machine.
EVALUATOR = b"""
import os, statistics, time
import numpy as np

def echo(size, reply_size):
    \"\"\"Returns a function that sends bytes to a fork through a pipe, and reads its reply.\"\"\"
    (theirs, out), (ours, back) = os.pipe(), os.pipe()
    def read(pipe, size):
        if size == 1:
            return os.read(pipe, 1)
        rest = (data := np.empty(size, np.uint8)).data
        while rest:
            rest = rest[os.readv(pipe, [rest]):]
        return data
    if os.fork() == 0:
        while True:
            data = read(theirs, size)
            os.write(back, data if reply_size > 1 else b".")
    def call(data):
        os.write(out, data)
        read(ours, reply_size)
    return call

def compare(ours, baseline, calls):
    def seconds(action):
        started = time.perf_counter()
        for _ in range(calls):
            action()
        return (time.perf_counter() - started) / calls
    rounds = [(seconds(ours), seconds(baseline)) for _ in range(21 if calls < 10 else 1001)]
    return [statistics.median(each) for each in zip(*rounds)]

def evaluate(solve):
    small, large, cities, distances = np.ones(50), np.ones(2**21), np.arange(25), np.ones((50, 50))
    bare, one_way, both_ways = echo(1, 1), echo(large.nbytes, 1), echo(large.nbytes, large.nbytes)
    metrics = {
        "a call with a number": compare(lambda: solve(3), lambda: bare(b"."), 10),
        "a call with 50 floats": compare(lambda: solve(small), lambda: bare(b"."), 10),
        "a call like tsp's": compare(lambda: solve(3, 0, cities, distances), lambda: bare(b"."), 10),
        "16 MB to the program": compare(lambda: solve(large[:]), lambda: one_way(large), 1),
        "16 MB there and back": compare(lambda: solve(large[:], True), lambda: both_ways(large), 1),
        "the same 16 MB again": compare(lambda: solve(large), lambda: one_way(large), 3),
    }
    return {"valid": True, "score": 0, "metrics": metrics}
"""


@contextmanager
def on_cores(cores: set[int]) -> Iterator[None]:
    """Pins the processes that start meanwhile."""
    usual = os.sched_getaffinity(0)
    os.sched_setaffinity(0, cores)
    try:
        yield
    finally:
        os.sched_setaffinity(0, usual)


def crossing(_: Path) -> Iterator[Figure]:
    """Calls through a stand-in, against bare pipes. On one core no time goes into waking another."""
    evaluator, every = Evaluator({"evaluator.py": EVALUATOR}, CallableFormat()), os.sched_getaffinity(0)
    for place, cores in ("one core", {min(every)}), ("any core", every):
        with on_cores(cores), Sandbox() as sandbox:
            evaluation = sandbox.evaluate(evaluator, Limits(timeout_s=300), PROGRAM, 0)
        assert evaluation.outcome == "scored", evaluation.error
        for name, (ours, baseline) in evaluation.metrics.items():
            yield Figure(f"{name} vs bare pipes, {place}", 1e6 * ours, 1e6 * baseline, " us")


def harnesses(_: Path) -> Iterator[Figure]:
    """Evaluations a second of the built-in problems that have a harness, against `isolation: shared`."""
    with Sandbox() as sandbox:
        for name in "knapsack", "bin_packing", "tsp":
            problem = find_problem(name, None)
            ways = problem.evaluator, replace(problem.evaluator, isolation="shared")
            seconds, repeats = [0.0, 0.0], 10
            sandbox.check(problem.evaluator, problem.limits)
            for turn in range(repeats + 1):
                for index, evaluator in enumerate(ways):
                    started = time.perf_counter()
                    evaluation = sandbox.evaluate(evaluator, problem.limits, problem.initial_program, 0)
                    assert evaluation.outcome == "scored", evaluation.error
                    seconds[index] += (
                        time.perf_counter() - started if turn else 0
                    )  # The first starts servers.
            yield Figure(f"{name} apart vs shared", repeats / seconds[0], repeats / seconds[1], "/s")
