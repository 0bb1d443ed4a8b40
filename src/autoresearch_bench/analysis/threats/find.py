"""Finds the threats to the verdict on two rows."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from autoresearch_bench.analysis.compare import resources
from autoresearch_bench.analysis.compare.family import Family, PairTest
from autoresearch_bench.analysis.compare.grouping import Group
from autoresearch_bench.analysis.compare.ranking import Contender
from autoresearch_bench.analysis.compare.report import Threat, ThreatKind
from autoresearch_bench.analysis.compare.selection import Selection
from autoresearch_bench.analysis.compare.truncation import TruncatedRun
from autoresearch_bench.analysis.stored_settings import stored_settings
from autoresearch_bench.analysis.threats import bounds, rules
from autoresearch_bench.analysis.threats.remedies import resume_advice
from autoresearch_bench.core import INITIAL, counted
from autoresearch_bench.store import EARLY_ENDS
from autoresearch_bench.store.migrations import asks_consent_to_share

MAX_LOST_SHARE = 1 / 5
"""Of the losing row's calls."""
MAX_STARVED_SHARE = 1 / 10
"""Of the losing row's evaluations."""
REQUIRED_GUARDS = ("files", "network")

GroupPairs = Sequence[tuple[Group, Group]]

_STATUSES = {"failed": "failed", "running": "still running", "interrupted": "interrupted"}


def find_threats(
    test: PairTest, family: Family, baseline: Selection, left_out: GroupPairs = ()
) -> list[Threat]:
    """Returns all that could explain the test's verdict other than merit.

    `left_out` has the two rows on each problem that their suite lacks because one finished no run there.
    """
    pair = test.pair
    threats = [*_doubtful_scores(test, family, left_out)]
    if pair.probability != 0.5:
        # Without a verdict too: the row that is behind may be so only for what it lost.
        winner, loser = pair if pair.probability > 0.5 else pair.reversed()
        threats += [*_lost_calls(loser, winner), *_still_starved(loser), *_swallowed_failures(winner)]
    return [*threats, *rules.unequal_rules(pair, baseline), *threats_to_scores(pair)]


def threats_to_scores(rows: Sequence[Contender]) -> list[Threat]:
    """Returns the ways in which the rows' programs could have forged a score. These need no rival."""
    return [*_unconfined(rows), *_shared_process(rows)]


def _doubtful_scores(test: PairTest, family: Family, left_out: GroupPairs) -> Iterator[Threat]:
    """Yields the causes of doubt about some runs' scores, if those scores could change the verdict."""
    groups = [*(test.look.tested or test.pair).groups, *left_out]
    rows = list(zip(*groups, strict=True))
    doubts = [kind for kind in _DOUBTS if any(bounds.is_in_doubt(g, kind) for row in rows for g in row)]
    if test.look.rule and _has_allowed_for_unfinished_runs(test):
        doubts = [kind for kind in doubts if kind != "unfinished_runs"]
    verdict_if = partial(family.verdict_if, test.pair)

    def could_change(kinds: list[ThreatKind]) -> bool:
        return bounds.possible_verdicts(groups, kinds, verdict_if) != {test.verdict}

    decisive = [kind for kind in doubts if could_change([kind])]
    if not decisive and len(doubts) > 1 and could_change(doubts):
        decisive = doubts
    for kind in decisive:
        for row in rows:
            if affected := [group for group in row if bounds.is_in_doubt(group, kind)]:
                yield _DOUBTS[kind](affected)


def _has_allowed_for_unfinished_runs(test: PairTest) -> bool:
    """A stopping rule decides and gives up whatever failed runs would score, and says while it is open."""
    stop = test.look.stop
    return test.verdict != "not distinguishable" or bool(stop and stop.state in ("open", "hopeless"))


def _unfinished(groups: Sequence[Group]) -> Threat:
    runs = [run for group in groups for run in group.unfinished]
    statuses = ", ".join(f"{n} {_STATUSES[status]}" for status, n in Counter(r.status for r in runs).items())
    detail = f"{counted(len(runs), 'run')} of {groups[0].label} did not finish ({statuses})"
    stopped = [run for run in runs if run.status != "running"]
    remedy = resume_advice(stopped) if stopped else "Let the sweep finish."
    return Threat("unfinished_runs", f"{detail}, and could have had scores that change it", remedy)


def _capped(groups: Sequence[Group]) -> Threat:
    ends = [str(run.early_end) for group in groups for run in group.runs if bounds.was_capped(run)]
    causes = " or ".join(EARLY_ENDS[end] for end in sorted(set(ends)))
    detail = f"it depends on {counted(len(ends), 'run')} of {groups[0].label} that {causes}"
    return Threat("ended_by_cap", detail, "Raise that cap, and run the framework again.")


