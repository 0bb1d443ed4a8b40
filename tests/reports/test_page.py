import csv
import io
import json
import os
import re
import subprocess
from dataclasses import replace
from html.parser import HTMLParser

import pytest

from autoresearch_bench import compare_runs
from autoresearch_bench.store.discovery import Loaded, load_runs
from tests.support.browser import BROWSER
from tests.support.comparisons import compare
from tests.support.stored_runs import store_run

HOSTILE = '</pre></title></svg><script>document.title="owned"</script><img src=x>"\x1b[2J\u202e\ud800'


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.text += data

    def count(self, tag, css_class=None):
        return sum(name == tag and css_class in (None, attrs.get("class")) for name, attrs in self.tags)


def compared(folder):
    return compare(load_runs([folder], lambda _: None))


def with_text_everywhere(folder, text):
    for sampler, status in (("random", "finished"), ("search", "finished"), ("other", "failed")):
        store_run(folder, [-2, -1], sampler=sampler, status=status, chained=True, initial_score=-3.0)
    runs = [
        replace(
            run,
            **dict.fromkeys(("problem", "model", "sweep", "error"), text),
            sampler_type="random" if run.sampler_type == "random" else text,
            cautions=[text],
            programs={index: f"{text}{index}" for index in run.programs},
            steps=[replace(step, metrics={text: text}) for step in run.steps],
        )
        for run in load_runs([folder], lambda _: None).runs
    ]
    return compare(Loaded(runs, faults=[text]))


def test_text_stays_text_and_nothing_is_fetched(tmp_path):
    html = with_text_everywhere(tmp_path, HOSTILE).to_html()
    page = Page(html)
    assert page.count("script") == page.count("img") == page.count("link") == 0
    assert all(attrs.get("href", "#").startswith("#") for _, attrs in page.tags)
    assert '<script>document.title="owned"</script><img src=x>"\\x1b[2J\\u202e\\ud800' in page.text
    assert not re.search("[\x1b\u202e\ud800]", html)


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1+1", "@SUM(A1)", "\t=1", "\r=1", "a;=1", "a\n=1", 'a",=1'])
def test_no_csv_cell_is_a_formula(tmp_path, text):
    table = with_text_everywhere(tmp_path, text).to_csv()
    rows = list(csv.DictReader(io.StringIO(table)))
    assert [row["kind"] for row in rows] == ["group", "group", "note", "note", "set aside", "unreadable"]
    assert rows[0]["mean"] == "-1.0"
    for row in rows:
        for column in ("problem", "model", "label", "sampler", "note"):
            assert not re.search(r"(^|[;\n])\s*[-=+@]", row[column])


@pytest.mark.parametrize(
    "bests",
    [
        [1, 1],
        [0, 0],
        [None, None],
        [None, 1],
        [1.7e308, -1.7e308],
        [1.7e308] * 2,
        [1e-320, 0],
        [1, 1 + 1e-10],
    ],
)
def test_any_scores_can_be_drawn(tmp_path, bests):
    for problem in "ab":
        for seed, best in enumerate(bests * 2):
            sampler = "random" if seed else "search"
            store_run(tmp_path, [best], seed=seed, problem=problem, sampler=sampler, initial_score=None)
    comparison = compared(tmp_path)
    assert json.loads(comparison.to_json())["runs_compared"] == 8
    assert not re.search(r"\b(nan|inf)\b", comparison.to_html() + comparison.to_csv())


def test_a_curve_rises_where_the_score_did(tmp_path):
    store_run(tmp_path, [0, 10, 10, 10])
    paths = [attrs for tag, attrs in Page(compared(tmp_path).to_html()).tags if tag == "path"]
    line = next(path["d"] for path in paths if "clip-path" in path and "stroke-width: 1.5" in path["style"])
    points = [tuple(map(float, point.split())) for point in re.split("[ML]", line)[1:]]
    (left, floor), (right, top) = points[0], points[-1]
    assert top < floor
    assert {y for _, y in points} == {floor, top}
    assert min(x for x, y in points if y == top) == pytest.approx((left + right) / 2, abs=0.1)


@pytest.mark.skipif(BROWSER is None, reason="no Chromium or Chrome on PATH")
@pytest.mark.parametrize("runs", [2, 200])
def test_a_browser_loads_the_report(tmp_path, runs):
    problems, seeds = (1, 1) if runs == 2 else (2, 50)
    for problem in range(problems):
        for seed in range(seeds):
            for lead, sampler in ((1, "random"), (200, "search")):
                options = {"sampler": sampler, "seed": seed, "problem": f"p{problem}", "code": HOSTILE}
                store_run(tmp_path / "runs", [seed + lead], **options)
    report = tmp_path / "report.html"
    report.write_text(compared(tmp_path / "runs").to_html(), encoding="utf-8")
    flags = (
        "headless disable-gpu disable-quic no-first-run disable-background-networking disable-sync dump-dom"
    )
    command = [BROWSER, *(f"--{flag}" for flag in flags.split()), "--disable-component-update"]
    command += [f"--user-data-dir={tmp_path / 'profile'}", "--host-resolver-rules=MAP * ~NOTFOUND"]
    command += ["--no-sandbox"] * (os.geteuid() == 0)
    dom = subprocess.run(
        [*command, report.as_uri()], capture_output=True, timeout=120, check=True
    ).stdout.decode()
    page = Page(dom)
    assert "<title>Search strategies at equal spend</title>" in dom
    assert page.count("figure", "plot") == 3 * problems
    assert page.count("script") == 0
    assert page.count("span", "verdict better") == (0 if runs == 2 else 3)
    assert ("too few seeds" in page.text) == (runs == 2)


def test_the_page_has_its_origin_its_errors_and_a_whole_ancestry_and_no_tooltip(tmp_path):
    store_run(tmp_path / "night", [*range(1, 13), None], chained=True, header={"git_commit": "abc123" * 6})
    page = Page(compared(tmp_path).to_html())

    assert "Sweep night, 2023-11-14, commit abc123abc1" in page.text
    assert all(f"What trial {step} changed" in page.text for step in range(12))
    assert re.search(
        r"1 trial \(8%\), invalid: no.*trial 12 .*Improve it\..*return None", page.text, re.DOTALL
    )
    assert all(title in page.text for title in ("Model calls", "Tokens", "Best score (higher is better)"))
    assert not any("title" in attrs for _, attrs in page.tags)


def test_a_winner_is_coloured_and_a_private_name_across_its_tokens_is_hidden(tmp_path):
    settings = {"output_dir": "/data/class/out"}  # To a lexer, `class` is a keyword.
    store_run(tmp_path, [1.0], settings=settings, code="return /data/class/acme, {score}")
    page = Page(compare_runs(tmp_path).to_html())

    assert page.count("span", "keyword") == 1
    assert "return /redacted/" in page.text and "/data/" not in page.text
