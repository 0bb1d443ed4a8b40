"""The answer of a table, in a few plain sentences."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from autoresearch_bench.analysis.compare.report import Node, is_across, ranked
from autoresearch_bench.core.terminal import counted
from autoresearch_bench.reports.wording import notes as wording, stopping as rule_wording
from autoresearch_bench.reports.wording.notes import Format

HILL_CLIMBER = "iterative"
"""The rival that a reader asks about first."""
NAMES_LISTED = 4


def opening(document: Node) -> list[Node]:
    """The tables whose answers open the report: those across problems, and any problem that they omit."""
    across = document["across_problems"]
    covered = {(title, table["model"]) for table in across for title in table["problems"]}
    return [*across, *(p for p in document["problems"] if (p["title"], p["model"]) not in covered)]


def answer_text(table: Node, document: Node) -> str:
    return " ".join([*_sentences(table, document), *_doubts(table), *rule_wording.cautions(table, document)])


def _doubts(table: Node) -> Iterator[str]:
    groups = ranked(table)
    if early := [
        f"{group['finished_early']} of {group['label']}" for group in groups if group["finished_early"]
    ]:
        yield f"Some runs finished with budget left: {_listed(early)}."
    if starved := sum(group["starved"] for group in groups):
        yield f"This is in doubt: a starved machine cut {counted(starved, 'evaluation')} short."


def _sentences(table: Node, document: Node) -> Iterator[str]:
    answer, groups = table["answer"], {group["label"]: group for group in table["groups"]}
    leader, leads = groups[answer["leader"]], answer["leads"]
    show = wording.two_places if is_across(table) else wording.score_format(table)
    place, score = _place(table, document), _score(leader, table, show)
    name = f"the baseline, {leader['label']}," if leader["is_baseline"] else leader["label"]

    if not is_across(table) and leader["median"] is None:
        yield f"{place}, no strategy had a score in most of its runs."
        return
    if not leads:
        yield f"{place}, {leader['label']} reached {score}. There is nothing to compare it with."
        return
    tied = [lead["over"] for lead in leads if lead["margin"] == 0 and not lead["established"]]
    if tied:
        yield f"{place}, {_listed([leader['label'], *tied])} did equally well, with {score}."
    else:
        verb = "scored highest" if table.get("maximize", True) else "ranked first"
        yield f"{place}, {name} {verb}, with {score}."

    baselines = [versus["baseline"] for versus in leader["versus"]]
    detailed = _leads_to_detail(leads, baselines, groups)
    for lead in detailed:
        # After a sentence about several strategies, "its" would be unclear.
        whose = f"The lead of {leader['label']}" if tied and lead is detailed[0] else "Its lead"
        over = f"the baseline, {lead['over']}," if lead["over"] in baselines else lead["over"]
        yield _about_lead(f"{whose} over {over}", lead, show)
    yield from _about_the_rest([lead for lead in leads if lead not in detailed])
    if answer["is_best"]:
        yield f"So {leader['label']} is the best of these {len(groups)}."
    elif any(lead["established"] for lead in leads):
        yield "So no strategy is established as the best."
    else:
        yield "So nothing is established about which is best."


def _place(table: Node, document: Node) -> str:
    place = f"Across {len(table['problems'])} problems" if is_across(table) else f"On {table['title']}"
    has_several_models = len({problem["model"] for problem in document["problems"]}) > 1
    return f"{place} with {table['model']}" if has_several_models else place


def _score(group: Node, table: Node, show: Format) -> str:
    if is_across(table):
        return f"an interquartile mean of {show(group['iqm'])} on a scale from 0 to 1"
    score = f"a median {wording.SCORE_NAMES[table['score']]} of {show(group['median'])}"
    return score if table["maximize"] else f"{score} (lower is better)"


def _leads_to_detail(leads: list[Node], baselines: list[str], groups: dict[str, Node]) -> list[Node]:
    """At most two get a sentence with their size.

    The first is over the baseline, or else the runner-up. The second is over the hill climber, or else the
    nearest rival that the leader cannot be told from.
    """
    judged = [lead for lead in leads if lead["established"] is not None]
    first = [lead for lead in judged if lead["over"] in baselines][:1] or judged[:1]
    others = [lead for lead in judged if lead not in first]
    climbers = [lead for lead in others if groups[lead["over"]]["sampler"] == HILL_CLIMBER]
    close = [lead for lead in others if not lead["established"]]
    return first + (climbers or close)[:1]


def _about_lead(subject: str, lead: Node, show: Format) -> str:
    if lead["margin"] is None:
        verdict = "is established" if lead["established"] else "is not established"
        return f"{subject} {verdict}, and has no size, since most of that one's runs had no score."
    stated, interval = f"{subject} is {show(lead['margin'])}", lead["margin_interval"]
    if lead["established"]:
        bounds = f" (between {show(interval[0])} and {show(interval[1])})" if interval else ""
        return f"{stated}{bounds}, and is established."
    seeds = lead["seeds_needed"]
    advice = f" It takes at least {seeds} seeds each to tell." if seeds else ""
    if not interval:
        return f"{stated}, and is not established: these runs cannot bound it.{advice}"
    low, high = interval
    least = f"a {'deficit' if low < 0 else 'lead'} of {show(abs(low))}" if low else "no lead"
    allowed = f"the data allow anything from {least} to a lead of {show(high)}"
    # The interval allows for this table's comparisons, and the verdict for the whole report's.
    why = " after the correction for the whole report" if low > 0 else ""
    return f"{stated}, and is not established{why}: {allowed}.{advice}"


def _about_the_rest(leads: list[Node]) -> Iterator[str]:
    if beaten := [lead["over"] for lead in leads if lead["established"]]:
        yield f"It beats {_listed(beaten)}."
    if close := [lead["over"] for lead in leads if lead["established"] is False]:
        yield f"It cannot be told from {_listed(close, 'or')}."
    if apart := [lead["over"] for lead in leads if lead["established"] is None]:
        yield f"It is not judged against {_listed(apart, 'or')}, which started from another program."


def _listed(names: Sequence[str], word: str = "and") -> str:
    if len(names) > NAMES_LISTED + 1:
        names = [*names[:NAMES_LISTED], f"{len(names) - NAMES_LISTED} others"]
    return f"{', '.join(names[:-1])} {word} {names[-1]}" if len(names) > 1 else names[0]
