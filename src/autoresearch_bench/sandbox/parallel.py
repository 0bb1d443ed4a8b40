"""Scores many programs at once on this machine, with a sandbox for each thread."""

import math
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack
from queue import SimpleQueue

from autoresearch_bench.core import Evaluation, Problem, SpeedUpFormat
from autoresearch_bench.sandbox.sandbox import Sandbox


def evaluate_in_parallel(
    first: Sandbox,
    problem: Problem,
    draws: Sequence[tuple[str, int]],
    workers: int | None,
    on_scored: Callable[[], None],
) -> list[Evaluation]:
    """Scores each pair of a program and a seed, and keeps their order. Further sandboxes are like `first`."""
    count = max(min(workers or _fitting(problem), len(draws)), 1)
    idle: SimpleQueue[Sandbox] = SimpleQueue()

    def evaluate(code: str, seed: int) -> Evaluation:
        sandbox = idle.get()
        try:
            return sandbox.evaluate(problem.evaluator, problem.limits, code, seed)
        finally:
            idle.put(sandbox)

    with ExitStack() as stack:
        others = [Sandbox(allow_unconfined=first.allow_unconfined) for _ in range(count - 1)]
        for sandbox in first, *map(stack.enter_context, others):
            idle.put(sandbox)
        pool = stack.enter_context(ThreadPoolExecutor(count))
        try:
            futures = [pool.submit(evaluate, *draw) for draw in draws]
            for future in as_completed(futures):
                future.result()
                on_scored()
        except BaseException:
            pool.shutdown(wait=False, cancel_futures=True)
            for sandbox in first, *others:
                sandbox.interrupt()
            raise
    return [future.result() for future in futures]


def _fitting(problem: Problem) -> int:
    """Returns how many evaluations the cores hold. Nothing here shares out GPUs or other resources."""
    limits = problem.limits
    is_timed = isinstance(problem.evaluator.format, SpeedUpFormat)  # Neighbours would slow it.
    if limits.gpus or limits.resources or is_timed:
        return 1
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return cores // math.ceil(limits.cpus)
