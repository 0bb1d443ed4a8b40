"""How often simulated histories are called worsening. Exits 1 when a rate misses its bound."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from autoresearch_bench.analysis.trend.gate import Gate
from autoresearch_bench.analysis.trend.series import group_series
from autoresearch_bench.core.terminal import table
from autoresearch_bench.tracking.backend.store import TrackedRun
from autoresearch_bench.trend import RunScorePoint, RunTrendReport, compute_trend

POINTS = np.arange(10)[:, None]
Rng = np.random.Generator


def normal(rng: Rng, seeds: int) -> np.ndarray:
    return rng.normal(size=(len(POINTS), seeds))


def skewed(rng: Rng, seeds: int) -> np.ndarray:
    """Bunched under a ceiling, with a long tail of bad runs, as best scores are."""
    return -np.exp(normal(rng, seeds))


def failing(rng: Rng, seeds: int) -> np.ndarray:
    return with_failures(rng, normal(rng, seeds))


def with_failures(rng: Rng, scores: np.ndarray) -> np.ndarray:
    return np.where(rng.random(scores.shape) < 0.1, -20, scores)


def drift(rng: Rng, seeds: int) -> np.ndarray:
    return normal(rng, seeds) - 0.5 * POINTS


def step(rng: Rng, seeds: int) -> np.ndarray:
    return normal(rng, seeds) - 3 * (POINTS >= 7)


def failing_step(rng: Rng, seeds: int) -> np.ndarray:
    return with_failures(rng, step(rng, seeds))


def drop(rng: Rng, seeds: int) -> np.ndarray:
    return normal(rng, seeds) - 3 * (POINTS == 9)


def shared_error(rng: Rng, seeds: int) -> np.ndarray:
    """Something moves all of a night's seeds together, as a busy machine does."""
    return normal(rng, seeds) + normal(rng, 1)


def after_a_bad_night(nights: int, rng: Rng, seeds: int) -> np.ndarray:
    """Scores near 100 with one night at 60, then so many nights at 88."""
    means = np.where(len(POINTS) - nights <= POINTS, 88, 100)
    means[rng.integers(len(POINTS) - nights)] = 60
    return means + normal(rng, seeds)


def replayed(rng: Rng, seeds: int) -> list[tuple[float, ...]]:
    """Every sweep repeats the one before, but for one edit. The runs go through the real grouping."""
    rolls, edit = normal(rng, seeds), rng.integers(1, len(POINTS))
    runs = []
    for sweep in range(len(POINTS)):
        roll = int(sweep >= edit)
        for seed in range(seeds):
            tags = {"problem": "p", "sweep": str(sweep), "seed": str(seed), "fingerprint": f"{roll}-{seed}"}
            metrics = {"best_score": rolls[roll, seed]}
            runs.append(
                TrackedRun(f"{sweep}-{seed}", "1", "FINISHED", sweep, sweep, False, tags, {}, metrics)
            )
    [series] = group_series(runs, ["problem"])
    return [point.scores for point in series.points("best_score")[0]]


def is_worsening(history: Callable[[Rng, int], object], seeds: int, rng: Rng) -> bool:
    scale, offset = 10 ** rng.uniform(-6, 6), rng.uniform(-100, 100)
    scores = (np.array(history(rng, seeds)) + offset) * scale
    return compute_trend(scores).direction == "worsening"


def gate_fails(history: Callable[[Rng, int], np.ndarray], seeds: int, rng: Rng) -> bool:
    """On one series with this history among 49 flat ones."""
    reports = []
    for scores in [history(rng, seeds), *(normal(rng, seeds) for _ in range(49))]:
        trend = compute_trend(scores)
        points = [RunScorePoint("", "p", "", row.mean(), "finished", scores=tuple(row)) for row in scores]
        verdict = (trend.direction == "worsening", None, trend.direction, trend.p_value)
        reports.append(RunTrendReport("p", len(points), len(points), trend.slope, points, *verdict))
    return Gate(reports).direction == "worsening"


