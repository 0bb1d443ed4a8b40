"""No output shows a verdict without its threats, what was accepted, and whether it is exploratory."""

import csv
import io
import re
from dataclasses import replace

import pytest

from autoresearch_bench import compare_runs
from autoresearch_bench.analysis.compare import build_report
from autoresearch_bench.core import Evaluation
from autoresearch_bench.reports.wording import progress_lines
from autoresearch_bench.store import load_runs
from tests.analysis.test_studies import BASE, ahead, store_study
from tests.support.stored_runs import store_run

OUTPUTS = {
    "opening": lambda report: str(report).partition("\n\n")[0],
    "text": str,
    "html": lambda report: report.to_html().partition("</style>")[2],
    "latex": lambda report: report.to_latex().replace("\\_", "_"),
    "main table": lambda report: report.to_latex().partition("\\end{table*}")[0].replace("\\_", "_"),
    "notebook": lambda report: report._repr_html_(),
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
    assert output in ("figure", "main table") or "autoresearch-bench resume" in text
    assert not re.search(
        r'significant|is the best of|better \(|& better|\$\{\+\}|, better|[,">]better[,"<]', text
    )


@pytest.mark.parametrize("output", OUTPUTS)
def test_what_was_accepted_and_chosen_afterwards_is_said(folder, output):
    text = OUTPUTS[output](compare_runs(folder, accept="unfinished_runs", at="calls=1")).lower()

    assert "withheld" not in text
    for word in ("accepted", "unfinished_runs", "exploratory"):
        assert word in text


def test_the_answer_gives_each_threat_in_plain_words(folder):
    withheld, accepted = (
        " ".join(OUTPUTS["opening"](compare_runs(folder, **options)).split())
        for options in ({}, {"accept": "unfinished_runs", "at": "calls=1"})
    )

    assert "the verdict is withheld, because some runs did not finish." in withheld
    assert "the best of these 2 (accepting that some runs did not finish; exploratory)." in accepted


@pytest.mark.parametrize("output", ["html", "latex", "csv"])
def test_a_file_to_share_names_a_sweep_without_its_path(folder, output):
    text = OUTPUTS[output](compare_runs(folder))

    assert f"resume .../{folder.name}" in text
    assert folder.parent.name not in text
    assert f"resume {folder}" in str(compare_runs(folder))


def test_a_file_to_share_hides_the_hosts_and_paths_of_the_settings(tmp_path):
    error = "gpu7.acme.example could not read /data/acme/plans/a.txt"
    settings = {"model": {"base_url": "http://gpu7.acme.example/v1"}, "output_dir": "/data/acme/out"}
    store_run(tmp_path, [1, Evaluation("invalid", error=error)], settings=settings)
    report = compare_runs(tmp_path)

    assert error in str(report)
    assert "could not read" in report.to_html()
    assert "acme" not in report.to_html()


def test_the_figure_names_the_threats_to_a_suite(folder):
    figure = OUTPUTS["figure"](compare_runs(folder))

    assert "Across 2 problems [1]" in figure
    assert "[1] Verdict withheld: some runs did not finish (unfinished_runs)." in figure


def test_each_line_of_the_csv_with_a_verdict_has_its_threats(folder):
    lines = csv.DictReader(io.StringIO(compare_runs(folder, accept="unfinished_runs").to_csv()))

    cells = [[line[key] for key in ("verdict", "threats", "accepted")] for line in lines if line["verdict"]]
    assert cells == [["better", "unfinished_runs", "unfinished_runs"]] * 3


def test_the_summary_of_an_early_stop_withholds_too(tmp_path):
    store_study(tmp_path, random=BASE[:10], mine=ahead(20, 10))
    loaded = load_runs([tmp_path], lambda _: None)
    unconfined = replace(loaded, runs=[replace(run, guards=[]) for run in loaded.runs])

    [given] = progress_lines(build_report(loaded))
    withheld, threat = progress_lines(build_report(unconfined))

    assert given.startswith("On toy, mine against random: better, decided at")
    assert withheld == given.replace("better", "withheld")
    assert threat.startswith("Withheld (unconfined)")


def test_a_sampler_that_raises_when_it_does_badly_gains_nothing(tmp_path):
    for seed in range(12):
        budget = {"budget": {"calls": 2}}
        store_run(tmp_path, [seed, 0], seed=seed)
        raised = {"ended_by": "sampler_error", "settings": budget} if seed < 8 else {}
        store_run(tmp_path, [seed] if raised else [seed, 0], seed=seed, sampler="copy", **raised)

    report = compare_runs(tmp_path)

    assert report.report.problems[0].row("copy").versus[0].verdict == "not distinguishable"
    assert "8 of copy (raised an exception)" in " ".join(OUTPUTS["opening"](report).split())
