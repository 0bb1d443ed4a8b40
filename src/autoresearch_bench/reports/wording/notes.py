"""The words and figures that the terminal, the page and the CSV share, all drawn from the document."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence

from autoresearch_bench.analysis.compare.report import Node
from autoresearch_bench.core.records import DEFAULT_MODEL
from autoresearch_bench.core.terminal import counted, percent
from autoresearch_bench.reports.wording import stopping as rule_wording
from autoresearch_bench.store.journal.records import EARLY_ENDS

Format = Callable[[float | None], str]

NOTABLE_TOKEN_RATIO = 1.25
SWEEPS_LISTED = 3
FALLS_LISTED = 3
SCORE_NAMES = {"best": "score", "recheck": "recheck score", "test": "test score"}
_RESOURCES = {
    "calls": "calls",
    "tokens": "tokens",
    "usd": "cost",
    "evaluations": "evaluations",
    "cpu_s": "CPU",
}
_SCORES_ARE = {
    "best": "each run's best",
    "recheck": "the winners' second evaluation",
    "test": "those of each run's best program on the held-out test",
}


def dollars(amount: float | None) -> str:
    if amount is None:
        return "-"
    return f"${amount:,.2f}" if amount >= 1 else f"${amount:#.3g}"


def whole(count: float | None) -> str:
    return "-" if count is None else f"{count:,.0f}"


def two_places(value: float | None) -> str:
    return "-" if value is None else f"{value:.2f}"


def spend_text(limits: Mapping[str, float]) -> str:
    return " or ".join(_amount(unit, limit) for unit, limit in limits.items())


def cost_text(spend: Mapping[str, float | None]) -> str:
    """What was paid to models, as in `10 calls, 1,200 tokens, $0.0120`."""
    units = ["calls", *(unit for unit in ("tokens", "usd") if spend[unit])]
    return ", ".join(_amount(unit, spend[unit] or 0) for unit in units)


def seconds(amount: float | None) -> str:
    if amount is None:
        return "-"
    return f"{amount:,.0f} s" if amount >= 100 else f"{amount:.3g} s"


def _amount(unit: str, amount: float) -> str:
    if unit == "cpu_s":
        return f"{seconds(amount)} of CPU"
    return dollars(amount) if unit == "usd" else counted(amount, unit[:-1])


def shows_evaluations(problem: Node) -> bool:
    """They say nothing new where each trial is one call and at most one evaluation."""
    groups = problem["groups"]
    asks_otherwise = any(
        group["framework"]
        or "answered" in group["outcomes"]
        or sum(group["outcomes"].values()) > round(group["calls"] * group["seeds"])
        for group in groups
    )
    return asks_otherwise or bool(problem["at"].keys() & {"evaluations", "cpu_s"})


def score_format(problem: Node) -> Format:
    """As many decimals as it takes to tell this problem's runs apart."""
    scores = [
        run["score"] for group in problem["groups"] for run in group["runs"] if run["score"] is not None
    ]
    size = max(map(abs, scores), default=0)
    spread = max(scores, default=0) - min(scores, default=0)
    if not 1e-4 <= size < 1e9 or spread <= size * 1e-12:
        digits = 6
        if spread:  # Four beyond those that all the scores share.
            digits = min(12, 4 + round(math.log10(size / min(spread, size))))
        return lambda score: "-" if score is None else f"{score:.{digits}g}"
    places = max(0, 2 - math.floor(math.log10(spread)))  # Three digits of the spread.

    def fixed(score: float | None) -> str:
        if score is None:
            return "-"
        return f"{score:.{places}f}" if abs(score) < 1e12 else f"{score:g}"

    return fixed


def interval_text(interval: Sequence[float] | None, show: Format = two_places) -> str:
    return f"[{show(interval[0])}, {show(interval[1])}]" if interval else ""


def signed(amount: float | None, show: Format) -> str:
    return f"+{show(amount)}" if amount and amount > 0 else show(amount)


def error_text(error: Node, group: Node) -> str:
    # Without answered questions, or a framework would seem to fail half as often as it does.
    share = error["count"] / sum(count for kind, count in group["outcomes"].items() if kind != "answered")
    cause = ": ".join(filter(None, [error["outcome"].replace("_", " "), error["message"]]))
    return f"{counted(error['count'], 'trial')} ({percent(share)}), {cause}"