class Case(NamedTuple):
    name: str
    trial: Callable[[Rng], bool]
    at_least: float = 0.0
    at_most: float = 1.0
    cost: int = 1
    """A costly case is repeated so many times less often."""

    def rate(self, repeats: int) -> float:
        rng = np.random.default_rng(list(self.name.encode()))
        return float(np.mean([self.trial(rng) for _ in range(max(repeats // self.cost, 1))]))


def single(name: str, history: Callable[[Rng, int], object], seeds: int, **bounds: float) -> Case:
    return Case(f"{name}, {seeds} seed{'s' * (seeds > 1)}", partial(is_worsening, history, seeds), **bounds)


FLAT = {
    "flat, normal noise": normal,
    "flat, skewed to bad scores": skewed,
    "flat, skewed to good scores": lambda rng, seeds: -skewed(rng, seeds),
    "flat, one in ten a failure": failing,
    "flat, replayed and rerolled once": replayed,
}
REQUIRED = [
    *(single(name, history, seeds, at_most=0.05) for name, history in FLAT.items() for seeds in (1, 5)),
    single("drift of half a deviation a point", drift, 1, at_least=0.9),
    single("step of three deviations, last three points", step, 1, at_least=0.8),
    single("drop of three deviations, newest point", drop, 5, at_least=0.9),
    single("step, one in ten a failure", failing_step, 5, at_least=0.9),
    single("flat, each sweep off by a deviation", shared_error, 5, at_most=0.07),
    *(
        single("four low nights after a bad one", partial(after_a_bad_night, 4), n, at_least=0.9)
        for n in (1, 5)
    ),
    single("all equal", lambda _, seeds: np.ones((len(POINTS), seeds)), 5, at_most=0),
]
FURTHER = [
    *(single("flat, replayed and rerolled once", replayed, seeds, at_most=0.05) for seeds in (2, 3)),
    single("flat, three points", lambda rng, seeds: normal(rng, seeds)[:3], 1, at_most=0.05),
    single("flat, three points, skewed to bad scores", lambda rng, seeds: skewed(rng, seeds)[:3], 1),
    single("flat, three points, whole scores", lambda rng, seeds: normal(rng, seeds)[:3].round(), 1),
    single("flat, each sweep off by a deviation, three points", lambda *given: shared_error(*given)[:3], 5),
    single("flat, each sweep off by a deviation, four points", lambda *given: shared_error(*given)[:4], 5),
    single("drop of three deviations, newest of four", lambda *given: drop(*given)[-4:], 5),
    single("drop of three deviations, newest of six", lambda *given: drop(*given)[-6:], 5),
    single("step, each sweep off by a deviation", lambda rng, seeds: step(rng, seeds) + normal(rng, 1), 5),
    *(single("two low nights after a bad one", partial(after_a_bad_night, 2), seeds) for seeds in (1, 5)),
    single("drift, one in ten a failure", lambda rng, seeds: with_failures(rng, drift(rng, seeds)), 1),
    Case("gate: 50 flat series, 1 seed", partial(gate_fails, normal, 1), at_most=0.05, cost=5),
    Case("gate: a step among 49 flat series, 1 seed", partial(gate_fails, step, 1), cost=50),
    Case("gate: a step among 49 flat series, 5 seeds", partial(gate_fails, step, 5), at_least=0.9, cost=50),
]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=2000, help="histories for each row")
    repeats = parser.parse_args().repeats
    rows, all_hold = [], True
    for case in [*REQUIRED, *FURTHER]:
        rate = case.rate(repeats)
        holds = case.at_least <= rate <= case.at_most
        all_hold &= holds
        bound = f">= {case.at_least:.0%}" if case.at_least else f"<= {case.at_most:.0%}" * (case.at_most < 1)
        rows.append([case.name, f"{rate:.1%}", bound, "" if holds else "MISSED"])
    print(table(["History", "Called worsening", "Bound", ""], rows))
    return 0 if all_hold else 1


if __name__ == "__main__":
    sys.exit(main())
