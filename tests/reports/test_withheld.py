"""No output shows a verdict without its threats, what was accepted, and whether it is exploratory."""

import csv
import io
import re

import pytest

from autoresearch_bench import compare_runs
from tests.support.stored_runs import store_run

OUTPUTS = {
    "opening": lambda report: str(report).partition("\n\n")[0],
    "text": str,
    "html": lambda report: report.to_html().partition("</style>")[2],
    "latex": lambda report: report.to_latex().replace("\\_", "_"),
    "csv": lambda report: report.to_csv(),
    "json": lambda report: report.to_json(),
    "figure": lambda report: report.to_figure("svg").decode(),
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A strategy that wins every run that it finishes, on two problems."""
    folder = tmp_path_factory.mktemp("runs")
    for problem in ("one", "two"):
        for seed in range(12):
            store_run(folder, [seed, 0], problem=problem, seed=seed)
            status = "failed" if seed > 6 else "finished"
            store_run(folder, [50 + seed, 0], problem=problem, seed=seed, sampler="flaky", status=status)
    return folder


@pytest.mark.parametrize("output", OUTPUTS)
def test_a_withheld_verdict_is_nowhere_given(folder, output):
    text = " ".join(OUTPUTS[output](compare_runs(folder)).split())

    assert "withheld" in text
    assert "unfinished_runs" in text
    assert output == "figure" or "autoresearch-bench resume" in text
    assert not re.search(r'and is established|is the best of|better \(|& better|[,">]better[,"<]', text)


@pytest.mark.parametrize("output", OUTPUTS)
def test_what_was_accepted_and_chosen_afterwards_is_said(folder, output):
    text = OUTPUTS[output](compare_runs(folder, accept="unfinished_runs", at="calls=1")).lower()

    assert "withheld" not in text
    for word in ("accepted", "unfinished_runs", "exploratory"):
        assert word in text


def test_each_line_of_the_csv_with_a_verdict_has_its_threats(folder):
    lines = csv.DictReader(io.StringIO(compare_runs(folder, accept="unfinished_runs").to_csv()))

    cells = [[line[key] for key in ("verdict", "threats", "accepted")] for line in lines if line["verdict"]]
    assert cells == [["better", "unfinished_runs", "unfinished_runs"]] * 3
