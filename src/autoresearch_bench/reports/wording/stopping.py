"""What a report says about a study that stops early."""

from __future__ import annotations

from collections.abc import Iterator

from autoresearch_bench.analysis.compare.report import Node, ranked
from autoresearch_bench.core.terminal import counted

_OVERSTATED = "A lead is overstated after an early stop, since luck helps a comparison to stop."
_NOT_EQUAL = "Hopeless means that a verdict had become unlikely, and not that the two are equal."


def rule_of(document: Node) -> Node | None:
    """None unless the report is judged by one."""
    rule: Node | None = document["study"] and document["study"]["rule"]
    return rule


def stop_text(stop: Node) -> str:
    seeds, failed = counted(stop["seeds"], "seed"), stop["failed"]
    text = {
        "open": f"still open after {seeds}",
        "decided": f"decided at {seeds}",
        "hopeless": f"hopeless at {seeds}",
        "out of seeds": f"undecided after all {seeds}",
    }[stop["state"]]
    return f"{text}, allowing for {counted(failed, 'failed run')}" if failed else text


def cautions(table: Node, document: Node) -> Iterator[str]:
    """The sentences that must stand beside this table's answer."""
    if (rule := rule_of(document)) is None:
        if document["study"]:
            yield void_text(document["study"])
        return
    stops = [versus["stop"] for group in table["groups"] for versus in group["versus"]]
    states = {stop["state"] for stop in stops if stop["seeds"] < rule["looks"][-1]}
    if rule["open"]:
        yield "The study has not ended: resume its sweep, or let it finish."
    if "decided" in states:
        yield _OVERSTATED
    if "hopeless" in states:
        yield _NOT_EQUAL


def void_text(study: Node) -> str:
    return (
        f"No verdict or interval here has its guarantee: sweep {study['sweep']} chose its number of seeds by "
        f"a stopping rule, which is voided by {' and '.join(study['voided_by'])}. Compare that sweep's "
        "folder alone, without those flags, to judge by its rule."
    )


def test_text(document: Node) -> str:
    rule = document["study"]["rule"]
    *early, last = rule["looks"]
    return (
        f"Verdicts come from a permutation test on ranks at {document['level']:.0%}, under a stopping rule "
        f"fixed at launch: O'Brien and Fleming's bounds at {', '.join(map(str, early))} and {last} seeds, "
        f"with Bonferroni's correction for {counted(rule['comparisons'], 'comparison')}. The p-value and the "
        "lead's interval allow for the stopping, and the other intervals do not."
    )


def terms_text(document: Node) -> str:
    study = document["study"]
    return (
        f"The rule spared {study['runs_not_needed']:,} of {counted(study['rule']['runs'], 'run')}. "
        "Another --at, --score, --baseline or --where voids its guarantee."
    )


def stops_text(table: Node, document: Node) -> str:
    """A paper's table has no room for these in its cells."""
    stops = [
        f"{group['label']}: {stop_text(versus['stop'])}"
        for group in ranked(table)
        for versus in group["versus"]
        if versus["stop"]
    ]
    listed = [f"Stops: {'; '.join(stops)}."] if stops else []
    return " ".join([*listed, *cautions(table, document)])
