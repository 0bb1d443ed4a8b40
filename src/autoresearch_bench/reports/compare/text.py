"""The comparison for a terminal: the answer, and then the tables."""

from __future__ import annotations

import itertools
import textwrap
from collections.abc import Iterator

from autoresearch_bench.analysis.compare import restarts
from autoresearch_bench.analysis.compare.report import Node, ranked
from autoresearch_bench.core.terminal import counted, one_line, table
from autoresearch_bench.reports.compare.tables import grid_of
from autoresearch_bench.reports.wording import answer as sentences, notes as wording

RUNS_LISTED = 10
WIDTH = 110


def render_text(document: Node) -> str:
    opening = sentences.opening(document)

    def answer(section: Node) -> list[str]:
        text = one_line(sentences.answer_text(section, document))
        return textwrap.wrap(text, WIDTH, break_long_words=False, break_on_hyphens=False)

    sections = [
        *map(answer, opening),
        *map(_across, document["across_problems"]),
        *(
            _problem(problem, [] if problem in opening else answer(problem))
            for problem in document["problems"]
        ),
        _set_aside(document["set_aside"]),
        [wording.method_text(document) if document["runs_compared"] else "No run could be compared."],
    ]
    return "\n\n".join(filter(None, map("\n".join, sections))) + "\n"


def _problem(problem: Node, answer: list[str]) -> Iterator[str]:
    show = wording.score_format(problem)
    yield one_line(f"{problem['title']}: {', '.join(wording.problem_facts(problem))}")
    yield from answer
    yield _table(problem)
    for group in problem["groups"]:
        if group["expected_best"]:
            yield one_line(
                f"Expected best of k from {group['label']}: {wording.expected_best_text(group, show)}"
            )
    for group in ranked(problem):
        for error in group["errors"][:1]:
            yield one_line(f"Commonest error of {group['label']}: {wording.error_text(error, group)}")
    yield from (f"! {one_line(text)}" for text in wording.problem_notes(problem))
    if problem["restarts"]:
        yield ""
        yield from textwrap.wrap(f"Depth against restarts. {restarts.restarts_text(problem)}", WIDTH)
        yield table(*restarts.restarts_table(problem))


def _across(across: Node) -> Iterator[str]:
    model = f" ({across['model']})" if across["model"] else ""
    yield one_line(f"Across {len(across['problems'])} problems{model}")
    yield _table(across)
    yield across["normalisation"]
    yield from (f"! {one_line(text)}" for text in wording.across_notes(across))


def _table(section: Node) -> str:
    grid = grid_of(section)
    return table(grid.columns, ([row[name] for name in grid.columns] for row in grid.rows))


def _set_aside(runs: list[Node]) -> Iterator[str]:
    for reason, found in itertools.groupby(runs, lambda run: run["reason"]):
        alike = list(found)
        yield f"Set aside, {reason}: {counted(len(alike), 'run')}"
        yield from (f"  {one_line(run['run'])}: {one_line(run['detail'])}" for run in alike[:RUNS_LISTED])
        if len(alike) > RUNS_LISTED:
            yield f"  and {len(alike) - RUNS_LISTED} more, which --json, --csv and --html list"