def sweeps_text(document: Node) -> str:
    """The newest sweeps, each with its date and commit."""
    texts = []
    for sweep in document["sweeps"][-SWEEPS_LISTED:]:
        commits = ", ".join(re.sub(r"^(\w{10})\w+", r"\1", commit) for commit in sweep["git_commits"])
        commit = f"commit {commits}" if commits else "no commit recorded"
        texts.append(f"Sweep {sweep['name']}, {sweep['started_at'][:10]}, {commit}")
    if (more := len(document["sweeps"]) - SWEEPS_LISTED) > 0:
        texts.append(f"and {counted(more, 'earlier sweep')}")
    return " · ".join(texts)


def match_text(group: Node) -> str:
    if not (match := group["matching_samples"]):
        return "-"
    return whole(match["samples"]) if match["samples"] else f">{match['drawn']:,}"


def verdict_detail(versus: Node, section: Node) -> str:
    several = sum(group["is_baseline"] for group in section["groups"]) > 1
    details = [f"against {versus['baseline']}"] if several else []
    if versus["stop"]:
        details.append(rule_wording.stop_text(versus["stop"]))
    if versus["seeds_needed"]:
        details.append(f"too few seeds: {versus['seeds_needed']} each could tell")
    return ", ".join([*details, *caveats(versus)])


def caveats(versus: Node) -> Iterator[str]:
    """What was unequal between a row and its baseline, though their budgets were equal."""
    for unit, ratio in versus["unequal_resources"].items():
        times = f"{ratio:,.0f}" if round(ratio, 1) >= 10 else f"{ratio:#.2g}"
        yield f"{times}x the {_RESOURCES[unit]}"
    if count := versus["finished_early"]:
        yield f"{count} finished early"
    if count := versus["from_checkpoint"]:
        yield f"{count} from a checkpoint"
    if count := versus["baseline_finished_early"]:
        yield f"{count} of the baseline's runs finished early"
    if count := versus["baseline_from_checkpoint"]:
        yield f"{count} of the baseline's runs from a checkpoint"
    if versus["starved"]:
        yield "in doubt: the machine was starved"


def problem_facts(problem: Node) -> list[str]:
    show = score_format(problem)
    initial, reference = problem["initial_score"], problem["reference"]
    facts = [
        problem["model"],
        f"at {spend_text(problem['at'])}",
        problem["score"] == "test" and "on the held-out test",
        "higher is better" if problem["maximize"] else "lower is better",
        "the initial program has no score" if initial is None else f"initial program {show(initial)}",
        reference is not None and f"reference {reference:.10g}",
    ]
    return [fact for fact in facts if fact]


def expected_best_text(group: Node, show: Format) -> str:
    return ", ".join(f"k={point['k']:,}: {show(point['score'])}" for point in group["expected_best"])


def problem_notes(problem: Node) -> Iterator[str]:
    yield from (f"Caution: {caution}" for caution in problem["cautions"])
    if problem["missing"]:
        yield f"Missing here: {'; '.join(problem['missing'])}."
    groups = {group["label"]: group for group in problem["groups"]}
    if len(groups) > 1 and not any(group["is_baseline"] for group in groups.values()):
        yield "No run of the baseline counts here, so there are no verdicts. Name one with `--baseline`."
    if starved := [f"{group['starved']} of {label}" for label, group in groups.items() if group["starved"]]:
        yield (
            f"The machine was starved, and evaluations lacked their cores: {', '.join(starved)}. "
            "Run those again on a quieter machine, or with a lower `evaluation.max_workers`."
        )
    costlier = {}
    for label, group in groups.items():
        yield from _about_spend(group, list(groups.values()))
        yield from about_refusals(label, group["outcomes"])
        yield from _about_framework(group)
        yield from _about_test(group, problem)
        if group["unscored"]:
            yield (
                f"{label}: {group['unscored']} of {counted(group['seeds'], 'run')} had no score. "
                "Such runs rank last in the median and the verdict, and the mean leaves them out."
            )
        if fell := [run for run in group["runs"] if run["repeated"] is False]:
            yield f"{label}: {counted(len(fell), 'winner')} did not repeat ({_falls(fell, problem)})."
        for versus in group["versus"]:
            yield from _confounders(label, versus)
            ours, theirs = group["tokens"], groups[versus["baseline"]]["tokens"]
            if versus["verdict"] == "better" and ours and theirs and ours / theirs >= NOTABLE_TOKEN_RATIO:
                costlier[label] = f"{label} {ours / theirs:.1f} times"
    if costlier and list(problem["at"]) == ["calls"]:
        yield (
            f"Better with more tokens than the baseline: {', '.join(costlier.values())}. "
            "`--at tokens=N` evens that out."
        )


