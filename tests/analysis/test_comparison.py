from dataclasses import replace

import numpy as np
import pytest

from autoresearch_bench.core.errors import BenchError
from autoresearch_bench.store.discovery import Loaded, load_runs
from autoresearch_bench.store.journal.ledger import Step
from autoresearch_bench.store.manifest import Manifest, PlannedRun, write_manifest
from tests.support.comparisons import compare
from tests.support.foreign_results import store_foreign
from tests.support.stored_runs import store_run

HASHES = {"prompt": "p", "initial_program": "i", "evaluator": "e", "sampler": "random"}
LOW, HIGH = [1, 2, 3, 4, 5, 6], [11, 12, 13, 14, 15, 16]


@pytest.fixture
def sweep(tmp_path):
    return tmp_path / "sweep"


@pytest.fixture
def report(tmp_path):
    return lambda **options: compare(load_runs([tmp_path], lambda _: True), **options).document


def store_seeds(sweep, bests, **options):
    for seed, best in enumerate(bests):
        store_run(sweep, [best], seed=seed, **options)


def groups(document, position=0, section="problems"):
    return {group["label"]: group for group in document[section][position]["groups"]}


def verdicts(document, position=0, section="problems"):
    found = groups(document, position, section)
    return {(label, v["baseline"]): v["verdict"] for label, group in found.items() for v in group["versus"]}


def reasons(document):
    return [run["reason"] for run in document["set_aside"]]


def test_a_groups_figures(sweep, report):
    for seed, scores in enumerate([[2, None], [1, 3], [10, 4]]):
        store_run(sweep, scores, seed=seed, initial_score=1.0, tokens=50, usd=0.25)
    group = groups(report())["random"]
    expected = {"seeds": 3, "mean": 5, "median": 3, "best": 10, "gain": 4, "valid_rate": 5 / 6}
    expected |= {"calls": 2, "tokens": 100, "usd": 0.5}
    assert {key: group[key] for key in expected} == pytest.approx(expected)
    assert group["outcomes"] == {"scored": 5, "invalid": 1}
    assert group["curves"]["calls"] == {
        "spend": [0, 1, 2],
        "median": [1, 2, 3],
        "low": [1, 1, 2],
        "high": [1, 10, 10],
    }


def test_verdicts_in_words(sweep, report):
    store_seeds(sweep, HIGH)
    store_seeds(sweep, LOW, sampler="weak")
    store_seeds(sweep, [x + 10 for x in HIGH], sampler="strong")
    store_seeds(sweep, [x + 0.5 for x in HIGH], sampler="same")
    document = report()
    assert verdicts(document) == {
        ("weak", "random"): "worse",
        ("strong", "random"): "better",
        ("same", "random"): "not distinguishable",
    }
    # Six seeds spend 52% of the level. Three verdicts and three pairs of rivals weigh as much as four.
    assert groups(document)["strong"]["versus"][0]["p_adjusted"] == pytest.approx(4 * 2 / 924 / 0.52)
    assert groups(document)["same"]["versus"][0]["seeds_needed"] is None


def test_more_comparisons_need_more_seeds(sweep, report):
    store_seeds(sweep, LOW[:5])
    store_seeds(sweep, HIGH[:5], sampler="a")
    store_seeds(sweep, HIGH[:1], sampler="hopeless")
    assert verdicts(report()) == {("a", "random"): "better", ("hopeless", "random"): "not distinguishable"}
    for sampler in "bc":
        store_seeds(sweep, HIGH[:5], sampler=sampler)
    [versus] = groups(report())["a"]["versus"]
    assert (versus["verdict"], versus["seeds_needed"]) == ("not distinguishable", 6)


def test_two_samplers_fed_from_one_distribution_have_no_winner(sweep):
    [template] = load_runs([store_run(sweep, [1])], lambda _: None).runs
    rng = np.random.default_rng(0)

    def declares_a_winner():
        runs = [
            replace(template, sampler_type=sampler, seed=seed, steps=[Step(0, "scored", score)])
            for sampler in ("random", "other")
            for seed, score in enumerate(rng.lognormal(size=6).round())
        ]
        return set(verdicts(compare(Loaded(runs)).document).values()) != {"not distinguishable"}

    assert np.mean([declares_a_winner() for _ in range(200)]) <= 0.05


def test_one_sampler_name_with_two_settings_is_not_pooled(sweep, report):
    store_seeds(sweep, LOW, sampler="iterative", settings={"sampler": {"samples_per_step": 1}})
    store_seeds(sweep, HIGH, sampler="iterative", settings={"sampler": {"samples_per_step": 5}})
    assert verdicts(report(baseline="sampler.samples_per_step=1")) == {
        ("iterative samples_per_step=5", "iterative samples_per_step=1"): "better"
    }


