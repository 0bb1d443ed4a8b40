"""Measures how often `compare` names a false winner, finds a true one, and holds the truth in an interval."""

import argparse
from types import SimpleNamespace

import numpy as np

from autoresearch_bench.analysis.compare.grouping import Group
from autoresearch_bench.analysis.compare.ranking import problem_ranking
from autoresearch_bench.analysis.compare.selection import Selection
from autoresearch_bench.analysis.compare.truncation import TruncatedRun
from autoresearch_bench.analysis.compare.verdicts import Design, judge
from autoresearch_bench.core.terminal import table
from autoresearch_bench.stats import estimates, significance
from autoresearch_bench.store.journal.ledger import Ledger

SHAPES = {
    "normal": lambda rng, size: rng.normal(size=size),
    "skewed": lambda rng, size: rng.lognormal(sigma=1.5, size=size),
    "four in five tied": lambda rng, size: rng.exponential(size=size) * (rng.random(size) < 0.2),
    "three values": lambda rng, size: rng.integers(3, size=size).astype(float),
}


def finds_a_winner(rng, draw, seeds, challengers, problems, shift=0.0):
    """Tells whether one simulated report has any verdict. The first challenger is ahead by `shift`."""
    scores = draw(rng, (1 + challengers, problems, seeds))
    scores[1] += shift
    tests = []
    for challenger in scores[1:]:
        strata = list(zip(challenger, scores[0], strict=True))
        tests += [[stratum] for stratum in strata] + [strata] * (problems > 1)
    p_values = np.array([significance.p_value(strata) for strata in tests])
    return bool((significance.holm(p_values) <= significance.LEVEL).any())


def coverage(rng, draw, seeds, repeats):
    """Returns how often each kind of interval holds the truth. The challenger is one unit ahead."""
    many, others = draw(rng, (2, 400_000))
    truths = {
        "mean": many.mean(),
        "median": np.median(many),
        "P(improve)": np.mean(many + 1 > others) + np.mean(many + 1 == others) / 2,
        "IQM": float(estimates.interquartile_mean([many])),
    }
    held = {name: [] for name in truths}
    for _ in range(repeats):
        scores = draw(rng, (3, seeds))
        intervals = {
            "mean": estimates.mean_interval(scores[0]),
            "median": estimates.median_interval(scores[0]),
            "P(improve)": significance.improvement_interval([(scores[0] + 1, scores[1])]),
            "IQM": estimates.interquartile_mean_interval(list(scores)),
        }
        for name, interval in intervals.items():
            if interval:
                held[name].append(interval[0] <= truths[name] <= interval[1])
    return {name: np.mean(hits) if hits else None for name, hits in held.items()}


def run_that_scored(score):
    """Stands in for a stored run without trials, whose initial program has this score."""
    unrecorded = dict.fromkeys(["sweep", "name", "sampler_type", "recheck", "start", "ended_by", "framework"])
    result = SimpleNamespace(maximize=True, steps=[], tests=[], revisions={}, starved={}, **unrecorded)
    result.new_ledger = lambda budget: Ledger(score, True, budget)
    return TruncatedRun(result, {"calls": 1}, "best")


def answer_of(scores):
    """Judges (samplers, seeds) scores as a report does. The baseline is first, and each label is an index."""
    groups = []
    for index, fitness in enumerate(scores):
        runs = list(map(run_that_scored, fitness))
        groups.append(Group({"sampler": str(index)}, [runs[0].result], is_baseline=index == 0, runs=runs))
    [table] = judge([problem_ranking(SimpleNamespace(groups=groups))], Design(), Selection("", {}))
    return table.answer


def sentence_rates(rng, draw, seeds, shifts, repeats):
    """Returns how often the sentences claim a false lead, name a best, and have an interval that misses."""
    false_leads = bests = misses = 0
    for _ in range(repeats):
        answer = answer_of(draw(rng, (len(shifts), seeds)) + np.array(shifts)[:, None])
        truths = [(lead, shifts[int(answer.leader)] - shifts[int(lead.over)]) for lead in answer.leads]
        intervals = [(lead.margin_interval, truth) for lead, truth in truths if lead.margin_interval]
        false_leads += any(lead.established and truth <= 0 for lead, truth in truths)
        bests += answer.is_best
        misses += any(not low <= truth <= high for (low, high), truth in intervals)
    return [count / repeats for count in (false_leads, bests, misses)]


def print_sentence_rates(rng, repeats):
    cases = [
        ("normal", 10, (0, 0)),
        ("normal", 10, (0, 0, 0)),
        ("normal", 10, (0, 0, 0, 0, 0)),
        ("normal", 5, (0, 0, 0)),
        ("skewed", 10, (0, 0, 0)),
        ("three values", 10, (0, 0, 0)),
        ("normal", 10, (0, 3, 3)),
        ("normal", 10, (0, 0, 0, 0, 2)),
    ]
    rows = []
    for shape, seeds, shifts in cases:
        rates = sentence_rates(rng, SHAPES[shape], seeds, shifts, repeats)
        rows.append([shape, seeds, shifts, *(f"{rate:.1%}" for rate in rates)])
    headers = ["sentences", "seeds", "true leads", "a false lead", "a best is named", "an interval misses"]
    print(table(headers, rows))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=2000)
    parser.add_argument("--sentences", action="store_true", help="measure the report's opening sentences")
    args = parser.parse_args()
    repeats, rng = args.repeats, np.random.default_rng(0)
    if args.sentences:
        print_sentence_rates(rng, repeats)
        return

    def rate(*study):
        return f"{np.mean([finds_a_winner(rng, *study) for _ in range(repeats)]):.1%}"

    studies = [(5, 1, 1), (10, 1, 1), (10, 4, 3)]
    headers = ["{} seeds, {} challengers, {} problems".format(*study) for study in studies]
    rows = [[name, *(rate(draw, *study) for study in studies)] for name, draw in SHAPES.items()]
    print(table(["false winners", *headers], rows), end="\n\n")
    rows = [[shift, *(rate(SHAPES["normal"], n, 1, 1, shift) for n in (5, 10, 20))] for shift in (1, 2)]
    print(table(["found, by deviations ahead", "5 seeds", "10 seeds", "20 seeds"], rows), end="\n\n")
    rows = [
        [
            name,
            seeds,
            *("-" if v is None else f"{v:.0%}" for v in coverage(rng, draw, seeds, repeats).values()),
        ]
        for name, draw in list(SHAPES.items())[:2]
        for seeds in (3, 10)
    ]
    print(table(["intervals that hold", "seeds", "mean", "median", "P(improve)", "IQM"], rows))


if __name__ == "__main__":
    main()
