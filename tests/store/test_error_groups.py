import pytest

from autoresearch_bench.core.records import Evaluation
from autoresearch_bench.store.discovery import load_runs
from autoresearch_bench.store.results.error_groups import commonest_errors
from tests.support.foreign_results import store_foreign
from tests.support.stored_runs import store_run


def errors_in(folder, limit=None):
    return commonest_errors(load_runs([folder], lambda _: True).runs, limit)


def crashed(error):
    return Evaluation("crashed", error=error)


@pytest.mark.parametrize(
    ("errors", "message"),
    [
        (
            ["Circles 3 and 17 overlap by 1e-05.", "Circles 3 and 4 overlap by -0.25."],
            "Circles 3 and * overlap by *.",
        ),
        (["Not within 30 s.", "Not within 30 s."], "Not within 30 s."),
        (
            ["NameError: 'np' isn't defined (line 2: x = np.e)", "NameError: 'f' isn't defined"],
            "NameError: * isn't defined",
        ),
        (
            ["shapes (3,) and [[0, 1], [2, 2]] differ", "shapes (26, 2) and [1] differ"],
            "shapes * and * differ",
        ),
        (
            ["Traceback (most recent call last):\n  a\nKeyError: 1\n", "Traceback:\n  b\nKeyError: 2"],
            "KeyError: *",
        ),
        (
            ["In function f:\np.c:3:1: error: no x", "In function g:\np.c:9:1: error: no x"],
            "p.c:*:1: error: no x",
        ),
        ([None, ""], ""),
    ],
)
def test_errors_that_differ_in_details_are_one_kind(tmp_path, errors, message):
    store_run(tmp_path, [*map(crashed, errors)])
    assert [(group.message, group.count) for group in errors_in(tmp_path)] == [(message, 2)]


def test_groups_are_counted_across_runs_and_the_largest_come_first(tmp_path):
    store_run(tmp_path, [crashed("TypeError: a"), 1.0, Evaluation("invalid", error="KeyError: 1")])
    second = store_run(tmp_path, [2.0, crashed("KeyError: 1"), crashed("KeyError: 2")], seed=1)
    found = [(group.outcome, group.message, group.count) for group in errors_in(tmp_path)]
    assert found == [
        ("crashed", "KeyError: *", 2),
        ("crashed", "TypeError: a", 1),
        ("invalid", "KeyError: 1", 1),
    ]
    [group] = errors_in(tmp_path, 1)
    assert (group.example.run, group.example.index, group.example.error) == (second.name, 1, "KeyError: 1")


@pytest.mark.parametrize("missing", ["journal.jsonl", "result.json"])
def test_an_example_has_its_prompt_and_reply_from_either_file(tmp_path, missing):
    (store_run(tmp_path, [1.0, None]) / missing).unlink()
    [group] = errors_in(tmp_path)
    assert group.example.prompt == "[user]\nImprove it."
    assert group.example.reply == "def solve():\n    return None\n"


@pytest.mark.parametrize("flat", [False, True])
def test_another_tools_results_have_examples_too(tmp_path, flat):
    store_foreign(tmp_path, [1.0, None], flat=flat)
    [group] = errors_in(tmp_path)
    assert (group.message, group.example.index, group.example.reply) == ("overlap", 1, "return None")
