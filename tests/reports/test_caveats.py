"""What made a comparison unequal stands wherever its verdict does, whichever side it befell."""

import pytest

from autoresearch_bench import compare_runs
from tests.support.stored_runs import store_run


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    crashed = {"sampler": "theirs", "ended_by": "crashed", "settings": {"budget": {"calls": 4}}}
    for problem in ("one", "two"):
        for seed in range(2):
            store_run(folder, [1], problem=problem, seed=seed, tokens=100_000, **crashed)
            store_run(folder, [1, 2, 3, 4], problem=problem, seed=seed, sampler="mine", tokens=100)
    return compare_runs(folder, baseline="theirs")


def test_a_baseline_that_crashed_is_counted_beside_the_verdict(report):
    text = " ".join(str(report).split())

    assert text.count("2 of the baseline's runs finished early") == 2
    assert text.count("4 of the baseline's runs finished early") == 1
    assert (
        "Some runs finished with budget left: 4 of theirs (crashed)."
        in text.partition("interquartile mean lead")[0]
    )


def test_a_small_share_of_a_resource_is_not_rounded_to_none(report):
    assert "0.0040x the tokens" in str(report)


def test_the_note_below_a_papers_table_has_them_too(report):
    notes = [line for line in report.to_latex().splitlines() if line.startswith(r"\par")]

    assert "one side spent much more, finished early or lost steps" in notes.pop(0)
    assert len(notes) == 3
    for note in notes:
        assert "mine against theirs: 4.0x the calls" in note
        assert "of the baseline's runs finished early" in note
