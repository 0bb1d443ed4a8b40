"""Each evaluator beside its definition, written the slow way in exact arithmetic."""

import itertools
import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import example, given, strategies as st

from tests.problems.builtin.scoring import modules, score, verdict

scales = st.sampled_from([1, 2.0**-1060, 1e-200, 1e200, 2.0**1018])


def rows(width, entries, min_size=1, max_size=6):
    return st.lists(st.tuples(*[entries] * width), min_size=min_size, max_size=max_size)


def agrees(result, expected):
    return result is None if expected is None else result == pytest.approx(float(expected), 1e-9, 1e-15)


def squared_distance(p, q):
    return sum((a - b) ** 2 for a, b in zip(p, q, strict=True))


def convolved(a, b):
    return [
        sum(a[i] * b[k - i] for i in range(len(a)) if 0 <= k - i < len(b)) for k in range(len(a) + len(b) - 1)
    ]


@given(rows(3, st.integers(0, 2), max_size=9))
@example([(0, 0, 0), (1, 1, 1), (2, 2, 2)])
@example([(0, 1, 2), (0, 1, 2)])
def test_cap_set(vectors):
    triples = itertools.combinations(vectors, 3)
    has_line = any(all(sum(column) % 3 == 0 for column in zip(*three, strict=True)) for three in triples)
    valid = len(set(vectors)) == len(vectors) and not has_line
    assert score("cap_set", vectors, n=3) == (len(vectors) if valid else None)


@given(
    st.lists(st.tuples(st.integers(0, 32), st.integers(0, 32), st.integers(-1, 6)), min_size=1, max_size=4)
)
@example([(8, 8, 8), (24, 8, 8)])
@example([(8, 8, 8), (23, 8, 8)])
def test_circle_packing(discs):
    inside = all(0 < r <= min(x, y, 32 - x, 32 - y) for x, y, r in discs)
    pairs = itertools.combinations(discs, 2)
    apart = all(squared_distance(p[:2], q[:2]) >= (p[2] + q[2]) ** 2 for p, q in pairs)
    expected = sum(r for *_, r in discs) / 32 if inside and apart else None
    assert score("circle_packing", np.array(discs) / 32, n=len(discs)) == expected


@given(st.lists(st.integers(-1, 10), min_size=1, max_size=5), st.booleans(), st.randoms())
def test_erdos_min_overlap(tenths, balanced, rng):
    h = [Fraction(tenth, 10) for tenth in tenths + [10 - tenth for tenth in tenths if balanced]]
    rng.shuffle(h)
    valid = min(h) >= 0 and max(h) <= 1 and 2 * sum(h) == len(h)
    expected = 2 * max(convolved(h, [1 - x for x in reversed(h)])) / len(h) if valid else None
    assert agrees(score("erdos_min_overlap", list(map(float, h))), expected)


@given(st.lists(st.integers(-2, 20), min_size=1, max_size=8), scales)
@example([0, 0], 1)
@example([1, -1], 1)
@example([1, 2, -5], 1)
def test_autocorrelations(a, scale):
    b = [0, *convolved(a, a), 0]
    peak = Fraction(2 * len(a) * abs(max(b[1:-1])), sum(a) ** 2) if sum(a) else None
    positive = min(a) >= 0 and any(a)
    square = sum(x * x + x * y + y * y for x, y in itertools.pairwise(b))
    output = [height * scale for height in a]
    assert agrees(score("autocorrelation_1", output), peak if positive else None)
    assert agrees(score("autocorrelation_2", output), square / (3 * sum(b) * max(b)) if positive else None)
    assert agrees(score("autocorrelation_3", output), peak)


@given(rows(2, st.integers(-40, 40), min_size=2), scales)
@example([(1, 1), (1, 1), (0, 2)], 1)
@example([(-40, 0), (40, 0), (0, 1)], 2.0**1018)
def test_distance_ratio(points, scale):
    squares = [squared_distance(p, q) for p, q in itertools.combinations(points, 2)]
    expected = Fraction(max(squares), min(squares)) if min(squares) else None
    assert agrees(score("distance_ratio", np.array(points) * float(scale), n=len(points), d=2), expected)


@given(rows(2, st.integers(0, 7), min_size=3, max_size=5))
@example([(0, 0), (12, 0), (0, 12)])
@example([(-1, 3), (5, 0), (0, 5)])
@example([(3, -1), (5, 0), (0, 5)])
def test_heilbronn_triangle(points):
    """Points are given in twelfths along two sides, where a ratio of areas is a determinant."""
    inside = all(u >= 0 and v >= 0 and u + v <= 12 for u, v in points)
    triples = itertools.combinations(points, 3)
    smallest = min(abs((c - a) * (f - b) - (e - a) * (d - b)) for (a, b), (c, d), (e, f) in triples)
    output = [((u + v / 2) / 12, v * math.sqrt(3) / 24) for u, v in points]
    assert agrees(score("heilbronn_triangle", output, n=len(points)), smallest / 144 if inside else None)


