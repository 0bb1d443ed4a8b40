"""Each threat withholds the verdict that it could explain, and no other."""

import itertools
import shutil
from dataclasses import replace

import pytest

from autoresearch_bench import compare_runs
from autoresearch_bench.core import BenchError, Evaluation
from autoresearch_bench.store import Journal, Manifest, PlannedRun, Start, load_runs, write_manifest
from autoresearch_bench.store.journal.records import Reevaluation
from tests.support.comparisons import compare
from tests.support.stored_runs import store_run

SEEDS = range(6)
STARVED = Evaluation("timeout", error="late", starved=True)
REFUSED = Evaluation("refused", error="no")


def store_rows(folder, mine=None, random=None, seeds=SEEDS, **both):
    """`mine` beats `random` with every seed. `rest` gives a row's other trials."""
    for sampler, lead, options in ("mine", 100, mine), ("random", 0, random):
        options = {**both, **(options or {})}
        rest = options.pop("rest", [])
        for seed in seeds:
            store_run(folder, [1 + lead + seed, *rest], sampler=sampler, seed=seed, **options)
    return folder


def versus(comparison):
    [found] = [each for row in comparison.document["problems"][0]["groups"] for each in row["versus"]]
    return found


def outcome(comparison):
    found = versus(comparison)
    return found["verdict"], *(threat["kind"] for threat in found["threats"])


def altered(folder, change, **options):
    """Compares the runs after `change` has given some of each one's fields."""
    loaded = load_runs([folder], lambda _: None)
    return compare(replace(loaded, runs=[replace(run, **change(run)) for run in loaded.runs]), **options)


@pytest.mark.parametrize("status", ["failed", "interrupted"])
@pytest.mark.parametrize("sampler", ["mine", "random"])
def test_unfinished_runs_withhold_a_verdict_that_their_scores_could_change(tmp_path, status, sampler):
    store_rows(tmp_path)
    for seed in (6, 7, 8):
        store_run(tmp_path, [1], sampler=sampler, seed=seed, status=status)

    report = compare_runs(tmp_path)

    assert outcome(report) == ("withheld", "unfinished_runs")
    assert f"autoresearch-bench resume {tmp_path}" in versus(report)["threats"][0]["remedy"]
    answer = report.document["problems"][0]["answer"]
    assert (answer["is_best"], answer["leads"][0]["established"]) == (False, False)
    assert outcome(compare_runs(tmp_path, accept="unfinished_runs")) == ("better", "unfinished_runs")
    assert outcome(compare_runs(tmp_path, accept="starved")) == ("withheld", "unfinished_runs")


def test_a_failed_run_that_cannot_change_the_verdict_or_was_made_up_for_is_no_threat(tmp_path):
    store_rows(tmp_path / "first", seeds=range(10))
    for seed in (0, 1, 2, 3, 4, 10):
        store_run(tmp_path / "second", [1], sampler="mine", seed=seed, status="failed")

    assert outcome(compare_runs(tmp_path)) == ("better",)


def test_a_suite_that_lacks_the_problems_on_which_all_its_rows_failed_has_no_verdict(tmp_path):
    for problem in ("one", "two"):
        store_rows(tmp_path, problem=problem, seeds=range(4))
    store_rows(tmp_path, problem="three", seeds=range(4), mine={"status": "failed"})
    for problem in ("one", "two"):
        store_run(tmp_path, [1], problem=problem, sampler="third")

    [suite] = compare_runs(tmp_path).report.across_problems

    assert suite.problems == ["one", "two"]
    assert suite.row("mine").versus[0].verdict == "withheld"


@pytest.mark.parametrize(
    ("mine", "random", "expected"),
    [
        (0, 3, ("withheld", "lost_calls")),
        (0, 2, ("better",)),  # A fifth, and no more.
        (2, 3, ("better",)),  # Not twice the other's share.
        (5, 0, ("better",)),  # The winner's.
    ],
)
def test_refused_calls_count_against_a_verdict_only_where_the_loser_bore_them(
    tmp_path, mine, random, expected
):
    mine, random = ({"rest": [REFUSED] * count + [0] * (9 - count)} for count in (mine, random))

    assert outcome(compare_runs(store_rows(tmp_path, mine, random))) == expected


