"""Measures the trend gate's error rates on simulated histories. Exits 1 when a rate misses its bound."""

import argparse
import math
import sys
from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from autoresearch_bench.analysis.trend import Gate, RunScorePoint, RunTrendReport
from autoresearch_bench.analysis.trend.judge import judge_by_test
from autoresearch_bench.config import TrendConfig
from autoresearch_bench.core.terminal import table
from autoresearch_bench.stats.monitor import monitor

WINDOW = TrendConfig().window
Rng = np.random.Generator

NOISES: dict[str, Callable[[Rng, tuple[int, int]], np.ndarray]] = {
    "normal": lambda rng, shape: rng.normal(size=shape),
    "skewed": lambda rng, shape: -rng.lognormal(size=shape) / 2.16,
    "tied": lambda rng, shape: np.minimum(rng.normal(size=shape).round(), 0) / 0.63,
    "best of 20": lambda rng, shape: rng.normal(size=(*shape, 20)).max(axis=-1) / 0.525,
    "one in ten fails": lambda rng, shape: np.where(rng.random(shape) < 0.1, -20, rng.normal(size=shape)),
}
"""Each has a deviation of 1 between seeds, failures aside."""


class History(NamedTuple):
    nights: int
    seeds: int = 5
    noise: str = "normal"
    shared: float = 0
    """The deviation of an error that a night's seeds share."""
    step: float = 0
    """How far the last `low_nights` nights fall."""
    low_nights: int = 2
    drift: float = 0

    def draw(self, rng: Rng) -> list[list[float]]:
        night = np.arange(self.nights)[:, None]
        scores = NOISES[self.noise](rng, (self.nights, self.seeds)) + self.shared * rng.normal(
            size=night.shape
        )
        scores -= self.step * (night >= self.nights - self.low_nights) + self.drift * night
        return ((scores + rng.uniform(-100, 100)) * 10 ** rng.uniform(-6, 6)).tolist()


def report_of(scores: list[list[float]]) -> RunTrendReport:
    points = [RunScorePoint("", "p", "", sum(it) / len(it), "finished", scores=tuple(it)) for it in scores]
    status = judge_by_test(points, maximize=True, window=WINDOW)
    verdict = status.direction == "worsening", None, status.direction, status.p_value
    return RunTrendReport("p", len(points), WINDOW, 0, points, *verdict)


def gate_fails(history: History, rng: Rng, series: int = 1) -> bool:
    """Runs the gate on the last night of this history, beside flat ones."""
    histories = [history, *[history._replace(step=0, drift=0)] * (series - 1)]
    return Gate([report_of(it.draw(rng)) for it in histories]).status == 1


def episodes(history: History, rng: Rng) -> int:
    """Counts the times that a nightly check turns to a regression."""
    is_red = [status.direction == "worsening" for status in monitor(history.draw(rng), WINDOW)]
    return sum(tonight and not before for before, tonight in pairwise(is_red))


class Case(NamedTuple):
    name: str
    history: History
    trial: Callable[[History, Rng], float] = gate_fails
    at_least: float = 0
    at_most: float = math.inf
    cost: int = 1
    """A costly case is repeated so many times less often."""

    def measure(self, repeats: int) -> tuple[float, float]:
        """Returns the mean over seeded histories, and its standard error."""
        rng = np.random.default_rng(list(self.name.encode()))
        results = [self.trial(self.history, rng) for _ in range(max(repeats // self.cost, 2))]
        return float(np.mean(results)), float(np.std(results, ddof=1) / math.sqrt(len(results)))

    def holds(self, mean: float, error: float) -> bool:
        return self.at_least - 2 * error <= mean <= self.at_most + 2 * error


def targets() -> Iterator[Case]:
    for noise in NOISES:
        for nights in 2, 3:
            flat = History(nights, noise=noise, shared=1)
            yield Case(f"false alarm, {nights} nights, shared, {noise}", flat, at_most=0.05)
        for shared in 0, 1:
            name = f"false episodes in 100 nights, {'shared, ' * shared}{noise}"
            yield Case(name, History(100, noise=noise, shared=shared), episodes, at_most=1, cost=10)
    for nights in 2, 3:
        collapse = History(nights, shared=1, step=10, low_nights=1)
        yield Case(f"10 sd on night {nights}, shared", collapse, at_least=0.95)
    for before in 10, 50:
        yield Case(
            f"3 sd after {before} nights", History(before + 2, step=3), at_least=0.95, cost=before // 10
        )
    yield Case(
        "false alarm, 10 series", History(10, shared=1), partial(gate_fails, series=10), at_most=0.05, cost=5
    )
    collapse = History(6, seeds=1, step=100)
    yield Case(
        "100 sd in 1 of 10 series, 1 seed", collapse, partial(gate_fails, series=10), at_least=0.95, cost=5
    )


def further() -> Iterator[Case]:
    for noise in NOISES:
        yield Case(f"false alarm, 10 nights, 1 seed, {noise}", History(10, seeds=1, noise=noise))
    yield Case("3 sd after 4 nights", History(6, step=3))
    yield Case("3 sd after 10 nights, shared", History(12, step=3, shared=1))
    yield Case("3 sd after 10 nights, one in ten fails", History(12, step=3, noise="one in ten fails"))
    yield Case("3 sd after 10 nights, 1 seed", History(12, seeds=1, step=3))
    yield Case(
        "3 sd after 10 nights, in 1 of 10 series", History(12, step=3), partial(gate_fails, series=10), cost=5
    )
    yield Case("10 sd after 10 nights, 1 seed", History(12, seeds=1, step=10))
    for seeds in 1, 5:
        yield Case(f"drift of 0.5 sd for 10 nights, {seeds} seeds", History(10, seeds, drift=0.5))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=2000, help="histories for each row")
    repeats = parser.parse_args().repeats
    rows, all_hold = [], True
    for case in [*targets(), *further()]:
        mean, error = case.measure(repeats)
        all_hold &= (holds := case.holds(mean, error))
        bound = f">= {case.at_least}" if case.at_least else f"<= {case.at_most}" * math.isfinite(case.at_most)
        rows.append([case.name, f"{mean:.3f}", f"{error:.3f}", bound, "" if holds else "MISSED"])
    print(table(["History", "Mean", "Standard error", "Bound", ""], rows))
    return 0 if all_hold else 1


if __name__ == "__main__":
    sys.exit(main())
