"""Scores that differ only in a late digit are told apart wherever they stand together."""

import re

import pytest

from autoresearch_bench import compare_runs
from autoresearch_bench.cli.main import main
from autoresearch_bench.reports.compare import headline_chart, line_styles
from autoresearch_bench.reports.wording import distinct_format
from tests.support.stored_runs import store_run


@pytest.mark.parametrize(
    ("scores", "texts"),
    [
        ([1000, 1000.0001, None], ["1000", "1000.0001", "-"]),
        ([1 / 3, 2 / 3], ["0.333333", "0.666667"]),
        ([0.1 + 0.2, 0.3], ["0.3", "0.3"]),
        ([12345678, 12345679], ["12345678", "12345679"]),
        ([-1e-30, -1.0000001e-30], ["-1e-30", "-1.0000001e-30"]),
    ],
)
def test_a_format_has_as_many_digits_as_it_takes(scores, texts):
    assert list(map(distinct_format(scores), scores)) == texts


def test_show_tells_the_best_from_the_initial_program(tmp_path, capsys):
    store_run(tmp_path, [1000.0001], initial_score=1000.0)

    assert main(["show", str(tmp_path)]) == 0
    assert re.search(r" 1000 +1000\.0001 ", capsys.readouterr().out)


@pytest.mark.parametrize(
    ("low", "high", "shown"), [(1000.0001, 1000.0002, "1000.0002"), (1e-15, 2e-15, "2e-15")]
)
def test_a_run_far_from_the_rest_does_not_round_the_medians_together(tmp_path, low, high, shown):
    for seed, scores in enumerate([(low, high), (low, high), (-50, -50)]):
        for sampler, score in zip(("random", "mine"), scores, strict=True):
            store_run(tmp_path, [score], sampler=sampler, seed=seed, initial_score=None)
    comparison = compare_runs(tmp_path)
    _, chart = headline_chart(comparison.report.problems[0], line_styles(comparison.report))

    assert f"a median score of {shown}." in str(comparison)
    assert f"mine & 3 & {shown.replace('-', '$-$')} " in comparison.to_latex()
    assert f"mine: {shown}, not distinguishable" in chart