def test_a_minimised_and_a_maximised_problem_are_both_reported_as_improving(sweep, report):
    for sign, problem in ((1, "up"), (-1, "down")):
        options = {"problem": problem, "maximize": sign > 0}
        store_seeds(sweep, [sign * x for x in LOW], **options)
        store_seeds(sweep, [sign * x for x in HIGH], sampler="search", **options)
    document = report()
    for position, section in ((0, "problems"), (1, "problems"), (0, "across_problems")):
        assert verdicts(document, position, section) == {("search", "random"): "better"}
    down, up = (groups(document, position)["search"] for position in (0, 1))
    assert down["gain"] == up["gain"] == pytest.approx(13.5)
    assert (down["best"], down["median_interval"], down["curves"]["calls"]["low"]) == (
        -16,
        [-16, -11],
        [0, -15],
    )
    assert groups(document, 0, "across_problems")["search"]["iqm"] == pytest.approx(13.5 / 16)


@pytest.mark.parametrize("kind", ["prompt", "sampler", "initial_program"])
def test_other_hashes_are_other_groups(sweep, report, kind):
    store_run(sweep, [1], header={"hashes": HASHES})
    store_run(sweep, [2], seed=1, header={"hashes": {**HASHES, kind: "x"}})
    assert [group["seeds"] for group in groups(report()).values()] == [1, 1]
    assert groups(report())[f"random hash.{kind}=x"]["mean"] == 2


def test_a_strategy_keeps_its_name_on_problems_with_other_hashes(sweep, report):
    for problem in "ab":
        hashes = dict.fromkeys(("prompt", "initial_program", "evaluator", "spec", "future"), problem)
        store_run(sweep, [1], problem=problem, header={"hashes": hashes})
    assert list(groups(report(), 0, "across_problems")) == ["random"]


def test_a_run_stored_before_a_setting_existed_joins_its_group(sweep):
    store_seeds(sweep, [1, 2])
    loaded = load_runs([sweep], lambda _: None)
    del loaded.runs[0].config["model"]["context"]
    assert groups(compare(loaded).document)["random"]["seeds"] == 2


def test_other_parameters_and_evaluators_are_other_problems(sweep, report):
    store_run(sweep, [1], header={"parameters": {"n": 6}})
    store_run(sweep, [2], header={"parameters": {"n": 7}})
    store_run(sweep, [3], header={"parameters": {"n": 7}, "hashes": {**HASHES, "evaluator": "f"}})
    store_foreign(sweep, [4])
    titles = [problem["title"] for problem in report()["problems"]]
    assert titles == ["toy", "toy n=6", "toy n=7 (evaluator e)", "toy n=7 (evaluator f)"]
    assert [p["title"] for p in report(where="problem.parameters.n=6")["problems"]] == ["toy"]


def test_the_same_replies_under_two_evaluators_are_evidence_once(sweep, report):
    for evaluator in "ef":
        header = {"hashes": {**HASHES, "evaluator": evaluator}}
        store_seeds(sweep, LOW[:3], header=header)
        store_seeds(sweep, HIGH[:3], sampler="search", header=header)
    assert report()["across_problems"] == []


def test_settings_that_alter_no_result_do_not_split_a_group(sweep, report):
    store_run(sweep, [1])
    elsewhere = {"model": {"base_url": "http://other/v1", "max_concurrency": 2}, "output_dir": "x"}
    store_run(sweep, [2, 9], seed=1, settings={**elsewhere, "evaluation": {"rechecks": 0}})
    assert [run["score"] for run in groups(report())["random"]["runs"]] == [1, 2]


def test_a_relaunched_seed_counts_once_from_its_newest_usable_launch(tmp_path, report):
    store_run(tmp_path / "first", [9], started_at=1.0)
    store_run(tmp_path / "second", [2], started_at=2.0)
    store_run(tmp_path / "third", [7], started_at=3.0, status="failed")
    assert [run["score"] for run in groups(report())["random"]["runs"]] == [2]
    assert reasons(report()) == ["failed", "relaunched"]
    assert list(verdicts(report(baseline="sweep=first"))) == [("random sweep=second", "random sweep=first")]


def test_runs_are_cut_at_the_most_common_budget_and_short_ones_are_listed(sweep, report):
    for seed, scores in enumerate([[1, 2], [1, 3], [1, 4, 100], [50]]):
        store_run(sweep, scores, seed=seed)
    document = report()
    assert document["problems"][0]["at"] == {"calls": 2}
    assert [run["score"] for run in groups(document)["random"]["runs"]] == [2, 3, 4]
    assert groups(document)["random"]["winner"]["code"] == "def solve():\n    return 4\n"
    assert reasons(document) == ["short"]
    assert groups(report(at={"calls": 1}))["random"]["seeds"] == 4


