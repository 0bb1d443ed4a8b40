from collections import deque

import numpy as np
import pytest
from hypothesis import given, strategies as st
from hypothesis.extra import numpy as arrays

from autoresearch_bench.sandbox.inside import serialization as plain
from tests.sandbox.support import problem

_NAMES = "import numpy as np; from collections import *; from fractions import *; from decimal import *"
_COMPARE = f"""
{_NAMES}
def evaluate(output, expected):
    return {{"score": 1, "valid": repr(output) == repr(eval(expected)), "error": repr(output)}}
"""


@pytest.mark.parametrize(
    "value",
    [
        "[1, 1.0, True, None, '1', b'1', (1,), {1}, frozenset([1]), {1: {(2, 3): []}}, {'tuple': [1]}]",
        "[float('nan'), -float('inf'), -0.0, 7**6000, Fraction(1, 3), Decimal('0.10'), range(1, 9, 2), 2j]",
        "[np.float32(0.1), np.float64(2), np.int8(-3), np.bool_(True), np.str_('a'), np.array(4)]",
        "[np.arange(6, dtype='>u2').reshape(2, 3).T, np.empty((0, 3)), np.zeros(2, 'i4, (2,)f8')]",
        "[np.array([[10**30, Fraction(1, 2)]]), np.array([[1], [1, 2]], dtype=object), deque([1])]",
    ],
)
def test_an_output_reaches_the_evaluator_with_its_exact_types(run, value):
    result = run(f"{_NAMES}\ndef solve(): return {value}", problem(_COMPARE, parameters={"expected": value}))
    assert result.outcome == "scored", result.error


def test_a_subclass_arrives_as_its_base_without_its_methods(run):
    code = f"""
        {_NAMES}
        class Long(list):
            def __len__(self): return 1000
        class Big(int):
            def __gt__(self, other): return True
        def solve(): return [Long([1]), Big(2), Counter("aa"), namedtuple("P", "x")(3), np.matrix([[4]])]
    """
    expected = "[[1], 2, {'a': 2}, (3,), np.array([[4]])]"
    assert run(code, problem(_COMPARE, parameters={"expected": expected})).outcome == "scored"


@pytest.mark.parametrize(
    ("code", "error"),
    [
        ("return [lambda: 1]", "holds a value of type function"),
        ("return (i for i in range(3))", "holds a value of type generator"),
        ("return np.array([object()])", "holds a value of type object"),
        ("x = []; x.append(x); return x", "contains itself"),
        ("return 'x' * 65 * 2**20", "is larger than 64 MB"),
    ],
)
def test_an_output_that_cannot_cross_is_invalid(run, code, error):
    result = run(code)
    assert result.outcome == "invalid"
    assert result.error.startswith(f"The output {error}")


def test_a_large_array_arrives_whole_and_writable(run):
    evaluator = "def evaluate(x): x += 1; return {'score': x.sum(), 'valid': True}"
    assert run("return np.ones(10**6)", evaluator).score == 2e6


_keys = st.none() | st.booleans() | st.integers() | st.text() | st.binary() | st.fractions()
_values = st.recursive(
    _keys | st.floats() | st.complex_numbers(),
    lambda inner: (
        st.lists(inner) | st.tuples(inner, inner) | st.dictionaries(_keys, inner) | st.lists(inner).map(deque)
    ),
    max_leaves=10,
)


@given(_values)
def test_any_plain_value_survives(value):
    assert repr(plain.loads(plain.dumps(value))) == repr(value)


@given(arrays.arrays(arrays.scalar_dtypes(), arrays.array_shapes(min_dims=0, min_side=0)))
def test_any_array_survives(array):
    copy = plain.loads(plain.dumps(array))
    assert type(copy) is np.ndarray
    assert (copy.dtype, copy.shape, copy.tobytes()) == (array.dtype, array.shape, array.tobytes())
