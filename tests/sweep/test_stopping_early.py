"""`study.stop_early`: the rule that a launch fixes, and a real study that is killed between two waves."""

import json
import threading
from dataclasses import replace

import pytest

from autoresearch_bench import BenchError, compare_runs
from autoresearch_bench.cli.main import main
from autoresearch_bench.store import read_manifest, write_manifest
from autoresearch_bench.sweep.compose.grid import expand
from autoresearch_bench.sweep.execute.folder import SweepFolder
from autoresearch_bench.sweep.plan.resume import plan_launch, plan_resume
from tests.support.processes import COMMAND, Launched, bench
from tests.support.scripted_server import Answer, ScriptedServer, is_probe
from tests.support.toy import journal_of, results_of, returning, write_toy

SERVED = ["model=vllm", "model.name=m"]
STUDY = ["study.stop_early=true", "seed=range(12)"]


def rule_of(*overrides):
    return plan_launch(expand([*SERVED, *overrides], multirun=True)).manifest.stopping_rule


@pytest.mark.sweeps
def test_a_study_stops_early_after_a_kill_between_its_waves(tmp_path, outputs, capsys):
    """Of waves that end at 6, 8, 10 and 12 seeds, `same` needs the first, and `good` the second."""
    resumed, sweep, seen = threading.Event(), outputs / "s", {}

    def script(request):
        if is_probe(request):
            return Answer("OK")
        is_held = sum(not is_probe(each) for each in server.requests) > 18 and not resumed.is_set()
        seen.setdefault(request["seed"], len(seen))
        # One of the first seeds gains nothing, so that the first wave cannot decide.
        lead = 10 * (request["messages"][0]["content"] == "good" and seen[request["seed"]] > 0)
        return returning(1 + lead + (seen[request["seed"]] or 2.5) / 1000, delay_s=900 * is_held)

    with ScriptedServer(script) as server:
        # Runs with one seed send one request seed, so `same` ties with the baseline in every pair.
        rivals = ["prompt.system=base,same,good", "study.baseline='prompt.system=base'"]
        small = ["budget.calls=1", "evaluation.rechecks=0", "tracking.traces=none", "sweep_name=s"]
        small += ["cluster.startup_s=900"]
        settings = [*server.overrides, *write_toy(tmp_path / "toy"), *STUDY, *rivals, *small]
        with Launched([*COMMAND, "run", "-m", *settings], cwd=tmp_path) as job:
            job.wait_until(lambda: len(list(sweep.glob("*/config.yaml"))) > 18, "the second wave begins")
            job.process.kill()
        first_wave = results_of(sweep)
        assert sorted(run["seed"] for run in first_wave.values()) == sorted([*range(6)] * 3)
        rule = json.loads((sweep / "sweep.json").read_text())["stopping_rule"]
        assert "still open after 6 seeds" in str(compare_runs(sweep))

        resumed.set()
        job = bench("resume", str(sweep), cwd=tmp_path)

    assert "The stopping rule spared 14 of 36 runs." in job.stdout
    assert "not begun" not in job.stdout
    assert json.loads((sweep / "sweep.json").read_text())["stopping_rule"] == rule
    assert first_wave.items() <= results_of(sweep).items()
    assert [len(journal_of(run.parent, "reply")) for run in sweep.glob("*/journal.jsonl")] == [1] * 22

    report = compare_runs(sweep).document
    rows = {group["settings"]["prompt.system"]: group for group in report["problems"][0]["groups"]}
    assert {name: row["seeds"] for name, row in rows.items()} == {"base": 8, "good": 8, "same": 6}
    assert rows["good"]["versus"][0]["verdict"] == "better"
    assert rows["good"]["versus"][0]["stop"] == {"state": "decided", "seeds": 8, "failed": 0}
    assert rows["same"]["versus"][0]["stop"] == {"state": "hopeless", "seeds": 6, "failed": 0}
    assert report["set_aside"] == []

    assert main(["show", str(sweep)]) == 0
    assert "s: 36 runs, 22 finished, 14 not needed." in capsys.readouterr().out
    assert main(["bundle", str(sweep), "--output", str(tmp_path / "s.zip")]) == 0
    assert compare_runs(tmp_path / "s.zip").document == report
    # The server has gone, so this passes only if nothing is left to run.
    assert main(["resume", str(sweep)]) == 0
    assert len(results_of(sweep)) == 22