def _rescored(groups: Sequence[Group]) -> Threat:
    label, runs = groups[0].label, [run.result for group in groups for run in group.runs]
    if unchecked := [run for run in runs if run.starved.get("other")]:
        detail = f"it depends on rechecks or tests of {label} that a busy machine starved"
        return Threat("starved", detail, resume_advice(unchecked, "On a quieter machine, run"))
    detail = f"a busy machine starved programs of {label}, and the scores that they got later can change it"
    return Threat("starved", detail, "Run the sweep again, with a lower `evaluation.max_workers`.")


_DOUBTS: dict[ThreatKind, Callable[[Sequence[Group]], Threat]] = {
    "unfinished_runs": _unfinished,
    "ended_by_cap": _capped,
    "starved": _rescored,
}


def _lost_calls(loser: Contender, winner: Contender) -> Iterator[Threat]:
    share, others = (
        resources.per_call(row.runs, lambda ledger: ledger.refused + ledger.cut_below_asked) or 0
        for row in (loser, winner)
    )
    if share <= MAX_LOST_SHARE or share < 2 * others:
        return
    causes, remedies = [], []
    if refused := sum(run.ledger.refused for run in loser.runs):
        causes.append(f"{refused:,} refused")
        remedies.append("mend what the server refused, which `show` quotes")
    if cut := sum(run.ledger.cut_below_asked for run in loser.runs):
        causes.append(f"{cut:,} cut below the limit that it asked for")
        remedies.append("raise `model.max_tokens` for every row")
    detail = f"{loser.label} lost {share:.0%} of its calls ({', '.join(causes)}), against {others:.0%}"
    yield Threat("lost_calls", detail, f"First {', and '.join(remedies)}. Then run the sweep again.")


def _still_starved(loser: Contender) -> Iterator[Threat]:
    starved = []
    for run in loser.runs:
        rescored = {each.step for each in run.result.rescores}
        starved += [run.result for trial in run.trials if trial.starved and trial.step not in rescored]
    evaluations = sum(run.ledger.spend.evaluations for run in loser.runs)
    if len(starved) > MAX_STARVED_SHARE * evaluations:
        detail = (
            f"a busy machine starved {len(starved):,} of the {evaluations:,} evaluations of {loser.label}"
        )
        yield Threat("starved", detail, resume_advice(starved, "On a quieter machine, run"))


def _swallowed_failures(winner: Contender) -> Iterator[Threat]:
    def has_raised(run: TruncatedRun) -> bool:
        return bool(run.result.raised_calls(run.best_trial)) and not run.result.raised_calls(INITIAL)

    if count := sum(map(has_raised, winner.runs)):
        detail = (
            f"in {counted(count, 'run')} of {winner.label}, the best program raised in calls that the "
            "evaluator passed over, and the initial program did not"
        )
        remedy = "Make the evaluator count a call that raises as a failure, and run the sweep again."
        yield Threat("swallowed_failures", detail, remedy)


def _unconfined(rows: Sequence[Contender]) -> Iterator[Threat]:
    """A framework counts only where it needed consent, since most need no guard on the network."""
    lacks: dict[bool, set[str]] = {}
    for run in (run.result for row in rows for run in row.runs):
        missing = _missing(run.guards)
        of_framework = _missing(run.framework.guards) if run.framework else set()
        if missing or of_framework:
            has_consent = stored_settings(run).allows_unconfined
            if missing := missing | (of_framework if has_consent else set()):
                lacks.setdefault(has_consent, set()).update(missing)
    for has_consent, guards in sorted(lacks.items()):
        detail = f"programs ran without the {' and the '.join(sorted(guards))} guard"
        remedy = "Run the sweep again on a machine that can confine them."
        yield Threat("unconfined", detail, remedy, "at launch" if has_consent else None)


def _missing(guards: Sequence[str] | None) -> set[str]:
    return set() if guards is None else set(REQUIRED_GUARDS) - set(guards)


def _shared_process(rows: Sequence[Contender]) -> Iterator[Threat]:
    shared = (run.result for row in rows for run in row.runs if run.result.isolation == "shared")
    for has_consent in sorted({asks_consent_to_share(run.package_versions) for run in shared}):
        detail = "programs could reach their own score, as they shared the evaluator's process or printed it"
        remedy = "Run the sweep again, which now keeps them apart."
        yield Threat("shared_process", detail, remedy, "at launch" if has_consent else None)
