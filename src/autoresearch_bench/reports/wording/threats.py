"""States what qualifies a table's verdicts: threats, exploratory choices, and what was unequal on merit."""

from collections.abc import Iterator, Sequence

from autoresearch_bench.analysis.compare import AnyTable, Qualified, Report, Row, Threat
from autoresearch_bench.analysis.threats import without_folders
from autoresearch_bench.core import counted, grouped, percent
from autoresearch_bench.store import EARLY_ENDS

NAMES_LISTED = 4
NOTABLE_CUT_SHARE = 0.05
"""Of a row's replies. Below it, only the table counts those that were cut off."""

_CHOICES = {"budget": "budget", "score": "score", "seeds": "choice of seeds", "test": "significance test"}
_UNITS = {"tokens": "tokens", "usd": "dollars"}
_ENDS = {
    **EARLY_ENDS,
    "sampler": "had nothing more to ask",
    "sampler_error": "raised an exception",
    "idle": "stopped calling the model",
}


def listed(names: Sequence[str], word: str = "and") -> str:
    if len(names) > NAMES_LISTED + 1:
        names = [*names[:NAMES_LISTED], f"{len(names) - NAMES_LISTED} others"]
    return f"{', '.join(names[:-1])} {word} {names[-1]}" if len(names) > 1 else names[0]


def times(ratio: float) -> str:
    return f"{ratio:,.0f}" if round(ratio, 1) >= 10 else f"{ratio:#.2g}"


def tags(qualified: Qualified) -> list[str]:
    """Names the threats in a word each, to stand right beside a verdict."""
    kinds = [f"accepted {threat.kind}" if threat.accepted else threat.kind for threat in qualified.threats]
    return [*dict.fromkeys(kinds), *(["exploratory"] if qualified.exploratory else [])]


def verdict_text(row: Row) -> str:
    """States a row's verdicts with what qualifies them, for a chart. Empty if it has none."""
    if not row.versus:
        return "baseline" if row.is_baseline else ""
    texts = []
    for versus in row.versus:
        against = f" against {versus.baseline}" if len(row.versus) > 1 else ""
        qualifiers = f" ({', '.join(tags(versus))})" if tags(versus) else ""
        texts.append(f"{versus.verdict}{against}{qualifiers}")
    return "; ".join(texts)


def qualifications(table: AnyTable) -> Iterator[str]:
    """Yields a line for each threat to the table's verdicts and leads, and one if they are exploratory."""
    pairs = _pairs(table)
    found = [(threat, name) for name, qualified in pairs.items() for threat in qualified.threats]
    for threat, alike in grouped(found, lambda each: each[0]).items():
        names = [name for _, name in alike]
        yield _threat_text(threat, "every comparison" if 1 < len(names) == len(pairs) else listed(names))
    if chosen := sorted({choice for each in pairs.values() for choice in each.chosen_afterwards}):
        departures = listed([_CHOICES[choice] for choice in chosen])
        yield (
            f"Exploratory: this departs from the sweep's plan or the defaults in its {departures}, so the "
            "error rate is not guaranteed. Confirm it in a new sweep."
        )


def qualifications_to_share(table: AnyTable) -> Iterator[str]:
    """Yields the same lines for a file that others read, with each sweep's name in place of its path."""
    return map(without_folders, qualifications(table))


def threats_in_brief(table: AnyTable) -> str:
    """Names the kinds of threat to the table's verdicts, in one line. Empty if there are none."""
    pairs = _pairs(table).values()
    threats = [threat for qualified in pairs for threat in qualified.threats]
    by_state = grouped(threats, lambda threat: "Accepted" if threat.accepted else "Verdict withheld")
    parts = [
        f"{state}: {', '.join(dict.fromkeys(t.kind for t in alike))}." for state, alike in by_state.items()
    ]
    return " ".join([*parts, *(["Exploratory."] if any(each.exploratory for each in pairs) else [])])


def merit_sentences(table: AnyTable) -> Iterator[str]:
    """States what was unequal and is part of a strategy's merit, so that it withholds nothing."""
    if early := [f"{row.finished_early} of {row.label}" for row in table.ranked if row.finished_early]:
        causes = sorted({_ENDS.get(end, end) for row in table.rows for end in row.early_ends})
        yield f"Some runs finished with budget left: {listed(early)} ({listed(causes, 'or')})."
    if any((row.cut_off_rate or 0) >= NOTABLE_CUT_SHARE for row in table.rows):
        shares = [f"{percent(row.cut_off_rate)} for {row.label}" for row in table.ranked if row.cut_off_rate]
        yield f"Replies were cut off at the token limit: {listed(shares)}."
    spends = [spend for qualified in _pairs(table).values() for spend in qualified.unequal_spend]
    for each in spends[:NAMES_LISTED]:
        unit, outcome = _UNITS[each.unit], f"{each.leader} leads" if each.leader else "neither leads"
        yield (
            f"At equal calls, {each.costlier} used {times(each.ratio)} times the {unit} of {each.cheaper}; "
            f"at equal {unit}, {outcome}."
        )
    if (more := len(spends) - NAMES_LISTED) > 0:
        yield f"The spend is as unequal in {counted(more, 'other comparison')}."


def accepted_text(report: Report) -> str:
    return f"Accepted with --accept: {', '.join(report.accepted)}." if report.accepted else ""


def _threat_text(threat: Threat, pairs: str) -> str:
    if threat.accepted:
        return f"Accepted {threat.accepted} ({threat.kind}), for {pairs}: {threat.detail}."
    return f"Withheld ({threat.kind}), for {pairs}: {threat.detail}. {threat.remedy}"


def _pairs(table: AnyTable) -> dict[str, Qualified]:
    """Returns each pair of rows that has a verdict or a lead, once, by its name."""
    pairs: dict[tuple[str, str], Qualified] = {
        (row.label, versus.baseline): versus for row in table.ranked for versus in row.versus
    }
    leader = table.answer.leader
    pairs |= {(leader, lead.over): lead for lead in table.answer.leads if (lead.over, leader) not in pairs}
    return {f"{label} against {other}": qualified for (label, other), qualified in pairs.items()}