def test_the_rule_of_a_suite_stops_for_the_comparisons_across_it():
    rule = rule_of(*STUDY, "sampler=random,islands", "mode=edit,full_rewrite", "problem=knapsack,cap_set")

    assert (rule.looks, rule.baseline) == ((4, 5, 7, 9, 12), "sampler=random")
    assert [len(each.challengers) for each in rule.comparisons] == [2, 2]
    for each in rule.comparisons:
        assert [row.replace("islands", "random") for row in each.challengers] == list(each.baselines)


@pytest.mark.parametrize(
    ("more", "looks", "pays_again"),
    [
        (["seed=range(24)"], (6, 8, 10, 12, 15, 19, 24), False),
        (["sampler=random,islands,iterative"], (6, 8, 10, 12), False),
        (["problem=knapsack,cap_set"], (6, 8, 10, 12), True),
        (["budget.calls=8"], (6, 8, 10, 12), True),
    ],
)
def test_a_rule_grows_on_the_level_that_it_kept_back(tmp_path, more, looks, pays_again):
    def launch(*overrides):
        settings = [*SERVED, *STUDY, "sampler=random,islands", "budget.calls=4", "sweep_name=s"]
        settings += [f"output_dir={tmp_path}", *overrides]
        return plan_launch(expand([*{it.split("=")[0]: it for it in settings}.values()], multirun=True))

    folder = SweepFolder(first := launch())
    folder.release()
    before, after = first.manifest.stopping_rule, launch(*more).manifest.stopping_rule

    assert launch().manifest.stopping_rule == before != after
    assert after.looks == looks
    assert (after.levels[:4] != before.levels) == pays_again
    assert sum(after.levels) + after.level_left + pays_again * sum(before.levels) == pytest.approx(0.05)

    manifest = read_manifest(folder.path)
    write_manifest(folder.path, replace(manifest, stopping_rule=replace(before, levels=(), level_left=0)))
    assert launch().manifest.stopping_rule.looks == before.looks
    with pytest.raises(BenchError, match=r"spends the whole 5%.*another sweep_name"):
        launch(*more)


def test_a_budget_grows_for_the_whole_study_and_not_for_one_run(tmp_path):
    settings = [*SERVED, *STUDY, "sampler=random,islands", "budget.tokens=1000", f"output_dir={tmp_path}"]
    folder = SweepFolder(plan_launch(expand(settings, multirun=True)))
    folder.release()
    (run := folder.path / "knapsack-random-seed0").mkdir(exist_ok=True)

    plan = plan_resume(folder.path, ["budget.tokens=2000"])

    assert {spec.config.budget.tokens for spec in plan.runs} == {2000}
    assert plan.manifest.stopping_rule.by_recheck
    with pytest.raises(BenchError, match="Set it for the whole"):
        plan_resume(run, ["budget.tokens=2000"])


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["sampler=random,islands", "seed=range(4)"], "at least 5 seeds"),
        (["sampler=random", "seed=range(8)"], "nothing to compare knapsack-random with"),
        (["sampler=iterative,islands", "seed=range(8)"], "`study.baseline`: no run has sampler=random"),
        (["sampler=random,islands", "seed=range(8)", "budget.calls=4,8"], "needs one budget"),
    ],
)
def test_a_study_that_could_not_be_judged_is_refused_at_launch(capsys, overrides, message):
    assert main(["run", "-m", *SERVED, "study.stop_early=true", *overrides, "--dry-run"]) == 2
    assert message in capsys.readouterr().err