@pytest.mark.parametrize(
    ("at", "cheap", "dear"), [("tokens=450", 4, 1), ("tokens=600", 6, 2), ("usd=0.6", 6, 2)]
)
def test_the_trial_that_crosses_the_budget_does_not_count(sweep, report, at, cheap, dear):
    store_run(sweep, LOW, tokens=100, usd=0.1)
    store_run(sweep, LOW, tokens=300, usd=0.3, sampler="dear")
    assert [group["best"] for group in groups(report(at=at)).values()] == [cheap, dear]


def test_a_token_budget_is_a_default_too(sweep, report):
    store_run(sweep, LOW, tokens=100, settings={"budget": {"calls": None, "tokens": 250}}, ended_by="tokens")
    assert report()["problems"][0]["at"] == {"tokens": 250}
    assert groups(report())["random"]["tokens"] == 200


def test_unknown_spend_is_not_free(sweep, report):
    store_foreign(sweep, [2, 3], flat=True)
    assert groups(report())["random"]["tokens"] is None
    assert reasons(report(at="tokens=10")) == reasons(report(at="usd=1")) == ["unmetered"]


def test_recheck_scores(sweep, report):
    store_run(sweep, [1, 9], seed=0, recheck=[2, 2, 9])
    store_run(sweep, [1, 5], seed=1, recheck=[5])
    store_run(sweep, [1, 7], seed=2, recheck=[None])
    store_run(sweep, [1, 8], seed=3)
    assert [run["repeated"] for run in groups(report())["random"]["runs"]] == [False, True, False, None]
    document = report(score="recheck")
    assert [run["score"] for run in groups(document)["random"]["runs"]] == [2, 5, None]
    assert reasons(document) == ["no recheck"]


def test_a_recheck_of_a_later_winner_is_not_used(sweep, report):
    store_run(sweep, [1, 9], recheck=[3])
    store_run(sweep, [9, 1], recheck=[3], seed=1)
    assert [run["recheck"] for run in groups(report(at="calls=1"))["random"]["runs"]] == [None, 3]
    assert reasons(report(at="calls=1", score="recheck")) == ["no recheck"] * 2


def test_runs_without_a_score_rank_last(sweep, report):
    store_seeds(sweep, [-5] * 8, initial_score=None)
    store_seeds(sweep, [None] * 7 + [100], sampler="gambler", initial_score=None)
    gambler = groups(report())["gambler"]
    assert (gambler["unscored"], gambler["mean"], gambler["median"]) == (7, 100, None)
    assert gambler["versus"][0]["verdict"] == "worse"


def test_the_baseline_is_the_counterpart_in_every_other_setting(sweep, report):
    for sampler in ("random", "search"):
        for mode in ("edit", "full_rewrite"):
            store_run(sweep, [1], sampler=sampler, settings={"mode": mode})
    assert list(verdicts(report())) == [
        ("search mode=edit", "random mode=edit"),
        ("search mode=full_rewrite", "random mode=full_rewrite"),
    ]
    assert list(verdicts(report(baseline="mode=Full-Rewrite"))) == [
        ("random mode=edit", "random mode=full_rewrite"),
        ("search mode=edit", "search mode=full_rewrite"),
    ]


def test_a_baseline_that_differs_in_more_says_so(sweep, report):
    store_run(sweep, [1])
    store_run(sweep, [1], sampler="search", settings={"mode": "edit"})
    assert groups(report())["search mode=edit"]["versus"][0]["also_differs"] == ["mode"]


def test_models_meet_only_when_the_baseline_names_one(sweep, report):
    store_seeds(sweep, LOW, model="small", header={"swept": {"model": "preset"}})
    store_seeds(sweep, HIGH, model="large")
    assert [problem["model"] for problem in report()["problems"]] == ["large", "small"]
    for baseline in ("model=small", "model.name=small", "model=preset"):
        assert verdicts(report(baseline=baseline)) == {("random model=large", "random model=small"): "better"}


def test_prompts_compare(sweep, report):
    store_seeds(sweep, LOW)
    other = {"settings": {"prompt": {"system": "terse"}}, "header": {"hashes": {**HASHES, "prompt": "q"}}}
    store_seeds(sweep, HIGH, **other)
    document = report(baseline={"prompt.system": None})
    assert verdicts(document) == {("random prompt.system=terse", "random"): "better"}
    assert groups(document)["random prompt.system=terse"]["versus"][0]["also_differs"] == []


