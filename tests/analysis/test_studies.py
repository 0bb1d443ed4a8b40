"""Reports under a stopping rule, on stored runs."""

import shutil
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import special

from autoresearch_bench import compare_runs
from autoresearch_bench.analysis.study.interim import studies_in
from autoresearch_bench.core.hashing import digest
from autoresearch_bench.stats import sequential
from autoresearch_bench.stats.significance import shift_interval
from autoresearch_bench.store.discovery import load_runs
from autoresearch_bench.store.journal.journal import Journal
from autoresearch_bench.store.manifest import Manifest, PlannedRun, read_manifest, write_manifest
from autoresearch_bench.store.stopping_rule import PlannedComparison, StoppingRule
from autoresearch_bench.sweep.execute.waves import Waves
from tests.support.stored_runs import store_run

LOOKS = (5, 10, 15, 20)
FAILED = "failed"
BASE = [3, 8, 1, 6, 5, 0, 9, 2, 7, 4, 3.5, 8.5, 1.5, 6.5, 5.5, 0.5, 9.5, 2.5, 7.5, 4.5]


def ahead(lead, seeds):
    return [score + lead for score in BASE[:seeds]]


def store_study(folder, problems=("toy",), recheck=None, kept=None, **scores):
    """Each strategy's scores, for as many of its 20 seeds as began."""
    places = [[problem] for problem in problems] + [problems] * (len(problems) > 1)
    comparisons = tuple(
        PlannedComparison(*(tuple(f"{problem}-{side}" for problem in place) for side in (name, "random")))
        for place in places
        for name in scores.keys() - {"random"}
    )
    # As release 0.2.0 stored them: O'Brien and Fleming's bounds, with nothing kept back.
    efficacy = tuple(bound / len(comparisons) for bound in (5e-5, 0.0042, 0.0194, 0.043))
    futility = sequential.futility_bounds(LOOKS, efficacy[-1])
    rule = StoppingRule(
        "sampler=random", tuple(range(20)), LOOKS, efficacy, futility, comparisons, **kept or {}
    )
    for row in rule.rows:
        problem, sampler = row.split("-")
        for seed, score in enumerate(scores[sampler]):
            store_run(
                folder,
                [None, None if score == FAILED else score],
                sampler=sampler,
                seed=seed,
                problem=problem,
                initial_score=-100.0,
                recheck=recheck and [recheck(score)],
                status=FAILED if score == FAILED else "finished",
                settings={"study": {"stop_early": True}},
                header={"name": f"{row}-seed{seed}"},
            )
    runs = [PlannedRun(f"{row}-seed{seed}", {"seed": seed}, {}) for row in rule.rows for seed in rule.seeds]
    write_manifest(folder, Manifest(folder.name, digest(folder.name), 0, runs, stopping_rule=rule))


def versus(report, label, table="problems"):
    return next(group for group in report.document[table][0]["groups"] if group["label"] == label)["versus"][
        0
    ]


def text(report):
    return " ".join(str(report).split())


def due(folder, row):
    [study] = studies_in(load_runs([folder], lambda _: True)).values()
    return sum(study.is_due(f"{row}-seed{seed}", seed) for seed in range(20))


@pytest.fixture(scope="module")
def decided(tmp_path_factory):
    folder = tmp_path_factory.mktemp("decided")
    store_study(folder, recheck=float, random=BASE[:10], mine=ahead(20, 10))
    return folder


def test_the_bounds_are_lan_and_demetss():
    """Their published bounds for five equal looks, under the spending function of Pocock's kind."""
    spent = 0.05 * np.log1p((np.e - 1) * np.arange(6) / 5)
    z = -special.ndtri(np.array(sequential.efficacy_bounds((1, 2, 3, 4, 5), np.diff(spent))) / 2)

    assert z == pytest.approx([2.44, 2.43, 2.41, 2.40, 2.39], abs=6e-3)


def test_a_decided_study_says_what_its_rule_allows(decided):
    report = compare_runs(decided, baseline="random", at="calls=2", score="best", where="problem=toy")
    test = versus(report, "mine")

    assert (test["verdict"], test["stop"]) == ("better", {"state": "decided", "seeds": 10, "failed": 0})
    scores = [(np.array(ahead(20, 10)), np.array(BASE[:10]))]
    assert (
        test["margin_interval"] == list(shift_interval(scores, 0.0042)) != list(shift_interval(scores, 0.05))
    )
    assert report.document["set_aside"] == []
    assert "spared 20 of 40 runs. Another --at, --score, --baseline or --where voids" in text(report)
    for output in text(report), report.to_latex(), report.to_html():
        assert "overstated after an early stop" in output
        assert "decided at 10 seeds" in output
        assert "looks at 5, 10, 15, 20 seeds" in output


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"at": "calls=1"}, "another --at"),
        ({"score": "recheck"}, "another --score"),
        ({"baseline": "mine"}, "another --baseline"),
        ({"where": "seed=0,1,2,3,4"}, "--where"),
    ],
)
def test_another_flag_voids_the_guarantee(decided, options, cause):
    report = compare_runs(decided, **options)

    assert report.document["study"]["voided_by"] == [cause]
    [test] = [each for row in report.document["problems"][0]["groups"] for each in row["versus"]]
    assert (test["exploratory"], "test" in test["chosen_afterwards"]) == (True, True)
    assert report.document["set_aside"] == []
    assert all(
        "No verdict or interval here" in it for it in (text(report), report.to_latex(), report.to_csv())
    )


