"""States the answer of a table in a few plain sentences."""

from collections.abc import Iterator

from autoresearch_bench.analysis.compare import AnyTable, Lead, ProblemTable, Report, SuiteTable, Tally
from autoresearch_bench.core import counted
from autoresearch_bench.reports.wording.numbers import SCORE_NAMES, Format, score_format
from autoresearch_bench.reports.wording.stopping import stopping_cautions
from autoresearch_bench.reports.wording.threats import listed, merit_sentences, tags

HILL_CLIMBER = "iterative"
"""The rival that a reader asks about first."""


def opening_tables(report: Report) -> list[AnyTable]:
    """Returns the tables whose answers open the report: the suites, and any problem that they omit."""
    covered = {(title, suite.model) for suite in report.across_problems for title in suite.problems}
    return [*report.across_problems, *(p for p in report.problems if (p.title, p.model) not in covered)]


def answer_text(table: AnyTable, report: Report) -> str:
    caveats = *_missing_rows(table), *merit_sentences(table), *stopping_cautions(table, report)
    return " ".join([*_sentences(table, report), *caveats])


def _sentences(table: AnyTable, report: Report) -> Iterator[str]:
    leader, leads = table.ranked[0], table.answer.leads
    place = (
        f"On these {len(table.problems)} problems" if isinstance(table, SuiteTable) else f"On {table.title}"
    )
    if len({problem.model for problem in report.problems}) > 1:
        place += f" with {table.model}"
    if isinstance(table, ProblemTable) and table.ranked[0].median is None:
        yield f"{place}, no strategy had a score in most of its runs."
        return
    verb, score = _leading_score(table)
    if not leads:
        yield f"{place}, {leader.label} reached {score}. There is nothing to compare it with."
        return
    if tied := [lead.over for lead in leads if lead.margin == 0 and not lead.established]:
        yield f"{place}, {listed([leader.label, *tied])} did equally well, with {score}."
    else:
        name = f"the baseline, {leader.label}," if leader.is_baseline else leader.label
        yield f"{place}, {name} {verb}, with {score}."

    baselines = [versus.baseline for versus in leader.versus]
    detailed = _leads_to_detail(table, baselines)
    for lead in detailed:
        # After a sentence about several rows, "its" would be unclear.
        whose = f"The lead of {leader.label}" if tied and lead is detailed[0] else "Its lead"
        over = f"the baseline, {lead.over}," if lead.over in baselines else lead.over
        yield _lead_sentence(f"{whose} over {over}", lead, score_format(table))
        if lead.tally:
            yield _tally_sentence(lead.tally)
    yield from _other_leads([lead for lead in leads if lead not in detailed])
    if table.answer.is_best:
        yield f"So {leader.label} is the best of these {len(table.rows)}{_reservations(leads)}."
    elif any(lead.established for lead in leads):
        yield "So no strategy is established as the best."
    else:
        yield "So nothing is established about which is best."
    if detailed and (tally := detailed[0].tally):
        yield _generality_sentence(detailed[0], tally)


def _missing_rows(table: AnyTable) -> Iterator[str]:
    if labels := table.missing if isinstance(table, ProblemTable) else table.groups_left_out:
        yield f"This leaves out {listed(labels)}, for lack of runs that count."


def _reservations(leads: list[Lead]) -> str:
    """Names what was accepted or is exploratory, since a sentence may be quoted alone."""
    words = dict.fromkeys(tag for lead in leads for tag in tags(lead))
    return f" ({', '.join(words)})" if words else ""


def _leading_score(table: AnyTable) -> tuple[str, str]:
    """Returns the verb for coming first, and the leader's score in words."""
    show = score_format(table)
    if isinstance(table, SuiteTable):
        score = f"an interquartile mean of {show(table.ranked[0].iqm)} on a scale from 0 to 1"
        return "scored highest", score
    score = f"a median {SCORE_NAMES[table.score]} of {show(table.ranked[0].median)}"
    return ("scored highest", score) if table.maximize else ("ranked first", f"{score} (lower is better)")


def _leads_to_detail(table: AnyTable, baselines: list[str]) -> list[Lead]:
    """Picks at most two leads to get a sentence with their size.

    The first is over the baseline, or else the runner-up. The second is over the hill climber, or else the
    nearest rival that the leader cannot be told from.
    """
    leads = table.answer.leads
    first = [lead for lead in leads if lead.over in baselines][:1] or leads[:1]
    others = [lead for lead in leads if lead not in first]
    climbers = [lead for lead in others if table.row(lead.over).sampler == HILL_CLIMBER]
    close = [lead for lead in others if not lead.established]
    return first + (climbers or close)[:1]


def _lead_sentence(subject: str, lead: Lead, show: Format) -> str:
    if lead.withheld:
        size = "has no size" if lead.margin is None else f"is {show(lead.margin)}"
        return f"{subject} {size}, but the verdict is withheld{_reservations([lead])}."
    if lead.margin is None:
        verdict = "is established" if lead.established else "is not established"
        return f"{subject} {verdict}, and has no size, since most of that one's runs had no score."
    stated, interval = f"{subject} is {show(lead.margin)}", lead.margin_interval
    if lead.established:
        bounds = f" (between {show(interval[0])} and {show(interval[1])})" if interval else ""
        return f"{stated}{bounds}, and is established{_reservations([lead])}."
    advice = f" It takes at least {lead.seeds_needed} seeds each to tell." if lead.seeds_needed else ""
    if not interval:
        return f"{stated}, and is not established: these runs cannot bound it.{advice}"
    low, high = interval
    least = f"a {'deficit' if low < 0 else 'lead'} of {show(abs(low))}" if low else "no lead"
    allowed = f"the data allow anything from {least} to a lead of {show(high)}"
    return f"{stated}, and is not established: {allowed}.{advice}"


def _tally_sentence(tally: Tally) -> str:
    ties = f", with {counted(tally.ties, 'tie')}" if tally.ties else ""
    return f"It wins {tally.wins} of the problems and loses {tally.losses}{ties}."


def _generality_sentence(lead: Lead, tally: Tally) -> str:
    """Says whether the lead reaches beyond the problems that were run."""
    if lead.established and tally.general:
        return f"The lead over {lead.over} also supports a general claim, for other problems like these."
    refusal = "This supports no general claim about other problems"
    if tally.problems_needed:
        return f"{refusal}: that takes at least {tally.problems_needed} problems."
    return f"{refusal}: the lead over {lead.over} varies too much." if lead.established else f"{refusal}."


def _other_leads(leads: list[Lead]) -> Iterator[str]:
    if beaten := [lead for lead in leads if lead.established]:
        yield f"It beats {listed([lead.over for lead in beaten])}{_reservations(beaten)}."
    if close := [lead.over for lead in leads if not (lead.established or lead.withheld)]:
        yield f"It cannot be told from {listed(close, 'or')}."
    if withheld := [lead.over for lead in leads if lead.withheld]:
        yield f"The verdict against {listed(withheld)} is withheld."
