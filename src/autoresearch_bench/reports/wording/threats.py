"""States what qualifies a table's verdicts: threats, exploratory choices, and what was unequal on merit."""

from collections.abc import Iterable, Iterator, Sequence

from autoresearch_bench.analysis.compare import AnyTable, Qualified, Report, Row, Threat
from autoresearch_bench.analysis.threats import without_folders
from autoresearch_bench.core import counted, grouped, percent
from autoresearch_bench.store import EARLY_ENDS

NAMES_LISTED = 4
NOTABLE_CUT_SHARE = 0.05
"""Of a row's replies. Below it, only the table counts those that were cut off."""

_CHOICES = {
    "budget": "budget",
    "score": "score",
    "seeds": "choice of seeds",
    "subset": "choice of problems or strategies",
    "test": "significance test",
}
_CAUSES = {
    "unfinished_runs": "some runs did not finish",
    "lost_calls": "one side lost many of its model calls",
    "ended_by_cap": "a cap on CPU time or memory ended some runs",
    "starved": "a busy machine slowed some programs",
    "unequal_rules": "the two ran under different rules",
    "swallowed_failures": "the evaluator passed over errors in the winning programs",
    "unconfined": "programs ran outside a full sandbox",
    "shared_process": "programs could have forged their scores",
}
"""Each kind of threat, for a reader who does not know its name."""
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


def causes(threats: Iterable[Threat]) -> str:
    """Says in a clause what the threats are. Empty if there are none."""
    clauses = list(dict.fromkeys(_CAUSES[threat.kind] for threat in threats))
    return listed(clauses) if clauses else ""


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
    yield from (_threat_text(threat, table.answer.leader, "Threat") for threat in table.answer.threats)
    pairs = _pairs(table)
    found = [(threat, name) for name, qualified in pairs.items() for threat in qualified.threats]
    for threat, alike in grouped(found, lambda each: each[0]).items():
        names = [name for _, name in alike]
        subject = "every comparison" if 1 < len(names) == len(pairs) else listed(names)
        yield _threat_text(threat, subject, "Withheld")
    if chosen := sorted({choice for each in pairs.values() for choice in each.chosen_afterwards}):
        departures = listed([_CHOICES[choice] for choice in chosen])
        yield (
            f"Exploratory: this departs from the sweep's plan or the defaults in its {departures}, which "
            "makes a chance result more likely. Confirm it in a new sweep."
        )


def qualifications_to_share(table: AnyTable) -> Iterator[str]:
    """Yields the same lines for a file that others read, with each sweep's name in place of its path."""
    return map(without_folders, qualifications(table))


def threats_in_brief(*tables: AnyTable) -> str:
    """Names the kinds of threat to the tables' verdicts, in one line. Empty if there are none."""
    pairs = [qualified for table in tables for qualified in _pairs(table).values()]
    threats = [(threat, "Verdict withheld") for qualified in pairs for threat in qualified.threats]
    threats += [(threat, "Threat") for table in tables for threat in table.answer.threats]
    parts = []
    for state, alike in grouped(threats, lambda each: "Accepted" if each[0].accepted else each[1]).items():
        kinds = dict.fromkeys(threat.kind for threat, _ in alike)
        parts.append(f"{state}: {', '.join(f'{_CAUSES[kind]} ({kind})' for kind in kinds)}.")
    if chosen := sorted({choice for each in pairs for choice in each.chosen_afterwards}):
        parts.append(f"Exploratory: not as planned in its {listed([_CHOICES[each] for each in chosen])}.")
    return " ".join(parts)


def merit_sentences(table: AnyTable) -> Iterator[str]:
    """States what was unequal and is part of a strategy's merit, so that it withholds nothing."""
    if early := [f"{row.finished_early} of {row.label}" for row in table.ranked if row.finished_early]:
        ends = sorted({_ENDS.get(end, end) for row in table.rows for end in row.early_ends})
        yield f"Some runs finished with budget left: {listed(early)} ({listed(ends, 'or')})."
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


def _threat_text(threat: Threat, subject: str, unless_accepted: str) -> str:
    if threat.accepted:
        return f"Accepted {threat.accepted} ({threat.kind}), for {subject}: {threat.detail}."
    return f"{unless_accepted} ({threat.kind}), for {subject}: {threat.detail}. {threat.remedy}"


def _pairs(table: AnyTable) -> dict[str, Qualified]:
    """Returns each pair of rows that has a verdict or a lead, once, by its name."""
    pairs: dict[tuple[str, str], Qualified] = {
        (row.label, versus.baseline): versus for row in table.ranked for versus in row.versus
    }
    leader = table.answer.leader
    pairs |= {(leader, lead.over): lead for lead in table.answer.leads if (lead.over, leader) not in pairs}
    return {f"{label} against {other}": qualified for (label, other), qualified in pairs.items()}