def test_replies_cut_at_a_shared_limit_are_merit_and_those_cut_below_their_own_are_not(tmp_path):
    cut = Evaluation("truncated", error="cut")
    store_rows(tmp_path, {"rest": [0, 0, cut]}, {"rest": [cut, cut, cut]})

    def asking_for_more(run):
        return {"steps": [replace(step, asked_max_tokens=8000) for step in run.steps]}

    report = compare_runs(tmp_path)
    assert outcome(report) == ("better",)
    assert "cut off at the token limit: 25% for mine and 75% for random" in " ".join(str(report).split())
    assert [row.scored_per_call for row in report.report.problems[0].ranked] == [0.75, 0.25]
    assert outcome(altered(tmp_path, asking_for_more)) == ("withheld", "lost_calls")


@pytest.mark.parametrize(
    ("row", "ended_by", "expected"),
    [
        ("random", "cpu_cap", ("withheld", "ended_by_cap")),
        ("random", "memory_cap", ("withheld", "ended_by_cap")),
        ("mine", "cpu_cap", ("better",)),
        ("random", "crashed", ("better",)),
        ("random", "sampler_error", ("better",)),
    ],
)
def test_our_caps_are_a_threat_and_a_crash_is_merit(tmp_path, row, ended_by, expected):
    early = {"ended_by": ended_by, "rest": []}
    store_rows(tmp_path, **{row: early}, rest=[0], settings={"budget": {"calls": 2}})

    assert outcome(compare_runs(tmp_path)) == expected
    assert outcome(compare_runs(tmp_path, at="calls=1")) == ("better",)


@pytest.mark.parametrize(
    ("starved", "rescore", "expected"),
    [
        (1, None, ("better",)),
        (2, None, ("withheld", "starved")),
        (2, STARVED, ("withheld", "starved")),
        (2, Evaluation("scored", 50), ("better",)),
        (1, Evaluation("scored", 500), ("withheld", "starved")),
    ],
)
def test_starvation_withholds_until_new_scores_show_that_it_changed_nothing(
    tmp_path, starved, rescore, expected
):
    store_rows(tmp_path, {"rest": [0] * 9}, {"rest": [STARVED] * starved + [0] * (9 - starved)})
    for journal in map(Journal, tmp_path.iterdir()) if rescore else ():
        for index in sorted(journal.starved):
            journal.append(Reevaluation("rescore", index, [rescore]))

    assert outcome(compare_runs(tmp_path)) == expected
    assert outcome(compare_runs(tmp_path, at="calls=1")) == ("better",)


def test_a_starved_test_of_the_losers_winners_withholds(tmp_path):
    store_rows(tmp_path, {"tests": {0: 5}}, {"tests": {0: STARVED}})

    assert outcome(compare_runs(tmp_path)) == ("withheld", "starved")


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"settings": {"evaluation": {"timeout_s": 5}}}, "evaluation.timeout_s=null"),
        ({"settings": {"evaluation": {"memory_mb": 99}}}, "evaluation.memory_mb=4096"),
        (
            {"header": {"hashes": {"prompt": "p", "initial_program": "x", "evaluator": "e"}}},
            "hash.initial_program=i",
        ),
    ],
)
def test_unequal_rules_withhold_unless_the_baseline_names_them(tmp_path, options, named):
    store_rows(tmp_path, options)

    assert outcome(compare_runs(tmp_path)) == ("withheld", "unequal_rules")
    assert outcome(compare_runs(tmp_path, baseline=named)) == ("better",)


