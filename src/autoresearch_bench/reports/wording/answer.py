"""States the answer of a table in a few plain sentences."""

from collections.abc import Iterator

from autoresearch_bench.analysis.compare import AnyTable, Lead, ProblemTable, Report, SuiteTable, Tally
from autoresearch_bench.core import counted
from autoresearch_bench.reports.wording.numbers import Format, score_format
from autoresearch_bench.reports.wording.stopping import stopping_cautions
from autoresearch_bench.reports.wording.threats import causes, listed, merit_sentences

HILL_CLIMBER = "iterative"
"""The rival that a reader asks about first."""

_SCORED_BY = {"best": "", "recheck": " when the winning programs ran again", "test": " on the held-out test"}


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
    if tied := [lead for lead in leads if lead.margin == 0 and not lead.established]:
        yield f"{place}, {listed([leader.label, *(lead.over for lead in tied)])} tied, with {score}."
        yield from _tie_sentences(tied, score_format(table))
    else:
        name = f"the baseline, {leader.label}," if leader.is_baseline else leader.label
        yield f"{place}, {name} {verb}, with {score}."

    baselines = [versus.baseline for versus in leader.versus]
    ahead = [lead for lead in leads if lead not in tied]
    detailed = _leads_to_detail(table, ahead, baselines)
    for lead in detailed:
        # After a sentence about several rows, "its" would be unclear.
        whose = f"The lead of {leader.label}" if tied and lead is detailed[0] else "Its lead"
        over = f"the baseline, {lead.over}," if lead.over in baselines else lead.over
        yield _lead_sentence(f"{whose} over {over}", lead, score_format(table))
        if lead.tally:
            yield _tally_sentence(lead.tally)
    yield from _other_leads([lead for lead in ahead if lead not in detailed])
    if table.answer.is_best:
        yield f"So {leader.label} is the best of these {len(table.rows)}{_reservations(leads)}."
    else:
        yield "So these runs do not show which strategy is best."
    if detailed and (tally := detailed[0].tally):
        yield _generality_sentence(detailed[0], tally)


def _tie_sentences(tied: list[Lead], show: Format) -> Iterator[str]:
    """Says how large a true difference the tie could hide, and what else stands against reading it."""
    ends = [abs(end) for lead in tied for end in lead.margin_interval or ()]
    if withheld := [lead for lead in tied if lead.withheld]:
        yield f"The verdict between them {_why_withheld(withheld)}."
    elif needed := max(lead.seeds_needed or 0 for lead in tied):
        yield f"It takes at least {needed} seeds each to show any difference."
    elif all(lead.margin_interval for lead in tied) and any(ends):
        yield f"They may really differ by up to {show(max(ends))}."


def _missing_rows(table: AnyTable) -> Iterator[str]:
    if labels := table.missing if isinstance(table, ProblemTable) else table.groups_left_out:
        yield f"This leaves out {listed(labels)}, for lack of usable runs."


def _reservations(leads: list[Lead]) -> str:
    """Names what was accepted or is exploratory, since a sentence may be quoted alone."""
    accepted = causes(threat for lead in leads for threat in lead.threats if threat.accepted)
    is_exploratory = any(lead.exploratory for lead in leads)
    words = [accepted and f"accepting that {accepted}", "exploratory" if is_exploratory else ""]
    return f" ({'; '.join(filter(None, words))})" if any(words) else ""


def _why_withheld(leads: list[Lead]) -> str:
    cause = causes(threat for lead in leads for threat in lead.threats if not threat.accepted)
    return f"is withheld, because {cause}{_reservations(leads)}"


def _leading_score(table: AnyTable) -> tuple[str, str]:
    """Returns the verb for coming first, and the leader's score in words."""
    show = score_format(table)
    if isinstance(table, SuiteTable):
        scale = "over the middle half of its runs, where each problem's worst score is 0 and its best is 1"
        return "scored highest", f"an average of {show(table.ranked[0].iqm)} ({scale})"
    score = f"a median score of {show(table.ranked[0].median)}{_SCORED_BY[table.score]}"
    return ("scored highest", score) if table.maximize else ("ranked first", f"{score} (lower is better)")


def _leads_to_detail(table: AnyTable, leads: list[Lead], baselines: list[str]) -> list[Lead]:
    """Picks at most two leads to get a sentence with their size.

    The first is over the baseline, or else the runner-up. The second is over the hill climber, or else the
    nearest rival that the leader cannot be told from.
    """
    first = [lead for lead in leads if lead.over in baselines][:1] or leads[:1]
    others = [lead for lead in leads if lead not in first]
    climbers = [lead for lead in others if table.row(lead.over).sampler == HILL_CLIMBER]
    close = [lead for lead in others if not lead.established]
    return first + (climbers or close)[:1]


def _lead_sentence(subject: str, lead: Lead, show: Format) -> str:
    size = "cannot be measured" if lead.margin is None else f"is {show(lead.margin)}"
    interval = lead.margin_interval
    if lead.withheld:
        return f"{subject} {size}, but the verdict {_why_withheld([lead])}."
    significant = f"is statistically significant{_reservations([lead])}"
    verdict = significant if lead.established else "could be chance"
    if lead.margin is None:
        return f"{subject} {verdict}. It {size}, since most runs of {lead.over} had no score."
    if lead.established:
        bounds = f" (between {show(interval[0])} and {show(interval[1])})" if interval else ""
        return f"{subject} {size}{bounds}, which {verdict}."
    advice = f" It takes at least {lead.seeds_needed} seeds each to tell." if lead.seeds_needed else ""
    if not interval:
        return f"{subject} {size}, which {verdict}.{advice}"
    low, high = interval
    least = f"{show(abs(low))} {'behind' if low < 0 else 'ahead'}" if low else "level"
    allowed = f"it may really be anywhere from {least} to {show(high)} ahead"
    return f"{subject} {size}, which {verdict}: {allowed}.{advice}"


def _tally_sentence(tally: Tally) -> str:
    ties = f", with {counted(tally.ties, 'tie')}" if tally.ties else ""
    return f"It wins {tally.wins} of the problems and loses {tally.losses}{ties}."


def _generality_sentence(lead: Lead, tally: Tally) -> str:
    """Says whether the lead reaches beyond the problems that were run."""
    if lead.established and tally.general:
        return f"The lead over {lead.over} is steady enough to expect on other problems like these."
    doubt = "Other problems may give another result"
    if tally.problems_needed:
        return f"{doubt}: it takes at least {tally.problems_needed} problems to generalise."
    return f"{doubt}: the lead over {lead.over} varies too much." if lead.established else f"{doubt}."


def _other_leads(leads: list[Lead]) -> Iterator[str]:
    if beaten := [lead for lead in leads if lead.established]:
        names = listed([lead.over for lead in beaten])
        yield f"It is significantly better than {names}{_reservations(beaten)}."
    if close := [lead.over for lead in leads if not (lead.established or lead.withheld)]:
        yield f"Any lead over {listed(close, 'or')} could be chance."
    if withheld := [lead for lead in leads if lead.withheld]:
        yield f"The verdict against {listed([lead.over for lead in withheld])} {_why_withheld(withheld)}."