def test_a_rule_keeps_the_score_that_it_stopped_by(tmp_path):
    lucky = {"random": BASE[:10], "mine": ahead(20, 10), "recheck": lambda score: score % 20}
    store_study(tmp_path / "then", **lucky)
    store_study(tmp_path / "now", kept={"by_recheck": True}, **lucky)
    by_default, by_best = compare_runs(tmp_path / "then"), compare_runs(tmp_path / "then", score="best")

    assert versus(compare_runs(tmp_path / "now"), "mine")["stop"]["state"] == "hopeless"
    assert versus(by_best, "mine")["stop"] == {"state": "decided", "seeds": 10, "failed": 0}
    assert due(tmp_path / "then", "toy-mine") == 10
    assert versus(by_default, "mine")["verdict"] == "not distinguishable"
    assert by_default.document["set_aside"] == []
    assert "went by best scores, which luck raises here. `--score best` shows why" in text(by_default)


def test_more_seeds_from_another_sweep_and_a_lost_rule_void_it_too(decided, tmp_path):
    store_run(tmp_path / "more", [None, 30], sampler="mine", seed=99)
    shutil.copytree(decided, tmp_path / "copy", ignore=shutil.ignore_patterns("sweep.json"))

    assert "voided by adding runs of another sweep" in text(compare_runs(decided, tmp_path / "more"))
    assert "voided by leaving out its sweep.json" in text(compare_runs(tmp_path / "copy"))


def test_after_an_early_stop_another_sweep_draws_on_what_the_rule_kept_back(tmp_path):
    kept = {"levels": (0.01,) * 4, "level_left": 0.01, "test": "studentised"}
    store_study(tmp_path / "first", kept=kept, random=BASE[:10], mine=ahead(20, 10))
    for sampler, score in ("random", 5), ("mine", 30):
        store_run(
            tmp_path / "more", [None, score], sampler=sampler, seed=99, initial_score=-100.0, started_at=2e9
        )
    report = compare_runs(tmp_path)
    test = versus(report, "mine")

    assert report.document["study"]["voided_by"] == []
    assert (test["verdict"], test["look"], test["level"]) == ("better", 2, pytest.approx(0.01 * 0.62))


def test_a_look_that_a_fixed_design_would_pass_stays_open_and_a_part_wave_is_left_out(tmp_path):
    store_study(tmp_path, random=BASE[:7], mine=ahead(20, 9))
    report = compare_runs(tmp_path)
    test = versus(report, "mine")

    assert test["p_value"] < 0.01 < 0.05 < test["p_adjusted"]
    assert (test["verdict"], test["stop"]["state"], test["margin_interval"]) == (
        "not distinguishable",
        "open",
        None,
    )
    assert sum(run["reason"] == "unfinished wave" for run in report.document["set_aside"]) == 6
    assert "The study has not ended" in text(report)
    assert due(tmp_path, "toy-mine") == 10


def test_rivals_meet_at_the_last_wave_that_both_ran(tmp_path):
    store_study(tmp_path, random=BASE[:10], mine=ahead(20, 10), same=BASE[:5])
    report = compare_runs(tmp_path)
    leads = {lead["over"]: lead["established"] for lead in report.document["problems"][0]["answer"]["leads"]}

    # Ten wins out of ten against five would pass a fixed design's test, but five seeds are too early.
    assert leads == {"random": True, "same": False}
    assert versus(report, "same")["stop"]["state"] == "hopeless"
    assert "The two may still differ" in text(report)
    assert [due(tmp_path, f"toy-{name}") for name in ("random", "mine", "same")] == [10, 10, 5]


def test_the_comparison_across_problems_follows_the_rule(tmp_path):
    store_study(tmp_path, problems=("a", "b"), random=BASE[:10], mine=ahead(4, 10))
    report = compare_runs(tmp_path)

    assert versus(report, "mine")["stop"]["state"] == "open"
    across = versus(report, "mine", "across_problems")
    assert (across["verdict"], across["stop"]["seeds"]) == ("better", 10)


@pytest.mark.parametrize(
    ("mine", "state", "seeds_due"),
    [
        ([FAILED, *ahead(20, 9)], "decided", 10),
        # Without these two runs the lead would be perfect. They might have been its worst.
        ([FAILED, FAILED, *ahead(20, 8)], "open", 15),
        ([*ahead(20, 5), *[FAILED] * 5], "open", 10),
    ],
)
def test_a_failed_run_counts_against_the_verdict_and_only_a_failed_wave_holds_the_next(
    tmp_path, mine, state, seeds_due
):
    store_study(tmp_path, random=BASE[:10], mine=mine)

    assert versus(compare_runs(tmp_path), "mine")["stop"]["state"] == state
    assert due(tmp_path, "toy-mine") == seeds_due


class ResumedRun:
    """As much of the engine's run as the waves read."""

    def __init__(self, planned, stored, absent):
        self.spec = SimpleNamespace(name=planned.name, config=SimpleNamespace(seed=planned.config["seed"]))
        self.journal = Journal(stored.path if stored else absent)
        self.already_finished = bool(stored) and stored.status == "finished"
        self.status = None


def test_a_resume_tries_a_failed_run_first_and_goes_on_if_it_fails_again(tmp_path):
    store_study(tmp_path, random=BASE[:5], mine=[FAILED, *ahead(20, 4)])
    manifest, stored = read_manifest(tmp_path), {run.name: run for run in load_runs([tmp_path], bool).runs}
    runs = [ResumedRun(run, stored.get(run.name), tmp_path / run.name) for run in manifest.runs]
    waves = Waves(manifest.stopping_rule, runs)

    [retried] = waves.next_wave()
    assert retried.spec.name == "toy-mine-seed0"
    retried.status = FAILED
    assert sorted(run.spec.config.seed for run in waves.next_wave()) == sorted([5, 6, 7, 8, 9] * 2)