def about_refusals(strategy: str, outcomes: Mapping[str, int]) -> Iterator[str]:
    """They use up calls, and fall unevenly on strategies whose prompts differ."""
    too_long = outcomes.get("context_overflow", 0)
    if refused := too_long + outcomes.get("refused", 0):
        share = f"{refused:,} of {counted(sum(outcomes.values()), 'trial')}"
        yield f"{strategy}: the server refused {share}{f', {too_long:,} as too long' if too_long else ''}."


def about_departures(group: Node) -> Iterator[str]:
    label, framework = group["label"], group["framework"]
    if framework and framework["departures"]:
        packages = f" ({', '.join(framework['requirements'])})" if framework["requirements"] else ""
        yield f"{label}{packages} departs from its authors' setup: {framework['departures']}."


def _about_framework(group: Node) -> Iterator[str]:
    yield from about_departures(group)
    label, framework = group["label"], group["framework"]
    if framework and framework["from_checkpoint"]:
        yield (
            f"{label}: {framework['from_checkpoint']} of {counted(group['seeds'], 'run')} went on from the "
            "framework's own checkpoint, so steps may be lost."
        )


def _about_test(group: Node, problem: Node) -> Iterator[str]:
    winners = [run for run in group["runs"] if run["best_score"] is not None]
    failed = sum(run["test_score"] is None for run in winners)
    if failed and problem["test_parameters"] is not None:
        yield f"{group['label']}: {failed} of {counted(len(winners), 'winner')} failed the held-out test."


def _about_spend(group: Node, groups: list[Node]) -> Iterator[str]:
    label, start = group["label"], group["start"]
    if list(group["spend_by_model"]) not in ([], [DEFAULT_MODEL]):
        shares = (f"{name} {cost_text(spend)}" for name, spend in group["spend_by_model"].items())
        yield f"{label}, per run by model: {'; '.join(shares)}."
    if start:
        inherited = f"inherits {cost_text(start['spend'])}" if start["spend"] else "inherits an unknown spend"
        yield f"{label} started from {start['source']}, and {inherited}, which the table leaves out."
    if not (group["is_baseline"] or group["versus"]) and any(other["is_baseline"] for other in groups):
        yield f"{label} has no verdict, since no baseline had the same `problem.start_from`."
    if early := group["finished_early"]:
        causes = [f"{n} {EARLY_ENDS[end]}" for end, n in group["early_ends"].items() if end in EARLY_ENDS]
        why = f" ({', '.join(causes)}). Each keeps its best score" if causes else ""
        yield f"{label}: {early} of {counted(group['seeds'], 'run')} finished with budget left{why}."
    if mixed := [rule for rule, numbers in group["revisions"].items() if len(numbers) > 1]:
        yield f"{label}: its runs come from releases that differ in {' and '.join(mixed)}."


def across_notes(across: Node) -> Iterator[str]:
    if across["problems_left_out"]:
        yield f"Left out, as incomplete or repeated: {'; '.join(across['problems_left_out'])}."
    if across["groups_left_out"]:
        yield f"Left out, since they lack some of these problems: {'; '.join(across['groups_left_out'])}."
    for group in across["groups"]:
        for versus in group["versus"]:
            yield from _confounders(group["label"], versus)


def method_text(document: Node) -> str:
    score = _SCORES_ARE[document["score"]]
    if len({problem["score"] for problem in document["problems"]}) > 1:
        score += f", or without a test {_SCORES_ARE['best']}"
    text = f"Scores are {score}; tokens and dollars are means per run; intervals are 95%."
    if not document["comparisons"]:
        return text
    terms = f" {rule_wording.terms_text(document)}" if rule_wording.rule_of(document) else ""
    return (
        f"{text} The lead is over the baseline, and its interval allows for the other rows. P(improve) is "
        f"the chance that a run beats one of the baseline's. {test_text(document)}{terms}"
    )


def test_text(document: Node) -> str:
    if rule_wording.rule_of(document):
        return rule_wording.test_text(document)
    return (
        f"Verdicts come from a permutation test on ranks at {document['level']:.0%}, with Holm's correction "
        f"for {counted(document['comparisons'], 'comparison')}."
    )


def _confounders(label: str, versus: Node) -> Iterator[str]:
    if versus["also_differs"]:
        yield f"{label} also differs from {versus['baseline']} in {', '.join(versus['also_differs'])}."


def _falls(runs: list[Node], problem: Node) -> str:
    """For runs whose winner scored worse on its recheck: both scores."""
    show = score_format(problem)
    falls = [
        f"seed {run['seed']}: {show(run['best_score'])}, then "
        + ("no score" if run["recheck"] is None else show(run["recheck"]))
        for run in runs[:FALLS_LISTED]
    ]
    if more := len(runs) - len(falls):
        falls.append(f"{more} more")
    return "; ".join(falls)
