"""Drives the explorer in Chromium, as a reader would."""

import json

import pytest

from autoresearch_bench.cli.main import main
from autoresearch_bench.core.records import Evaluation
from tests.support.browser import chromium
from tests.support.stored_runs import store_run

HOSTILE = '</script></pre><script>document.title="owned"</script><img src="http://127.0.0.1:9/x">'


def with_parents(run, parents):
    lines = [json.loads(line) for line in (run / "journal.jsonl").read_text().splitlines()]
    for line in lines:
        if line["type"] == "reply":
            line["parents"] = parents[line["index"]]
    (run / "journal.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))


@pytest.fixture(scope="module")
def explorer(tmp_path_factory):
    folder = tmp_path_factory.mktemp("explorer")
    overlap = [Evaluation("invalid", error=f"circle {n} overlaps {HOSTILE}") for n in (3, 4)]
    trials = [5.0, overlap[0], Evaluation("scored", 2.0, feedback="Nearly there."), 7.0, overlap[1], 9.0]
    code = f"# {HOSTILE}\u202e\nreturn {{score}}\n"
    small = store_run(folder, trials, sampler="a", maximize=False, initial_score=8.0, code=code)
    with_parents(small, [[-1], [-1], [0], [1, 0], [2], []])
    store_run(
        folder, [float(n) for n in range(1, 2001)], sampler=f"b{HOSTILE[1:9].replace('/', '')}", chained=True
    )
    store_run(folder, [None], sampler="c", initial_score=None, status="failed")
    assert main(["show", str(folder), "--html", str(folder / "trials.html")]) == 0
    with chromium() as browser:
        yield browser, (folder / "trials.html").as_uri()


@pytest.fixture
def page(explorer):
    browser, address = explorer
    faults, requests = [], []
    with browser.new_page() as page:
        page.set_default_timeout(120_000)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", lambda request: requests.append(request.url))
        page.goto(address)
        wait_for(page, "Trial 2: scored 2")
        yield page
    assert faults == []
    assert requests == [address]


def wait_for(page, title):
    page.locator("#title").get_by_text(title, exact=True).wait_for()


def listed(page):
    return page.locator(".row b").all_text_contents()


def test_a_reader_goes_from_the_best_program_to_an_error_and_back(page):
    assert "6 trials, of which 2 failed" in page.inner_text("#summary")
    assert listed(page) == ["initial", "1", "0", "3", "2", "4", "5"]
    assert "Nearly there." in page.inner_text("#notes")
    assert page.locator("#text del").all_text_contents() == ["-return 5.0"]

    page.get_by_role("tab", name="Prompt").click()
    assert page.inner_text("#text") == "[user]\nImprove it."
    page.get_by_role("tab", name="Reply").click()
    page.locator("#relatives").get_by_role("link", name="0").click()
    wait_for(page, "Trial 0: scored 5")
    assert page.inner_text("#text") == f"# {HOSTILE}\\u202e\nreturn 5.0\n"

    page.select_option("#order", "score")
    assert listed(page)[:5] == ["2", "0", "3", "initial", "5"]
    page.select_option("#filter", index=5)
    wait_for(page, "Trial 1: invalid")
    assert listed(page) == ["1", "4"]
    page.press("#trials", "ArrowDown")
    wait_for(page, "Trial 4: invalid")
    assert page.inner_text("#notes pre") == f"circle 4 overlaps {HOSTILE}"
    assert page.locator("img").count() == 0
    assert page.title() != "owned"

    page.go_back()
    wait_for(page, "Trial 0: scored 5")


def test_a_chain_of_2000_programs_is_whole_and_fits_a_phone_in_the_dark(page):
    light = page.evaluate("getComputedStyle(document.body).backgroundColor")
    page.set_viewport_size({"width": 360, "height": 740})
    page.emulate_media(color_scheme="dark")
    page.select_option("#run", index=1)
    wait_for(page, "Trial 1999: scored 2000")
    page.click("#trial-1234")
    wait_for(page, "Trial 1234: scored 1235")
    assert page.locator("#text ins").all_text_contents() == ["+    return 1235.0"]
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert page.evaluate("document.getElementById('trials').scrollWidth") <= 360
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") != light
    page.select_option("#filter", label="the best's ancestry")
    assert page.locator(".row").count() == 2001


def test_a_failed_run_without_a_score_opens(page):
    page.select_option("#run", index=2)
    wait_for(page, "Initial program: invalid")
    assert page.inner_text("#run-error") == "it broke"
    assert page.text_content("#chart") == "No program has a score."