def test_a_baseline_sweep_names_every_difference(tmp_path):
    for seed in SEEDS:
        store_run(tmp_path / "old", [seed], seed=seed)
        store_run(tmp_path / "new", [9 + seed], seed=seed, settings={"evaluation": {"timeout_s": 5}})

    assert outcome(compare_runs(tmp_path, baseline="sweep=old")) == ("better",)


def store_continued(folder, sampler, lead, source="first", origin="i", calls=10):
    for seed in SEEDS:
        start = Start(f"{source}/toy-{sampler}-seed{seed}", {"calls": calls}, origin)
        hashes = {"prompt": "p", "initial_program": f"{seed}{sampler}", "evaluator": "e", "sampler": sampler}
        store_run(
            folder, [lead + seed], sampler=sampler, seed=seed, header={"start": start, "hashes": hashes}
        )


@pytest.mark.parametrize(
    ("earlier", "expected"),
    [
        ({}, ("better",)),
        ({"source": "other"}, ("better",)),
        ({"source": "other", "calls": 100}, ("withheld", "unequal_rules")),
        ({"origin": "a better program"}, ("withheld", "unequal_rules")),
    ],
)
def test_seeds_that_go_on_from_their_own_best_form_one_row(tmp_path, earlier, expected):
    store_continued(tmp_path, "random", 1)
    store_continued(tmp_path, "mine", 100, **earlier)

    report = compare_runs(tmp_path)

    assert [row.seeds for row in report.report.problems[0].rows] == [6, 6]
    assert outcome(report) == expected


@pytest.mark.parametrize(
    ("row", "initial", "expected"),
    [("mine", 0, ("withheld", "swallowed_failures")), ("mine", 1, ("better",)), ("random", 0, ("better",))],
)
def test_a_winner_whose_failures_the_evaluator_passed_over(tmp_path, row, initial, expected):
    def raising(run):
        steps = [replace(step, raised_calls=int(run.sampler_type == row)) for step in run.steps]
        return {"steps": steps, "initial_raised_calls": initial}

    assert outcome(altered(store_rows(tmp_path), raising)) == expected


@pytest.mark.parametrize("consent", [False, True])
def test_missing_guards_withhold_without_consent_at_launch(tmp_path, consent):
    store_rows(tmp_path, settings={"evaluation": {"allow_unconfined": consent}})

    report = altered(tmp_path, lambda _: {"guards": ["network"]})

    assert outcome(report) == ("better" if consent else "withheld", "unconfined")
    assert ("Accepted at launch (unconfined)" in str(report)) == consent
    assert outcome(altered(tmp_path, lambda _: {"guards": ["files", "network"]})) == ("better",)


def test_a_shared_process_withholds_where_no_release_asked_for_consent(tmp_path):
    store_rows(tmp_path, header={"isolation": "shared"})

    assert outcome(compare_runs(tmp_path)) == ("better", "shared_process")
    assert outcome(altered(tmp_path, lambda _: {"package_versions": ["0.2.0"]})) == (
        "withheld",
        "shared_process",
    )
    one_apart = altered(tmp_path, lambda run: {"isolation": "apart"} if run.sampler_type == "random" else {})
    assert outcome(one_apart) == ("withheld", "unequal_rules", "shared_process")


def test_a_verdict_without_a_damaged_run_is_exploratory(tmp_path):
    store_rows(tmp_path)
    worst = store_run(tmp_path, [-5], sampler="mine", seed=99)
    runs = load_runs([tmp_path], bool).runs
    planned = [PlannedRun(run.name, run.config, run.hashes) for run in runs]
    write_manifest(tmp_path, Manifest(tmp_path.name, runs[0].sweep_id, 0, planned))
    assert not versus(compare_runs(tmp_path))["exploratory"]
    journal = worst / "journal.jsonl"
    journal.write_text(journal.read_text().replace('"type"', "?", 3))

    report = compare_runs(tmp_path)

    assert len(report.report.unreadable) == 1
    assert (versus(report)["verdict"], versus(report)["chosen_afterwards"]) == ("better", ["seeds"])


