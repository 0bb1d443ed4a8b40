import pytest

from autoresearch_bench.core.errors import BenchError
from tests.problems.folders import LIBRARY_FORMAT, by_id, load


@pytest.mark.parametrize(
    ("name", "given", "meant"),
    [
        ("n", "6", 6),
        ("n", 6.0, 6),
        ("n", "1e3", 1000),
        ("scale", 2, 2.0),
        ("scale", "1e-2", 0.01),
        ("primes", 7, [7]),
        ("primes", ["7", 11], [7, 11]),
    ],
)
def test_a_change_takes_the_type_of_the_default(tmp_path, name, given, meant):
    value = load(tmp_path, LIBRARY_FORMAT, parameters={name: given}).evaluator.parameters[name]
    assert repr(value) == repr(meant)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"N": 6}, "`N` is not a parameter of cap_set. Did you mean `n`"),
        ({"n": 6.5}, "`n` of cap_set should be a valid integer"),
        ({"n": "six"}, "valid integer"),
        ({"n": None}, "valid integer"),
        ({"n": True}, "should be a number"),
        ({"n": "0,8"}, "ambiguous"),
        ({"n": 0}, r"from 1 to 10 \(it is 0\)"),
        ({"n": 10**400}, "from 1 to 10"),
    ],
)
def test_a_wrong_change_is_refused(parameters, message):
    with pytest.raises(BenchError, match=message):
        by_id("cap_set", parameters=parameters)


def test_a_change_fills_its_placeholder_or_is_stated_at_the_end(tmp_path):
    files = LIBRARY_FORMAT | {"initial_prompt.md": "Take {{n}} of {0,1}^{n} and {{ other }}."}
    assert load(tmp_path, files).description == "Take 3 of {0,1}^{n} and {{ other }}."
    assert load(tmp_path, files, parameters={"n": 4, "primes": [7], "scale": 0.001}).description == (
        "Take 4 of {0,1}^{n} and {{ other }}.\n\n"
        "This instance has primes = [7], in place of any other value given above."
    )


def test_a_reference_belongs_to_its_parameters():
    references = [by_id("circle_packing", parameters={"n": n}).reference for n in ("26", 32, 27)]
    assert references == [pytest.approx(2.6358627564), pytest.approx(2.9379445262), None]
    assert by_id("distance_ratio", parameters={"n": 14}).reference is None


def test_quoted_numbers_stay_text_where_the_evaluator_says_so(tmp_path):
    files = {
        "spec.yaml": "parameters: {a: '10', b: '1,0', c: '007', d: '10', e: null}",
        "evaluator.py": "def evaluate(output, a: str, c, d, e, b='1'): ...",
    }
    parameters = load(tmp_path, files, parameters={"e": "2"}).evaluator.parameters
    assert parameters == {"a": "10", "b": "1,0", "c": "007", "d": 10, "e": 2}
