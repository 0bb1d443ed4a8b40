"""Times writing runs to MLflow, and `trend` and a sweep's own review on a store of 5,000 runs."""

from __future__ import annotations

import argparse
import json
import random
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from autoresearch_bench.analysis.trend.analyzer import review_sweep
from autoresearch_bench.config.settings import RunConfig
from autoresearch_bench.core.terminal import table
from autoresearch_bench.store.journal.ledger import Step
from autoresearch_bench.store.results.run_result import RunResult
from autoresearch_bench.tracking import RunWriter
from autoresearch_bench.tracking.backend.uri import DATABASE, sqlite_uri

SEEDS = 5
EXPERIMENT = "autoresearch"
LIMIT_S = 10


def make_run(problem: str, sweep: int, seed: int, trials: int) -> RunResult:
    name = f"{problem}-{sweep}-{seed}"
    rng, at = random.Random(name), 1.7e9 + 3600 * sweep
    steps = [Step(n, "scored", rng.random(), total_tokens=500, at=at + n) for n in range(trials)]
    config = {"model": {"name": "m"}, "sampler": {"_target_": "S"}, "problem": {"id": problem}, "seed": seed}
    config["tracking"] = {"traces": "none"}
    return RunResult(
        run_id=name,
        name=name,
        status="finished",
        sampler_type="random",
        sampler_mode="full_rewrite",
        model="m",
        problem=problem,
        seed=seed,
        maximize=True,
        initial_score=0.0,
        best_score=max(step.score for step in steps),
        best_step=None,
        best_code="pass",
        sweep=str(sweep),
        sweep_id=str(sweep),
        started_at=at,
        ended_at=at + trials,
        fingerprint=name,
        config=RunConfig.model_validate(config).stored(),
        steps=steps,
        path=Path(name),
    )


def with_traces(run: RunResult, setting: str, folder: Path) -> RunResult:
    """Its trials get a prompt and a reply of 4 kB each, in a file that the traces are read from."""
    text = "word " * 800
    texts = {
        "prompt_messages": [{"role": "user", "content": text}],
        "raw_response": text,
        "generated_code": "pass",
    }
    path = folder / f"{run.name}.json"
    path.write_text(json.dumps({"steps": [{"step": step.step, **texts} for step in run.steps]}))
    return replace(run, path=path, config={**run.config, "tracking": {"traces": setting}})


@contextmanager
def timed(rows: list[list[str]], name: str, count: int = 1) -> Iterator[None]:
    def clocks() -> tuple[float, float]:
        children = resource.getrusage(resource.RUSAGE_CHILDREN)
        return time.perf_counter(), time.process_time() + children.ru_utime + children.ru_stime

    before = clocks()
    yield
    rows.append(
        [name, *(f"{(end - start) * 1000 / count:.2f}" for start, end in zip(before, clocks(), strict=True))]
    )


def time_writes(rows: list[list[str]], folder: Path) -> None:
    uri = sqlite_uri(folder / DATABASE)
    with timed(rows, "import MLflow and create a store"):
        writer = RunWriter(uri, EXPERIMENT)
    first, *runs = (make_run("p", 0, seed, 20) for seed in range(51))
    writer.write(first)
    with timed(rows, "write a finished run of 20 trials", len(runs)):
        for run in runs:
            writer.write(run)
    first, *runs = (with_traces(make_run("t", 0, seed, 20), "notable", folder) for seed in range(51))
    writer.write(first)
    with timed(rows, "the same, with its new bests as traces", len(runs)):
        for run in runs:
            writer.write(run)
    long = make_run("long", 0, 0, 2000)
    with timed(rows, "a trial of a long run", len(long.steps)):
        writer.write(long)
    for setting in ("notable", "all"):
        long = with_traces(make_run(setting, 0, 0, 2000), setting, folder)
        with timed(rows, f"the same, with tracking.traces={setting}", len(long.steps)):
            writer.write(long)
    live = replace(make_run("live", 0, 0, 50), ended_at=None)
    with timed(rows, "a trial written on its own", len(live.steps)):
        for trials in range(len(live.steps)):
            writer.write(replace(live, steps=live.steps[: trials + 1]))


def fill(uri: str, runs: int, problems: int) -> None:
    """Each sweep has runs of every problem, as a nightly job's has. Sweep -1 has one problem."""
    writer = RunWriter(uri, EXPERIMENT)
    for index in range(runs):
        sweep, problem = divmod(index // SEEDS, problems)
        writer.write(make_run(f"p{problem}", sweep, index % SEEDS, trials=5))
    writer.write(make_run("p0", sweep=-1, seed=0, trials=5))


def time_reads(rows: list[list[str]], uri: str) -> None:
    with timed(rows, "review a sweep of one problem"):
        review_sweep(uri, EXPERIMENT, "-1")
    with timed(rows, "review a sweep of all problems"):
        review_sweep(uri, EXPERIMENT, "0")
    command = [sys.executable, "-m", "autoresearch_bench", "trend", "--tracking-uri", uri]
    for name, arguments in [("all problems", []), ("one problem", ["--problem", "p0"])]:
        with timed(rows, f"trend, {name}, whole process"):
            subprocess.run([*command, *arguments], check=True, stdout=subprocess.DEVNULL)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=5000)
    parser.add_argument("--problems", type=int, default=10)
    parser.add_argument("--keep", type=Path, metavar="DIR", help="reuse the store: filling it takes minutes")
    args = parser.parse_args()
    rows: list[list[str]] = []
    with tempfile.TemporaryDirectory() as scratch:
        time_writes(rows, Path(scratch, "writes"))
        folder = args.keep or Path(scratch)
        if not (folder / DATABASE).exists():
            fill(sqlite_uri(folder / DATABASE), args.runs, args.problems)
        time_reads(rows, sqlite_uri(folder / DATABASE))
    print(table(["Measure", "Wall ms", "CPU ms"], rows))
    return int(float(rows[-1][1]) > LIMIT_S * 1000)


if __name__ == "__main__":
    sys.exit(main())
