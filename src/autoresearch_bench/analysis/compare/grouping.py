"""Sorts runs into a comparison for each problem and model, and within it into groups of seeds."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from autoresearch_bench.analysis.compare.settings import (
    DEFAULT_PROMPT,
    Selection,
    Settings,
    as_text,
    differences,
    label,
    prompt_name,
    settings_of,
    settings_to_label,
    shaping_results,
)
from autoresearch_bench.analysis.compare.truncation import (
    Cut,
    Entry,
    Score,
    SetAside,
    budget_of,
    cut_run,
    most_common,
    run_name,
)
from autoresearch_bench.config.settings import flatten
from autoresearch_bench.core.hashing import digest
from autoresearch_bench.core.records import fitness_of
from autoresearch_bench.core.revisions import CURRENT
from autoresearch_bench.core.utils import grouped
from autoresearch_bench.stats.significance import Array
from autoresearch_bench.store.results.run_result import RunResult

_UNHASHED = "Some runs have no record of their granted data. They are taken to have had the same as the rest."


@dataclass(eq=False)
class Group:
    """Runs that differ in nothing but their seed."""

    settings: Settings
    runs: list[RunResult]
    is_baseline: bool
    label_settings: Settings = field(default_factory=dict)
    """Those that set it apart from the other groups."""
    prompt: str | None = None
    """A name that its label gives in place of the prompt's hash."""
    entries: list[Entry] = field(default_factory=list)

    @property
    def label(self) -> str:
        shown = dict(self.label_settings)
        if self.prompt and shown.pop("hash.prompt", None):
            shown["prompt"] = self.prompt
        return label(self.settings["sampler"], shown)

    @property
    def fitness(self) -> Array:
        """(seeds,)"""
        return np.array([fitness_of(entry.score, entry.run.maximize) for entry in self.entries], dtype=float)

    @property
    def start(self) -> str | None:
        """The program and the spend that `problem.start_from` gave it. Only equal starts get a verdict."""
        run = self.runs[0]
        return digest(run.hashes["initial_program"], run.start["spend"]) if run.start else None

    @property
    def revisions(self) -> dict[str, list[int]]:
        """Those that its runs were made under, of the metering, the prompts and the seeding."""
        return {rule: sorted({e.run.revisions.get(rule, 1) for e in self.entries}) for rule in CURRENT}

    def nearest(self, others: Iterable[Group]) -> list[Group]:
        """Those whose settings are most like this group's: its counterparts."""
        alike = (other for other in others if other.start == self.start)
        by_distance = grouped(alike, lambda other: len(differences(self.settings, other.settings)))
        return by_distance[min(by_distance)] if by_distance else []


@dataclass(eq=False)
class ProblemComparison:
    """The groups that meet on one problem."""

    title: str
    model: str | None
    """None when it is models that are compared."""
    example: RunResult
    """Any of its runs, for what they share."""
    groups: list[Group]
    """Those with a run that counts, baselines first."""
    at: Cut
    missing: list[str] = field(default_factory=list)
    """The labels of strategies that have no run here that counts."""

    @property
    def entries(self) -> list[Entry]:
        return [entry for group in self.groups for entry in group.entries]

    @property
    def measure(self) -> Score:
        return self.entries[0].measure

    @property
    def test_parameters(self) -> dict[str, Any] | None:
        """None unless all its runs had the same held-out test."""
        first, *others = (entry.run.test_parameters for entry in self.entries)
        return first if all(other == first for other in others) else None

    @property
    def model_key(self) -> tuple[str | None, bool]:
        """Comparisons that agree in this are summed up together, across problems."""
        return self.model, self.example.foreign

    def baselines_of(self, group: Group) -> list[Group]:
        return [] if group.is_baseline else group.nearest(other for other in self.groups if other.is_baseline)


def arrange(
    runs: Sequence[RunResult], at: Cut | None, baseline: Selection, score: Score | None
) -> tuple[list[ProblemComparison], list[SetAside]]:
    """Without a `score`, a problem is judged by its held-out test if it has one."""
    runs = _with_granted_data(runs)
    problem_key = partial(_problem_key, by_test=score in (None, "test"))
    titles, by_model = _titles(map(problem_key, runs)), "model" not in baseline.values
    comparisons, aside = [], []
    places = grouped(runs, lambda run: (titles[problem_key(run)], run.model if by_model else ""))
    for (title, model), alike in sorted(places.items()):
        groups = _groups(alike, baseline)
        finished = [(group, run) for group in groups for run in group.runs if run.status == "finished"]
        # A seed that was launched twice at one budget has one vote.
        votes = {(group, run.seed, budget_of(run)) for group, run in finished}
        budget = at or most_common([budget for _, _, budget in votes] or map(budget_of, alike))
        measure = score or ("best" if alike[0].test_parameters is None else "test")
        for group in groups:
            aside += _fill_entries(group, budget, measure)
        comparisons.append(ProblemComparison(title, model if by_model else None, alike[0], groups, budget))
    for of_model in grouped(comparisons, lambda comparison: comparison.model_key).values():
        _name_groups(of_model)
    return [comparison for comparison in comparisons if comparison.groups], aside


