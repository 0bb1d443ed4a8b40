"""The site of a sweep that goes on, and of a large one."""

import random
import shutil

import pytest

from autoresearch_bench.reports.viewer import Study
from tests.support.site import Replay, being_run, served
from tests.support.stored_runs import store_run

LONG_PROGRAM = "".join(f"line_{n} = {n}\n" for n in range(200)) + "best = {score}\n"


def test_the_pages_follow_a_sweep_and_keep_the_readers_place(tab, tmp_path):
    scores = [float(n) for n in range(1, 101)]
    replay = Replay(store_run(tmp_path, scores, code=LONG_PROGRAM))
    replay.advance(60)
    with being_run(tmp_path), served(tmp_path) as url:
        tab.goto(url)
        assert "no answer so far" in tab.inner_text(".opening")
        assert "live scripted · 1 run: 1 running" in tab.inner_text("#totals")
        assert "background" in tab.get_attribute(".run .dot", "style")
        tab.get_by_text("Read it").click()
        tab.get_by_label("Order").select_option("score")
        tab.locator(".row svg").first.wait_for(state="detached")
        tab.evaluate("document.getElementById('text').scrollTop = 500; window.isSamePage = true")
        tab.evaluate("document.getElementById('trials').scrollTop = 600")
        row = tab.locator("#trial-30").bounding_box()

        replay.advance(20)  # Each is a new best, so its row comes above the others.
        tab.locator("#summary").get_by_text("80 trials").wait_for()
        assert tab.inner_text("#title") == "Trial 59: scored 60"
        assert tab.evaluate("document.getElementById('text').scrollTop") == 500
        assert tab.locator("#trial-30").bounding_box() == row

        tab.click("h1 a")
        replay.finish()
        store_run(tmp_path, [200.0] * 100, sampler="late")
        tab.locator(".opening .answer").get_by_text("late").wait_for()
        tab.locator("#totals").get_by_text("2 runs · 200 trials").wait_for()
        assert tab.locator(".run .score").all_text_contents() == ["200", "100"]
        assert tab.evaluate("window.isSamePage")
    tab.locator("#notice").get_by_text("The server does not answer").wait_for()


def test_a_refresh_reads_only_the_new_lines(tmp_path):
    replay = Replay(store_run(tmp_path, [None, 2.0, 3.0]))
    replay.advance(2)
    finished = store_run(tmp_path, [9.0, 0.0, 0.0], seed=1)
    with being_run(tmp_path):
        study = Study(tmp_path, lambda _: None)
        report, unchanged = study.report, study.runs[f"{tmp_path.name}/{finished.name}"]
        assert not study.refresh()
        with replay.path.open("r+b") as file:
            file.write(b"Whoever reads this line again finds it damaged.")
        replay.advance(1)

        assert study.refresh()
        assert sorted(run.result.best_score for run in study.runs.values()) == [3, 9]
        assert study.report is report and unchanged in study.runs.values()
        replay.finish()
        assert study.refresh()
    [row] = study.report.problems[0].rows
    assert (row.seeds, row.errors[0].count, study.loaded.faults) == (2, 1, [])


def test_a_run_that_was_replaced_or_removed_is_read_anew(tmp_path):
    first, other = store_run(tmp_path, [1.0, 2.0]), store_run(tmp_path, [1.0, 2.0], seed=1)
    study = Study(tmp_path, lambda _: None)
    assert study.report.runs_compared == 2
    for run in first, other:
        shutil.rmtree(run)
    assert store_run(tmp_path, [500.0, 1.0], code=LONG_PROGRAM) == first

    assert study.refresh()
    assert [run.result.best_score for run in study.runs.values()] == [500]
    assert study.report.problems[0].rows[0].best == 500


@pytest.mark.parametrize(("runs", "trials"), [(10, 2000), (1000, 20)])
def test_the_first_page_of_20000_trials_is_under_2_mb(tab, tmp_path, runs, trials):
    draw = random.Random(0).random
    for sampler in ("random", "search"):
        scores = [n + draw() if draw() < 0.7 else None for n in range(trials)]
        model = store_run(tmp_path / "study", scores, sampler=sampler, header={"run_id": "ID"})
        journal = (model / "journal.jsonl").read_text()
        shutil.rmtree(model)
        for seed in range(runs // 2):
            (folder := model.with_name(f"{model.name}{seed}")).mkdir()
            own = journal.replace(model.name, folder.name).replace('"ID"', f'"{folder.name}"')
            (folder / "journal.jsonl").write_text(own.replace('"seed":0', f'"seed":{seed}'))
    responses = []
    tab.on("response", lambda response: responses.append(response))
    with served(tmp_path) as url:
        tab.goto(url)
        assert f"{runs:,} runs · 20,000 trials" in tab.inner_text("#totals")
        # Before compression, which would flatter runs that are copies of each other.
        assert sum(len(response.body()) for response in list(responses)) < 2_000_000