def test_a_budget_score_or_subset_of_seeds_that_was_chosen_afterwards_is_exploratory(tmp_path):
    store_rows(tmp_path, rest=[0], tests={0: 1})

    def chosen(**options):
        found = versus(compare_runs(tmp_path, **options))
        assert found["exploratory"] == bool(found["chosen_afterwards"])
        return found["chosen_afterwards"]

    assert chosen() == chosen(at="calls=2", score="test", where="seed=0,1,2,3,4,5") == []
    assert chosen(at="calls=1") == ["budget"]
    assert chosen(score="best") == ["score"]
    assert chosen(where="seed=0,1,2,3,4") == ["seeds"]


def test_leaving_out_a_sweeps_problems_or_strategies_is_exploratory(tmp_path):
    for problem, sampler, seed in itertools.product("ab", ("random", "mine", "other"), range(2)):
        store_run(tmp_path / "first", [seed], problem=problem, sampler=sampler, seed=seed)
    store_run(tmp_path / "second", [1], problem="c")

    def chosen(where):
        report = compare_runs(tmp_path, where=where).report
        return report.problems[0].row("mine").versus[0].chosen_afterwards

    assert chosen(None) == chosen("sweep=first") == chosen("problem=a,b") == []
    assert chosen("problem=a") == chosen("sampler=random,mine") == ["subset"]


def test_a_lone_row_whose_programs_could_reach_their_score_says_so(tmp_path):
    store_run(tmp_path, [1], header={"isolation": "shared"})
    report = compare_runs(tmp_path)

    [threat] = report.document["problems"][0]["answer"]["threats"]
    assert threat["kind"] == "shared_process"
    for output in str(report), report.to_latex(), report.to_csv():
        assert output.count("could reach their own score") == 1


def test_picking_or_deleting_folders_of_a_sweep_is_exploratory(tmp_path):
    store_rows(tmp_path)
    runs = load_runs([tmp_path], lambda _: None).runs
    planned = [PlannedRun(run.name, run.config, run.hashes) for run in runs]
    write_manifest(tmp_path, Manifest(tmp_path.name, runs[0].sweep_id, 0, planned))
    picked, dropped = sorted(tmp_path.glob("*seed[0-4]")), next(tmp_path.glob("*mine*seed5"))

    assert not versus(compare_runs(*picked, *tmp_path.glob("*seed5")))["exploratory"]
    assert versus(compare_runs(*picked))["exploratory"]
    shutil.rmtree(dropped)
    assert versus(compare_runs(tmp_path))["exploratory"]


def test_where_scores_do_not_repeat_the_luckier_row_is_judged_by_its_recheck(tmp_path):
    store_rows(tmp_path, rest=[0], recheck=[3, 4, 5])

    report = compare_runs(tmp_path)

    assert (report.document["score"], *outcome(report)) == ("recheck", "not distinguishable")
    assert not versus(report)["exploratory"]
    earlier = compare_runs(tmp_path, at="calls=1")
    assert (earlier.document["score"], versus(earlier)["chosen_afterwards"]) == ("best", ["budget", "score"])


def test_the_answer_says_who_leads_at_equal_tokens(tmp_path):
    for seed in SEEDS:
        store_run(tmp_path, [1, 1, 1, 100 + seed], sampler="mine", seed=seed, tokens=300)
        store_run(tmp_path, [1, 1, 2 + seed, 1], seed=seed, tokens=100)

    report = compare_runs(tmp_path)

    opening = " ".join(str(report).partition("\n\n")[0].split())
    assert outcome(report) == ("better",)
    assert "mine used 3.0 times the tokens of random; at equal tokens, random leads." in opening


def test_an_unknown_kind_is_refused_with_the_nearest(tmp_path):
    with pytest.raises(BenchError, match=r"not a kind of threat.*unfinished_runs"):
        compare_runs(store_rows(tmp_path, seeds=[0]), accept="starved,unfinished")
