"""A report names what differs between its sweeps outside their settings."""

from dataclasses import replace

import pytest

from autoresearch_bench.store.discovery import Loaded, load_runs
from tests.support.comparisons import compare
from tests.support.stored_runs import store_run


@pytest.fixture
def two_sweeps(tmp_path):
    """Compares the sweeps `may` and `june`, of one seed each, with these fields of their results."""

    def compared(may, june, **options):
        store_run(tmp_path / "may", [1], started_at=1.0)
        store_run(tmp_path / "june", [2], started_at=2.0, seed=1)
        first, second = load_runs([tmp_path], bool).runs
        return compare(Loaded([replace(first, **may), replace(second, **june)]), **options)

    return compared


def discrepancies(comparison):
    return comparison.document["problems"][0]["discrepancies"]


def test_other_package_versions_share_a_row_and_are_named_in_every_output(two_sweeps):
    comparison = two_sweeps(
        *({"packages": {"numpy": version, "scipy": "1.0"}} for version in ("1.26", "2.1"))
    )

    assert [row["seeds"] for row in comparison.document["problems"][0]["groups"]] == [2]
    assert discrepancies(comparison) == [
        {"kind": "package", "name": "numpy", "sweeps": {"1.26": ["may"], "2.1": ["june"]}}
    ]
    for output in str(comparison), comparison.to_csv(), comparison.to_latex(), comparison.to_html():
        assert "The evaluator had different versions of numpy: 1.26 in may; 2.1 in june." in output


def test_weights_that_changed_between_the_launches_of_one_run_are_named(two_sweeps):
    comparison = two_sweeps({"weights": {"default": "org/base, org/tuned"}}, {})

    assert "different weights for scripted: org/base in may; org/tuned in may." in str(comparison)


def test_what_a_sweep_did_not_record_is_no_difference(two_sweeps):
    assert discrepancies(two_sweeps({}, {"packages": {"numpy": "2.1"}, "weights": {"default": "w"}})) == []


def test_models_that_are_compared_may_have_other_weights(two_sweeps):
    small, large = ({"model": name, "weights": {"default": f"org/{name}"}} for name in ("small", "large"))

    assert discrepancies(two_sweeps(small, large, baseline="model=small")) == []


def test_rows_that_differ_in_their_samplers_code_say_which_sweep_each_is_from(two_sweeps):
    comparison = two_sweeps(*({"hashes": {"sampler": code * 16}} for code in "ab"))

    labels = [row["label"] for row in comparison.document["problems"][0]["groups"]]
    assert labels == ["random hash.sampler=aaaaaaaa", "random hash.sampler=bbbbbbbb"]
    assert "each hash of its code, `hash.sampler`: aaaaaaaa in may; bbbbbbbb in june." in str(comparison)