@pytest.mark.parametrize(
    ("where", "count"),
    [
        ("seed=1", 2),
        ("seed=0,2", 4),
        (["seed=0", "seed=1", "model.temperature=0.20"], 2),
        ({"seed": range(2)}, 4),
    ],
)
def test_where(sweep, report, where, count):
    store_seeds(sweep, LOW[:3])
    store_seeds(sweep, LOW[:3], settings={"model": {"temperature": 0.2}})
    assert report(where=where)["runs_compared"] == count


def test_independent_samples_that_match_a_search(sweep, report):
    store_run(sweep, [None, 3], initial_score=1.0)
    store_run(sweep, [2, 4], initial_score=1.0, seed=1)
    store_run(sweep, [0, 3.5], initial_score=1.0, sampler="search")
    found = groups(report())
    assert [point["score"] for point in found["random"]["expected_best"]] == pytest.approx([2.5, 20 / 6])
    assert found["search"]["matching_samples"] == {"of": "random", "samples": 3, "drawn": 4}


def test_what_is_absent_is_shown(sweep, report):
    for problem in "abc":
        store_run(sweep, [1], problem=problem, header={"cautions": [f"{problem} is noisy"]})
        store_run(sweep, [2], problem=problem, sampler="x", status="failed" if problem == "c" else "finished")
        store_run(
            sweep, [2], problem=problem, sampler="y", status="interrupted" if problem != "a" else "finished"
        )
    store_run(sweep, [3], problem="a", sampler="z")
    store_run(sweep, [3], problem="b", sampler="z")
    write_manifest(sweep, Manifest("sweep", "id", 0.0, [PlannedRun("later", {"seed": 5}, {})]))
    document = report()
    assert reasons(document) == ["failed", "interrupted", "interrupted", "not started"]
    assert [problem["missing"] for problem in document["problems"]] == [[], ["y"], ["x", "y", "z"]]
    assert document["problems"][0]["cautions"] == ["a is noisy"]
    [standing] = document["across_problems"]
    assert (standing["problems"], standing["problems_left_out"]) == (["a", "b"], ["c"])
    assert standing["groups_left_out"] == ["y"]


def test_a_winners_ancestry(sweep, report):
    store_run(sweep, [2, None, 5, 1], chained=True)
    ancestry = groups(report())["random"]["winner"]["ancestry"]
    assert [(link["step"], link["score"]) for link in ancestry] == [(-1, 0), (0, 2), (1, None), (2, 5)]
    assert ancestry[-1]["change"].endswith("-    return None\n+    return 5")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"at": "200"}, "KEY=VALUE"),
        ({"at": "token=5"}, "Did you mean `tokens`"),
        ({"at": "calls=0"}, "greater than or equal to 1"),
        ({"at": "usd=nan"}, "finite"),
        ({"at": "tokens=1,000"}, "ambiguous"),
        ({"at": ["calls=1", "calls=2"]}, "twice"),
        ({"baseline": "randon"}, "Did you mean `random`"),
        ({"where": "smapler=random"}, "Did you mean `sampler`"),
        ({"where": ["seed=0", "sampler=other"]}, "no run has all of"),
        ({"score": "rechecked"}, "Did you mean `recheck`"),
    ],
)
def test_mistakes_are_named(sweep, report, options, message):
    store_run(sweep, [1])
    store_run(sweep, [1], sampler="other", seed=1)
    with pytest.raises(BenchError, match=message):
        report(**options)


def test_a_release_that_changed_the_metering_is_named_and_makes_no_new_row(sweep, tmp_path):
    store_run(sweep, LOW, seed=0, revisions={"metering": 1})
    store_run(sweep, LOW, seed=1, revisions={"metering": 2})
    store_run(sweep, HIGH, sampler="iterative", revisions={"metering": 2})

    comparison = compare(load_runs([tmp_path], lambda _: True))

    assert groups(comparison.document)["random"]["seeds"] == 2
    assert "random: its runs come from releases that differ in metering." in str(comparison)
    assert "iterative also differs from random in revision.metering." in str(comparison)


def test_cpu_time_cuts_a_run_just_before_the_trial_that_crosses_it(sweep, report):
    store_run(sweep, [1, 1, 2, 3], cpu_s=2)
    store_run(sweep, [1, 2, 3, 4], sampler="iterative")

    at_five = report(at="cpu_s=5")

    assert [groups(at_five)["random"][key] for key in ("best", "evaluations", "cpu_s")] == [2, 3, 4]
    assert reasons(at_five) == ["unmetered"]
