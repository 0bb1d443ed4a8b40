"""Scoring many programs: C++ builds against plain g++, and `evaluate` on every core against one."""

import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from autoresearch_bench.core import Evaluator, Limits, OutputFormat, ShellCommand
from autoresearch_bench.sandbox import Sandbox
from scripts.measures.harness import BENCH, Figure, timed

BUILD = "g++ -O2 -pipe -std=gnu++17 -w -o candidate candidate.cpp"
EVALUATOR = "def evaluate(output): return {'valid': True, 'score': float(output.split()[0])}\n"
PROGRAM = """#include <bits/stdc++.h>
using namespace std;
int main() {
    vector<int> values(1000);
    iota(values.begin(), values.end(), %d);
    sort(values.rbegin(), values.rend());
    cout << values[0] << endl;
}
"""
BUILDS, PROGRAMS = 5, 40


def builds(folder: Path) -> Iterator[Figure]:
    """A whole evaluation in the sandbox, against the compiler alone. Both must make the same binary."""
    how = OutputFormat(ShellCommand("cksum candidate"))
    evaluator = Evaluator({"evaluator.py": EVALUATOR.encode()}, how, suffix=".cpp", build=BUILD)
    ours, plain = [], []
    with Sandbox() as sandbox:
        sandbox.evaluate(evaluator, Limits(), PROGRAM % 0, 0)  # The header is compiled once on a machine.
        for number in range(1, BUILDS + 1):
            started = time.monotonic()
            checksum = sandbox.evaluate(evaluator, Limits(), PROGRAM % number, 0).score
            ours.append(time.monotonic() - started)
            (folder / "candidate.cpp").write_text(PROGRAM % number)
            plain.append(timed(BUILD.split(), folder).seconds)
            if checksum != float(subprocess.check_output(["cksum", folder / "candidate"]).split()[0]):
                sys.exit("The two builds made different binaries.")
    rates = (1 / statistics.median(seconds) for seconds in (ours, plain))
    yield Figure("C++ builds vs plain g++", *rates, "/s")


def evaluate(folder: Path) -> Iterator[Figure]:
    """The command from launch to exit."""
    (folder / "problem").mkdir()
    (folder / "problem/spec.yaml").write_text(f"build: {BUILD}\n")
    (folder / "problem/evaluator.py").write_text(EVALUATOR)
    (folder / "problem/initial_program.cpp").write_text(PROGRAM % 0)
    files = [folder / f"{number}.cpp" for number in range(PROGRAMS)]
    for number, file in enumerate(files):
        file.write_text(PROGRAM % number)
    command = [*BENCH, "evaluate", "./problem"]
    timed(command, folder)

    def rate(*flags: str) -> float:
        timing = timed([*command, *files, "--json", *flags], folder)
        results, _ = json.JSONDecoder().raw_decode(timing.output)
        if [result["score"] for result in results] != [999 + number for number in range(PROGRAMS)]:
            sys.exit(f"The programs were not scored:\n{timing.output[-3000:]}")
        return PROGRAMS / timing.seconds

    yield Figure(
        f"evaluate on {len(os.sched_getaffinity(0))} cores vs one", rate(), rate("--workers=1"), "/s"
    )
