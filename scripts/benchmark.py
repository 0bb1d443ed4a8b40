"""Measures each figure of docs/scale.md beside its baseline: benchmark.py [MEASURE...] [--repeat N]

Run it on an idle Linux machine. All of it takes about 45 minutes a repeat on two cores.
"""

from __future__ import annotations

import argparse
import statistics
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))  # The scripted server is the tests'.

from autoresearch_bench.core.terminal import table
from scripts.measures import (
    commands,
    crossing,
    driver,
    evaluation,
    launch,
    many_programs,
    repositories,
    scheduling,
)
from scripts.measures.harness import Figure

MEASURES: dict[str, Callable[[Path], Iterator[Figure]]] = {
    measure.__name__: measure
    for measure in (
        evaluation.throughput,
        crossing.crossing,
        many_programs.builds,
        many_programs.evaluate,
        crossing.harnesses,
        scheduling.slots,
        scheduling.tell_order,
        scheduling.study,
        launch.startup,
        launch.imports,
        launch.planning,
        driver.real_sizes,
        repositories.repository,
        driver.trials,
        driver.runs,
        commands.gateway,
        commands.conversation,
        commands.frameworks,
    )
}


def row(repeats: list[Figure]) -> list[str]:
    ratios = [figure.ours / figure.baseline for figure in repeats]
    ours = statistics.median(figure.ours for figure in repeats)
    baseline = statistics.median(figure.baseline for figure in repeats)
    unit, spread = repeats[0].unit, f"{min(ratios):.3g} to {max(ratios):.3g}"
    return [
        repeats[0].measure,
        f"{ours:.3g}{unit}",
        f"{baseline:.3g}{unit}",
        f"{statistics.median(ratios):.3g}",
        spread,
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measures", nargs="*", metavar="MEASURE", help=f"any of: {', '.join(MEASURES)}")
    parser.add_argument("--repeat", type=int, default=3)
    args = parser.parse_args()
    if unknown := set(args.measures) - MEASURES.keys():
        parser.error(f"there is no measure {unknown.pop()}")
    figures: defaultdict[str, list[Figure]] = defaultdict(list)
    for _ in range(args.repeat):
        for name in args.measures or MEASURES:
            with tempfile.TemporaryDirectory() as folder:
                for figure in MEASURES[name](Path(folder)):
                    figures[figure.measure].append(figure)
                    print(*row([figure])[:4], sep="  ", file=sys.stderr, flush=True)
    print(table(["measure", "this", "against", "ratio", "spread"], map(row, figures.values())))


if __name__ == "__main__":
    main()