@given(rows(3, st.integers(-2, 2), max_size=5), st.sampled_from([1, 2**28, 2**30, 2**32, 10**40]))
@example([(1, 1, 0), (1, 0, 1), (0, 1, 1)], 2**32)
@example([(0, 0, 0)], 1)
def test_kissing_number(vectors, scale):
    norms = [squared_distance(vector, (0, 0, 0)) for vector in vectors]
    apart = all(squared_distance(p, q) >= max(norms) for p, q in itertools.combinations(vectors, 2))
    output = [[entry * scale for entry in vector] for vector in vectors]
    assert score("kissing_number", output, d=3) == (len(vectors) if min(norms) and apart else None)


def sums_differences(u):
    sums, differences = {a + b for a in u for b in u}, {a - b for a in u for b in u}
    return 1 + math.log(len(differences) / len(sums)) / math.log(2 * max(u) + 1)


@given(st.lists(st.integers(-1, 60), max_size=8), st.sampled_from([[0], []]))
def test_sums_differences(others, zero):
    u = others + zero
    valid = len(set(u)) == len(u) > 1 and min(u) == 0
    assert agrees(score("sums_differences", u), sums_differences(u) if valid else None)


def test_sums_differences_of_a_large_set():
    u = {a + 7 * b for a in (0, 1, 3) for b in range(680)}
    assert agrees(score("sums_differences", u), sums_differences(u))


@given(st.lists(st.integers(0, 1), min_size=6, max_size=6), st.integers(0, 99))
def test_knapsack(taken, seed):
    (items,) = modules("knapsack").harness.make_instances(6, 1, seed)

    def worth(choice):
        chosen = list(itertools.compress(items, choice))
        return sum(value for value, _ in chosen) if sum(weight for _, weight in chosen) <= 100 else None

    best = max(worth(choice) or 0 for choice in itertools.product((0, 1), repeat=6))
    expected = None if worth(taken) is None else worth(taken) / best
    assert agrees(score("knapsack", [taken], items=6, instances=1, seed=seed), expected)


@given(st.lists(st.integers(0, 4), min_size=5, max_size=5), st.integers(0, 99))
def test_bin_packing(bins, seed):
    (sizes,) = modules("bin_packing").harness.make_instances(5, 1, seed)
    loads = [sum(size for size, at in zip(sizes, bins, strict=True) if at == bin_) for bin_ in set(bins)]
    expected = len(loads) / math.ceil(sum(sizes) / 150) - 1 if max(loads) <= 150 else None
    assert agrees(score("bin_packing", [bins], items=5, instances=1, seed=seed), expected)


@pytest.mark.parametrize(
    ("problem_id", "parameters", "output", "reason"),
    [
        ("circle_packing", {"n": 2}, [[math.nan, math.nan, 100]] * 2, "NaN"),
        ("circle_packing", {"n": 1}, [[0.5, 0.5, -0.1]], "not positive"),
        ("circle_packing", {"n": 1}, [[0.5, 0.5, 0.5 + 1e-11]], "leaves the square"),
        ("circle_packing", {"n": 1}, [[1e308, -1e308, 1e308]], "leaves the square"),
        ("circle_packing", {"n": 2}, [[0.5, 0.5, 1e-300]] * 2, "circles 0 and 1 overlap"),
        ("circle_packing", {"n": 2}, [[0.5, 0.5, 0.1]], "length 1, not 2"),
        ("cap_set", {"n": 2}, [[0, 3]], "not 0, 1 or 2"),
        ("cap_set", {"n": 2}, [[0, -1]], "not 0, 1 or 2"),
        ("cap_set", {"n": 2}, [[0, 2**64]], "not 0, 1 or 2"),
        ("cap_set", {"n": 2}, [[0, 1.5]], "not an integer"),
        ("erdos_min_overlap", {}, [0.5, 0.5 - 1e-8], "not to n/2"),
        ("erdos_min_overlap", {}, [1 + 1e-15, -1e-15], "outside"),
        ("autocorrelation_1", {}, [1e300, -1e-300], "negative"),
        ("autocorrelation_1", {}, np.ones(100_001), "not 1 to 100000"),
        ("autocorrelation_2", {}, [10**400], "too large"),
        ("autocorrelation_3", {}, [1e-100, -0.999999999999e-100], "near zero"),
        ("distance_ratio", {"n": 3, "d": 1}, [[0], [1e-300], [1e300]], "not finite"),
        ("heilbronn_triangle", {"n": 3}, [[0, 0], [1, 0], [0.5, 0.866025404]], "point 2"),
        ("kissing_number", {"d": 2}, [[1e-9, 0]] * 868, "not an integer"),
        ("kissing_number", {"d": 2}, [[10**30, 0], [0, 10**30], [10**30, 1]], "closer"),
        ("kissing_number", {"d": 2}, np.array([[2**32, 0], [2**32, 1]]), "closer"),
        ("sums_differences", {}, [0, 10**9 + 1], "above"),
        ("knapsack", {"items": 2, "instances": 1}, [[2, -1]], "other than once"),
        ("bin_packing", {"items": 2, "instances": 1}, [[0, -1]], "does not exist"),
        ("bin_packing", {"items": 2, "instances": 1}, [[0, 10**12]], "does not exist"),
    ],
)
def test_a_broken_rule_is_named(problem_id, parameters, output, reason):
    result = verdict(problem_id, output, **parameters)
    assert not result["valid"]
    assert reason in result["error"]
