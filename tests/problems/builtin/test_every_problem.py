import math
import re

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

from autoresearch_bench.sandbox import Sandbox
from tests.problems.builtin.scoring import initial_output, score
from tests.problems.folders import by_id

INITIAL_SCORES = {
    "autocorrelation_1": 2,
    "autocorrelation_2": 2 / 3,
    "autocorrelation_3": 2,
    "bin_packing": 59 / 1005,
    "cap_set": 256,
    "circle_packing": 26 / 12,
    "distance_ratio": 18,
    "erdos_min_overlap": 0.5,
    "heilbronn_triangle": 0.0165169942674,
    "kissing_number": 22,
    "knapsack": 0.666984742827,
    "sums_differences": 1.1048760492,
}
SMALL = {
    "bin_packing": {"items": 7, "instances": 2},
    "cap_set": {"n": 3},
    "circle_packing": {"n": 5},
    "distance_ratio": {"n": 5, "d": 3},
    "heilbronn_triangle": {"n": 5},
    "kissing_number": {"d": 3},
    "knapsack": {"items": 7, "instances": 2},
}
JUNK = [math.nan, math.inf, -math.inf, np.float32("nan"), None, "1", b"1", 1j, [], [1], {}]

every_problem = pytest.mark.parametrize("problem_id", INITIAL_SCORES)


def small_output(problem_id):
    return np.array(initial_output(problem_id, **SMALL.get(problem_id, {}))).tolist()


def small_score(problem_id, output):
    return score(problem_id, output, **SMALL.get(problem_id, {}))


@pytest.fixture(scope="module")
def sandbox():
    with Sandbox() as opened:
        yield opened


@every_problem
def test_the_initial_program_scores_in_the_sandbox_and_leaves_room(problem_id, sandbox):
    problem = by_id(problem_id)
    result = sandbox.evaluate(problem.evaluator, problem.limits, problem.initial_program, 0)
    assert result.score == pytest.approx(INITIAL_SCORES[problem_id], rel=1e-9), result.error
    assert (problem.reference > result.score) == problem.maximize


@every_problem
def test_the_prompt_is_filled_and_silent_about_the_reference(problem_id):
    problem = by_id(problem_id)
    figures = re.findall(r"\d+(?:\.\d+)?", problem.description + problem.initial_program)
    assert not any(math.isclose(float(figure), problem.reference, rel_tol=0.01) for figure in figures)
    assert "{{" not in problem.description
    assert problem.source
    assert problem.cautions == ()


@pytest.mark.parametrize("problem_id", SMALL)
def test_changed_parameters_reach_the_prompt_the_program_and_the_evaluator(problem_id):
    problem = by_id(problem_id, parameters=SMALL[problem_id])
    assert all(re.search(rf"\b{value}\b", problem.description) for value in SMALL[problem_id].values())
    assert problem.reference is None
    assert score(problem_id, small_output(problem_id), **problem.evaluator.parameters) is not None
    assert score(problem_id, small_output(problem_id)) is None


@pytest.mark.parametrize(
    ("problem_id", "parameters"),
    [
        ("bin_packing", {"items": 1, "instances": 1}),
        ("cap_set", {"n": 1}),
        ("circle_packing", {"n": 1}),
        ("circle_packing", {"n": 1000}),
        ("distance_ratio", {"n": 2, "d": 1}),
        ("distance_ratio", {"n": 500, "d": 32}),
        ("heilbronn_triangle", {"n": 3}),
        ("heilbronn_triangle", {"n": 100}),
        ("kissing_number", {"d": 1}),
        ("kissing_number", {"d": 16}),
        ("knapsack", {"items": 1, "instances": 1}),
    ],
)
def test_the_initial_program_is_valid_at_the_ends_of_the_ranges(problem_id, parameters):
    assert score(problem_id, initial_output(problem_id, **parameters), **parameters) is not None


@every_problem
@settings(max_examples=25)
@given(data=st.data())
def test_one_junk_entry_makes_an_output_invalid(problem_id, data):
    output = row = small_output(problem_id)
    if isinstance(output[0], list):
        row = output[data.draw(st.integers(0, len(output) - 1))]
    row[data.draw(st.integers(0, len(row) - 1))] = data.draw(st.sampled_from(JUNK))
    assert small_score(problem_id, output) is None


@every_problem
def test_empty_and_misshapen_outputs_are_invalid(problem_id):
    good = small_output(problem_id)
    array = np.array(good)
    outputs = [*JUNK[:-2], {}, (), [[]], 3, np.array(3), np.empty((0, 3)), [good], dict(enumerate(good))]
    outputs += [array[..., None], array.astype(str), array + 1j, array * math.nan, [*good[:-1], [[1], 2]]]
    if array.ndim == 2:
        outputs += [array.ravel(), array[:, :-1], np.hstack([array, array])]
    assert [output for output in outputs if small_score(problem_id, output) is not None] == []


@every_problem
def test_the_container_does_not_matter(problem_id):
    good = small_output(problem_id)
    expected = small_score(problem_id, good)
    for output in (tuple(good), np.array(good), np.array(good, dtype=float), list(np.array(good))):
        assert small_score(problem_id, output) == expected


@every_problem
@settings(max_examples=25)
@given(output=st.recursive(st.floats() | st.integers() | st.just(10**400), st.lists, max_leaves=12))
def test_any_numbers_give_a_finite_score_or_a_reason(problem_id, output):
    result = small_score(problem_id, output)
    assert result is None or math.isfinite(result)
