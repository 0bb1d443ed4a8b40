"""What a program of several files costs, at ten times a usual repository's size against the usual size."""

from __future__ import annotations

import resource
import sys
from collections.abc import Iterator
from pathlib import Path

from autoresearch_bench.config import ProblemConfig
from autoresearch_bench.core import Program, Proposal, Reply
from autoresearch_bench.problems import load_problem
from autoresearch_bench.prompting import Prompter, default_template, extract_files, for_several_files
from autoresearch_bench.sandbox import Sandbox
from scripts.measures.harness import ROOT, Figure, timed

USUAL_FILES = 100
"""So many editable files of 10 KB, and so many fixed ones of 100 KB."""
TRIALS = 20
MODULE = "".join(f"def step_{n}(value):\n    return value + {n}  # {'.' * 55}\n\n\n" for n in range(100))


def write_repository(folder: Path, count: int) -> None:
    files = {
        "spec.yaml": "description: Return much.\neditable: pkg\ncandidate_files: data\n",
        "evaluator.py": "def evaluate(output):\n    return {'valid': True, 'score': output}\n",
        "pkg/main.py": "def solve():\n    return 0\n",
        **{f"pkg/part{n // 20}/module{n}.py": f"NUMBER = {n}\n{MODULE}" for n in range(count)},
        **{f"data/part{n // 20}/{n}.csv": f"{n:9}\n" * 10_000 for n in range(count)},
    }
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def own_cpu_s() -> float:
    return sum(resource.getrusage(resource.RUSAGE_SELF)[:2])


def run_trials(folder: str) -> None:
    """Prints the CPU seconds of loading and of a trial, from prompt to score, and the peak in MB."""
    started = own_cpu_s()
    problem = load_problem(ProblemConfig(path=folder))
    loading_s, evaluator, code = own_cpu_s() - started, problem.evaluator, problem.initial_program
    prompter, jobs_s = Prompter(problem, for_several_files(default_template())), 0.0
    with Sandbox() as sandbox:
        sandbox.evaluate(evaluator, problem.limits, code, 0)
        started = own_cpu_s()
        for n in range(TRIALS):
            prompter.render(Proposal([Program(index=n, code=code, score=n, fitness=n)]), "search_replace")
            edit = f"<<<<<<< SEARCH\n    return {n}\n=======\n    return {n + 1}\n>>>>>>> REPLACE"
            code = (
                extract_files(Reply(edit, None, "stop", 1, 1), code, "search_replace", evaluator).code or ""
            )
            done = sandbox.evaluate(evaluator, problem.limits, code, 0)
            assert done.score == n + 1, done
            jobs_s += done.cpu_s or 0
        trial_s = (own_cpu_s() - started + jobs_s) / TRIALS
    print(loading_s, trial_s, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024)


def repository(folder: Path) -> Iterator[Figure]:
    figures = []
    for count in 10 * USUAL_FILES, USUAL_FILES:
        write_repository(folder / str(count), count)
        printed = timed([sys.executable, "-m", __name__, folder / str(count)], ROOT).output
        figures.append(map(float, printed.split()))
    names = ("CPU to load", " s"), ("CPU of a trial", " s"), ("peak memory", " MB")
    for (name, unit), large, usual in zip(names, *figures, strict=True):
        yield Figure(f"a repository of 10x the size: {name}", large, usual, unit)


if __name__ == "__main__":
    run_trials(sys.argv[1])