def _problem_key(run: RunResult, by_test: bool) -> tuple[str, ...]:
    """Scores can be set side by side only if all of this agrees."""
    evaluator = "(imported)" if run.foreign else f"(evaluator {run.hashes.get('evaluator', 'unknown')[:8]})"
    data = f"(granted data {run.hashes['data'][:8]})" if "data" in run.hashes else ""
    direction = "(maximised)" if run.maximize else "(minimised)"
    test = f"(test {_pairs(run.test_parameters)})" if by_test and run.test_parameters is not None else ""
    return run.problem, _pairs(run.parameters), evaluator, data, direction, test


def _pairs(parameters: Mapping[str, Any]) -> str:
    return " ".join(f"{key}={as_text(value)}" for key, value in sorted(flatten(parameters).items()))


def _with_granted_data(runs: Sequence[RunResult]) -> list[RunResult]:
    """Release 0.1.0 did not hash granted data. Its runs join the first later ones with the same grants."""

    def grants(run: RunResult) -> str:
        return digest(run.problem, run.hashes.get("evaluator"), run.config.get("problem", {}).get("readable"))

    hashed = sorted((run for run in runs if "data" in run.hashes), key=lambda run: -run.started_at)
    first = {grants(run): run.hashes["data"] for run in hashed}
    return [
        replace(run, hashes={**run.hashes, "data": first[grants(run)]}, cautions=[*run.cautions, _UNHASHED])
        if "data" not in run.hashes and grants(run) in first
        else run
        for run in runs
    ]


def _titles(problem_keys: Iterable[tuple[str, ...]]) -> dict[tuple[str, ...], str]:
    """A problem's id, with as much more as it takes to tell it from others of that id."""
    keys = set(problem_keys)

    def tells_apart(key: tuple[str, ...], place: int) -> bool:
        """Whether keys that agree with this one so far differ in this part."""
        return len({other[place] for other in keys if other[:place] == key[:place]}) > 1

    titles = {}
    for key in keys:
        details = [key[place] for place in range(1, len(key)) if tells_apart(key, place)]
        titles[key] = " ".join(filter(None, [key[0], *details]))
    return titles


def _groups(runs: list[RunResult], baseline: Selection) -> list[Group]:
    groups: dict[str, Group] = {}
    for run in runs:
        settings = shaping_results(settings_of(run), also=baseline.values)
        group = groups.setdefault(digest(settings), Group(settings, [], is_baseline=False))
        group.runs.append(run)
        group.is_baseline |= baseline.matches(run)
    return list(groups.values())


def _fill_entries(group: Group, at: Cut, measure: Score) -> list[SetAside]:
    """Sets the group's entries, and returns the runs that do not count.

    Of a seed's launches the newest that is usable counts. The best would reward relaunching.
    """
    aside = []
    by_seed: dict[int, Entry] = {}
    for run in sorted(group.runs, key=lambda run: (run.started_at, run.ended_at or 0, run.run_id))[::-1]:
        if run.status != "finished":
            detail = (
                run.error
                or f"It has made {run.ledger().spend.calls} calls. Resume its sweep, or let it finish."
            )
            aside.append(SetAside(run_name(run), run.status, detail))
        elif isinstance(entry := cut_run(run, at, measure), SetAside):
            aside.append(entry)
        elif (kept := by_seed.setdefault(run.seed, entry)) is not entry:
            aside.append(
                SetAside(run_name(run), "relaunched", f"Its seed counts once, from {kept.run.sweep}.")
            )
    group.entries = [by_seed[seed] for seed in sorted(by_seed)]
    return aside


def _name_groups(of_model: list[ProblemComparison]) -> None:
    """Labels the groups, then leaves out the empty ones and lists them as missing."""
    anywhere = [group.settings for comparison in of_model for group in comparison.groups]
    for comparison in of_model:
        on_problem = [group.settings for group in comparison.groups]
        for group in comparison.groups:
            group.label_settings = settings_to_label(group.settings, on_problem, anywhere)
        _name_prompts(comparison.groups)
    labels = {group.label for comparison in of_model for group in comparison.groups}
    for comparison in of_model:
        counted = (group for group in comparison.groups if group.entries)
        comparison.groups = sorted(counted, key=lambda group: (not group.is_baseline, group.label))
        comparison.missing = sorted(labels - {group.label for group in comparison.groups})


def _name_prompts(groups: list[Group]) -> None:
    """By their files. Where one name stands for several prompts, as after an edit, the hash stays too."""
    for name, alike in grouped(groups, lambda group: min(map(prompt_name, group.runs))).items():
        hashes = {group.settings.get("hash.prompt") for group in alike}
        for group in alike:
            if len(hashes) == 1:
                group.prompt = name
            elif name != DEFAULT_PROMPT:
                group.prompt = f"{name}~{group.settings.get('hash.prompt')}"
