"""Drives the pages in Chromium, as a reader would: from the server, and from a file."""

import json

import pytest

from autoresearch_bench.cli.main import main
from autoresearch_bench.core import join_files
from autoresearch_bench.core.records import Evaluation
from tests.support.site import served, store_agent
from tests.support.stored_runs import store_run

HOSTILE = '</script></pre><script>document.title="owned"</script><img src="http://127.0.0.1:9/x">'
ODD_NAME = "b<img src=x>&trial=1#+%41 é"


def with_parents(run, parents):
    lines = [json.loads(line) for line in (run / "journal.jsonl").read_text().splitlines()]
    for line in lines:
        if line["type"] == "reply":
            line["parents"] = parents[line["index"]]
    (run / "journal.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """The folder, and each run's name by its sampler."""
    folder = tmp_path_factory.mktemp("pages") / "night"
    overlap = [Evaluation("invalid", error=f"circle {n} overlaps {HOSTILE}") for n in (3, 4)]
    trials = [5.0, overlap[0], Evaluation("scored", 2.0, feedback="Nearly there."), 7.0, overlap[1], 9.0]
    low = {"problem": "low", "maximize": False, "initial_score": 8.0}
    files = {"problem": "files", "header": {"suffix": ""}}
    fixed = {"same.py": "import os\n"}
    runs = {
        "a": store_run(folder, trials, sampler="a", code=f"# {HOSTILE}\u202e\nreturn {{score}}\n", **low),
        "b": store_run(folder, [None, 1.0, overlap[0], 3.0, 3.0, 3.0], sampler=ODD_NAME, **low),
        "c": store_run(folder, [None], sampler="c", problem="none", initial_score=None, status="failed"),
        "fine": store_run(folder, [1000.0001, 1000.0002], problem="fine", initial_score=1000.0),
        "tie": store_run(folder, [1000.0002, 0.0], problem="fine", initial_score=1000.0, seed=1),
        "searched": store_run(folder, [9.0], problem="held", tests={-1: 0.0, 0: 1.0}),
        "tested": store_run(folder, [5.0], problem="held", seed=1, tests={-1: 0.0, 0: 4.0}),
        "old": store_run(folder, [1], code=join_files({**fixed, "a.c": "int a = {score};\n"}), **files),
        "new": store_run(folder, [2], seed=1, code=join_files({**fixed, "b.py": "b = {score}\n"}), **files),
        "agent": store_agent(folder, 45, problem="talk"),
    }
    with_parents(runs["a"], [[-1], [-1], [0], [1, 0], [2], []])
    return folder, {key: f"night/{run.name}" for key, run in runs.items()}


@pytest.fixture(scope="module")
def from_server(study):
    with served(study[0]) as url:
        yield url


@pytest.fixture(scope="module")
def from_file(study):
    path = study[0].with_suffix(".html")
    assert main(["show", str(study[0]), "--html", str(path)]) == 0
    return path.as_uri()


@pytest.fixture
def address(request):
    return request.getfixturevalue(getattr(request, "param", "from_server"))


both_ways = pytest.mark.parametrize("address", ["from_server", "from_file"], indirect=True)


@pytest.fixture
def page(tab, address):
    requests = []
    tab.on("request", lambda request: requests.append(request.url))
    yield tab
    assert all(url.startswith(address) for url in requests)
    assert tab.locator("img").count() == 0
    assert tab.title() != "owned"


@pytest.fixture
def names(study):
    return study[1]


def wait_for(page, title):
    page.locator("#title").get_by_text(title, exact=True).wait_for()


def listed(page):
    return page.locator(".row b").all_text_contents()


def best_of(page, problem):
    return page.locator("#best tr").filter(has=page.get_by_role("link", name=problem, exact=True))


@both_ways
def test_it_opens_on_the_answer_and_the_studys_best_programs(page, address):
    page.goto(address)

    assert ODD_NAME in page.inner_text(".opening")
    assert page.locator(".opening svg").count() == 1
    assert best_of(page, "low").locator(".score").inner_text() == "1"
    assert best_of(page, "fine").locator(".score").inner_text() == "1000.0002"
    assert "tied with 1 other run" in best_of(page, "fine").inner_text()
    assert best_of(page, "none").locator(".score").inner_text() == "no score"
    # The search picks the best, although another program does better on the test.
    assert best_of(page, "held").locator("[data-column=Test]").inner_text() == "1"

    page.get_by_label("Problem", exact=True).select_option("low")
    page.locator("#runs .across").first.wait_for(state="detached")
    assert page.locator(".run .score").all_text_contents() == ["1", "2"]
    assert page.locator(".run .sparkline").count() == 2
    # Lower is better here, so the small curve falls from the top, as the run's chart does.
    curve = page.locator(".run .sparkline path").last.get_attribute("d")
    assert curve.startswith("M0 0H") and "V34h" in curve
    assert f"circle * overlaps {HOSTILE[:20]}" in page.locator(".run .cause").last.text_content()

    best_of(page, "low").get_by_text("Read it").click()
    wait_for(page, "Trial 1: scored 1")
    assert page.locator("#text .keyword").all_text_contents() == ["def", "return"]
    page.reload()
    wait_for(page, "Trial 1: scored 1")

    page.locator(".trail").get_by_role("link", name="low").click()
    page.locator("details.error summary").last.click()
    page.locator("details.error[open]").get_by_role("link").click()
    wait_for(page, "Trial 1: invalid")


def test_a_reader_goes_from_the_best_program_to_an_error_and_back(page, address, names):
    page.goto(f"{address}#run={names['a']}")
    wait_for(page, "Trial 2: scored 2")
    assert "6 trials, of which 2 failed" in page.inner_text("#summary")
    assert listed(page) == ["initial", "1", "0", "3", "2", "4", "5"]
    assert "Nearly there." in page.inner_text("#notes")
    assert page.locator("#text del").all_text_contents() == ["return 5.0"]

    page.get_by_role("tab", name="Prompt").click()
    assert page.inner_text("#text .message") == "user\nImprove it."
    page.get_by_role("tab", name="Reply").click()
    page.locator("#relatives").get_by_role("link", name="0").click()
    wait_for(page, "Trial 0: scored 5")
    assert page.text_content("#text") == f"# {HOSTILE}\\u202e\nreturn 5.0\n"

    page.get_by_label("Order").select_option("score")
    page.locator(".row svg").first.wait_for(state="detached")
    assert listed(page)[:5] == ["2", "0", "3", "initial", "5"]
    page.get_by_label("Show").select_option(index=5)
    wait_for(page, "Trial 1: invalid")
    assert listed(page) == ["1", "4"]
    page.press("#trials", "ArrowDown")
    wait_for(page, "Trial 4: invalid")
    assert page.inner_text("#notes pre") == f"circle 4 overlaps {HOSTILE}"

    page.go_back()
    wait_for(page, "Trial 0: scored 5")


@pytest.mark.parametrize(("option", "trials"), [(4, ["0", "2"]), (5, ["2"])], ids=["failed", "one error"])
def test_a_filter_stays_for_another_run_and_is_in_the_link(page, address, names, option, trials):
    page.goto(f"{address}#run={names['a']}")
    page.get_by_label("Show").select_option(index=option)
    wait_for(page, "Trial 1: invalid")
    page.get_by_label("Run", exact=True).select_option(names["b"])
    wait_for(page, f"Trial {trials[0]}: invalid")
    assert listed(page) == trials

    page.reload()
    wait_for(page, f"Trial {trials[0]}: invalid")
    assert listed(page) == trials


@both_ways
def test_a_link_to_what_the_study_lacks_says_so(page, address, names):
    for link, words in {
        "run=0&trial=2": "no run named “0”",
        f"run={names['a']}&trial=6": "has no trial 6",
        f"left={names['a']}&right=night/gone": "no run named “night/gone”",
        "problem=high": "no problem named “high”",
    }.items():
        page.goto(f"{address}#{link}")
        page.locator("#missing").get_by_text(words).wait_for()
        assert page.locator("#title").count() == 0


def test_scores_that_differ_in_a_late_digit_are_told_apart(page, address, names):
    page.goto(f"{address}#run={names['fine']}")

    assert page.inner_text("#summary").endswith("trial 1, with 1000.0002. It began at 1000.")
    assert "1000.0001" in page.locator("#chart text").all_text_contents()


def test_two_runs_programs_of_several_files_stand_side_by_side(page, address, names):
    page.goto(f"{address}#run={names['old']}")
    page.get_by_role("link", name="the study’s best").click()  # noqa: RUF001

    assert "1 line added and 1 removed" in page.inner_text("#changes")
    assert page.locator(".file").all_text_contents() == ["a.c added", "b.py removed", "same.py unchanged"]
    assert page.locator("ins .keyword").all_text_contents() == ["int"]

    page.get_by_label("Left run").select_option(names["old"])
    page.get_by_text("no line differs").wait_for()
    page.get_by_label("Left trial").select_option("-1")
    page.locator(".sides del").get_by_text("0.0").wait_for()
    before, after = (page.locator(tag).bounding_box() for tag in ("del", "ins"))
    assert before["y"] == after["y"] and before["x"] + before["width"] <= after["x"]


@both_ways
def test_an_agents_conversation_says_each_thing_once(page, address, names):
    page.goto(f"{address}#run={names['agent']}")
    page.get_by_role("link", name="Conversation", exact=True).click()
    page.locator(".turn").first.wait_for()
    said = page.locator(".bubble pre").all_text_contents()
    page.get_by_text("20 later trials").click()
    page.get_by_text("40 earlier trials").wait_for()
    said += page.locator(".bubble pre").all_text_contents()

    turns = [[f'Turn {n}.\n[tool call] bash({{"cmd": "ls"}})', f"printed {n}"] for n in range(45)]
    assert said == ["The rules.", "The task.", *(text for turn in turns for text in turn)][:-1]
    assert "A program was evaluated: 44" in page.locator(".outcome").last.inner_text()

    page.get_by_role("link", name="Trial 59", exact=True).click()
    page.get_by_text("Read it in the conversation").click()
    page.get_by_text("58 earlier trials").wait_for()


def test_a_failed_run_without_a_score_opens(page, address, names):
    page.goto(f"{address}#run={names['c']}")
    wait_for(page, "Initial program: invalid")
    assert page.inner_text("#run-error") == "it broke"
    assert page.text_content("#chart") == "No program has a score."


def test_every_page_fits_a_phone_in_the_dark(page, address, names):
    page.set_viewport_size({"width": 360, "height": 740})
    page.emulate_media(color_scheme="dark")
    for link, part in {
        "": "#runs",
        "problem=low": ".ranking",
        f"run={names['a']}": "#title",
        f"run={names['agent']}&conversation=0": "#conversation",
        f"left={names['a']}&right={names['old']}": "#pair",
    }.items():
        page.goto(f"{address}#{link}")
        page.locator(part).wait_for()
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(18, 21, 26)"


def test_a_file_opens_on_the_given_trial_of_a_chain_of_2000_programs(tab, tmp_path):
    run = store_run(tmp_path, [float(n) for n in range(1, 2001)], chained=True)
    assert main(["show", str(run), "7", "--html", str(tmp_path / "run.html")]) == 0
    tab.set_viewport_size({"width": 360, "height": 740})
    tab.goto((tmp_path / "run.html").as_uri())
    wait_for(tab, "Trial 7: scored 8")

    tab.click("#trial-1234")
    wait_for(tab, "Trial 1234: scored 1235")
    assert tab.locator("#text ins").all_text_contents() == ["    return 1235.0"]
    assert tab.evaluate("document.getElementById('trials').scrollWidth") <= 360
    tab.get_by_label("Show").select_option("ancestry")
    wait_for(tab, "Trial 1999: scored 2000")
    assert tab.locator(".row").count() == 2001
