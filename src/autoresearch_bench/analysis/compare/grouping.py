"""Groups runs by problem and model, and within those into groups that differ only in their seed."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from autoresearch_bench.analysis.compare import settings, starts, truncation
from autoresearch_bench.analysis.compare.report import ExcludedRun
from autoresearch_bench.analysis.compare.selection import Selection
from autoresearch_bench.analysis.compare.settings import Settings
from autoresearch_bench.analysis.compare.truncation import Cutoff, TruncatedRun, budget_of
from autoresearch_bench.analysis.score_kind import ScoreKind, default_score_kind
from autoresearch_bench.config import flatten
from autoresearch_bench.core import fitness_of, grouped
from autoresearch_bench.stats import Array
from autoresearch_bench.store import RunResult
from autoresearch_bench.store.migrations import with_inferred_data_hashes


@dataclass(eq=False)
class Group:
    """The runs on one problem that differ only in their seed. It becomes a row of that problem's table."""

    settings: Settings
    results: list[RunResult]
    """All its runs, the excluded ones too."""
    is_baseline: bool = False
    label_settings: Settings = field(default_factory=dict)
    """The settings that set it apart from the other groups."""
    prompt: str | None = None
    """A name that its label gives in place of the prompt's hash."""
    runs: list[TruncatedRun] = field(default_factory=list)
    """The runs that count, in the order of their seeds."""

    @property
    def example(self) -> RunResult:
        """Any of its runs, for what they share."""
        return self.results[0]

    @property
    def label(self) -> str:
        shown = {key.removeprefix("sampler."): value for key, value in self.label_settings.items()}
        if self.prompt and shown.pop("hash.prompt", None):
            shown["prompt"] = self.prompt
        return " ".join([self.settings["sampler"], *(f"{key}={value}" for key, value in shown.items())])

    @property
    def fitness(self) -> Array:
        """(seeds,)"""
        return np.array([fitness_of(run.score, run.result.maximize) for run in self.runs], dtype=float)

    @property
    def unfinished(self) -> list[RunResult]:
        """A run for each seed that failed, is running or was interrupted, and has no run that counts."""
        counted = {run.result.seed for run in self.runs}
        lacking = (run for run in self.results if run.status != "finished" and run.seed not in counted)
        return list({run.seed: run for run in lacking}.values())

    @property
    def revisions(self) -> dict[str, list[int]]:
        """The revisions of the metering, the prompts and the seeding that its runs were made under."""
        pairs = sorted({pair for run in self.runs for pair in run.result.revisions.items()})
        return {rule: [n for _, n in alike] for rule, alike in grouped(pairs, lambda pair: pair[0]).items()}

    def has_start_of(self, other: Group) -> bool:
        return starts.have_same_start(self.results, other.results)

    def nearest(self, others: Iterable[Group]) -> list[Group]:
        """Returns the groups whose settings differ least from this one's. The same start comes first."""

        def distance(other: Group) -> tuple[bool, int]:
            return not self.has_start_of(other), len(settings.differences(self.settings, other.settings))

        by_distance = grouped(others, distance)
        return by_distance[min(by_distance)] if by_distance else []


@dataclass(eq=False)
class ProblemGroups:
    """The groups that are compared on one problem, with one model."""

    title: str
    model: str | None
    """None when it is models that are compared."""
    example: RunResult
    """Any of its runs, for what they share."""
    groups: list[Group]
    """Those with a run that counts, baselines first."""
    at: Cutoff
    score_kind: ScoreKind
    own_score_kind: ScoreKind
    """What its runs are judged by at their own budget, without `--score`."""
    empty: list[Group] = field(default_factory=list)
    """The groups that have runs here, none of which counts."""
    missing: list[str] = field(default_factory=list)
    """The labels that have no run here that counts."""

    @property
    def runs(self) -> list[TruncatedRun]:
        return [run for group in self.groups for run in group.runs]

    @property
    def sign(self) -> int:
        """The factor that turns fitness into a score."""
        return 1 if self.example.maximize else -1

    @property
    def test_parameters(self) -> dict[str, Any] | None:
        """The held-out test's, if all the runs had the same."""
        first, *others = (run.result.test_parameters for run in self.runs)
        return first if all(other == first for other in others) else None


def group_runs(
    runs: Sequence[RunResult], at: Cutoff | None, baseline: Selection, score: ScoreKind | None
) -> tuple[list[ProblemGroups], list[ExcludedRun]]:
    """Groups, truncates and labels the runs. `at` and `score` default to each problem's own."""
    problems, excluded = group_all_runs(runs, at, baseline, score)
    return [problem for problem in problems if problem.groups], excluded


def group_all_runs(
    runs: Sequence[RunResult], at: Cutoff | None, baseline: Selection, score: ScoreKind | None
) -> tuple[list[ProblemGroups], list[ExcludedRun]]:
    """Does the same, and keeps the problems on which no run counts."""
    runs = with_inferred_data_hashes(runs)
    problem_key = partial(_problem_key, by_test=score in (None, "test"))
    titles, split_models = _titles(map(problem_key, runs)), "model" not in baseline.values
    problems, excluded = [], []
    tables = grouped(runs, lambda run: (titles[problem_key(run)], run.model if split_models else None))
    for (title, model), results in sorted(tables.items()):
        groups = _groups(results, baseline)
        finished = [(group, run) for group in groups for run in group.results if run.status == "finished"]
        # A seed that was launched twice at one budget has one vote.
        votes = {(group, run.seed, budget_of(run)) for group, run in finished}
        cutoff = at or truncation.most_common([budget for _, _, budget in votes] or map(budget_of, results))
        rechecked = [(run.best_score, run.recheck.scores) for _, run in finished if run.recheck]
        own_kind = default_score_kind(results[0].test_parameters is not None, rechecked)
        score_kind = score or truncation.usable_score_kind(own_kind, [run for _, run in finished], cutoff)
        for group in groups:
            group.runs, unused = _one_run_per_seed(group.results, cutoff, score_kind)
            excluded += unused
        problems.append(ProblemGroups(title, model, results[0], groups, cutoff, score_kind, own_kind))
    for of_model in by_model(problems):
        _label_groups(of_model)
    return problems, excluded


def by_model(problems: Iterable[ProblemGroups]) -> Iterable[list[ProblemGroups]]:
    """Splits the problems into those that can be summed up together. Imported runs stay apart."""
    return grouped(problems, lambda problem: (problem.model, problem.example.foreign)).values()


def _problem_key(run: RunResult, by_test: bool) -> tuple[str, ...]:
    """Returns all that must agree for two scores to be comparable, as the parts of a title."""
    evaluator = "(imported)" if run.foreign else f"(evaluator {run.hashes.get('evaluator', 'unknown')[:8]})"
    data = f"(granted data {run.hashes['data'][:8]})" if "data" in run.hashes else ""
    direction = "(maximised)" if run.maximize else "(minimised)"
    test = f"(test {_listed(run.test_parameters)})" if by_test and run.test_parameters is not None else ""
    return run.problem, _listed(run.parameters), evaluator, data, direction, test


def _listed(parameters: Mapping[str, Any]) -> str:
    return " ".join(f"{key}={settings.as_text(value)}" for key, value in sorted(flatten(parameters).items()))


def _titles(problem_keys: Iterable[tuple[str, ...]]) -> dict[tuple[str, ...], str]:
    """Titles each problem with its id, and as much more as it takes to tell it from others of that id."""
    keys = set(problem_keys)

    def title(key: tuple[str, ...]) -> str:
        # A part is needed if keys that agree with this one so far differ in it.
        needed = (i for i in range(1, len(key)) if any(k[:i] == key[:i] and k[i] != key[i] for k in keys))
        return " ".join(filter(None, [key[0], *(key[i] for i in needed)]))

    return {key: title(key) for key in keys}


def _groups(results: list[RunResult], baseline: Selection) -> list[Group]:
    own = [settings.grouping_settings(run, baseline.values) for run in results]
    alike: dict[tuple[tuple[str, str], ...], list[RunResult]] = {}
    for run, shared in zip(results, starts.with_shared_starts(results, own), strict=True):
        alike.setdefault(tuple(shared.items()), []).append(run)
    return [Group(dict(shared), runs, any(map(baseline.matches, runs))) for shared, runs in alike.items()]


def _one_run_per_seed(
    results: list[RunResult], at: Cutoff, score_kind: ScoreKind
) -> tuple[list[TruncatedRun], list[ExcludedRun]]:
    """Keeps the newest usable launch of each seed. Keeping the best would reward relaunching."""
    excluded = []
    by_seed: dict[int, TruncatedRun] = {}
    for result in sorted(results, key=lambda run: (run.started_at, run.ended_at or 0, run.run_id))[::-1]:
        if isinstance(run := truncation.truncate(result, at, score_kind), ExcludedRun):
            excluded.append(run)
        elif (kept := by_seed.setdefault(result.seed, run)) is not run:
            detail = f"Its seed counts once, from {kept.result.sweep}."
            excluded.append(ExcludedRun(run.name, "relaunched", detail))
    return [by_seed[seed] for seed in sorted(by_seed)], excluded


def _label_groups(problems: list[ProblemGroups]) -> None:
    """Labels the groups, then drops the empty ones and lists them as missing."""
    anywhere = [group.settings for problem in problems for group in problem.groups]
    for problem in problems:
        on_problem = [group.settings for group in problem.groups]
        for group in problem.groups:
            group.label_settings = settings.distinguishing_settings(group.settings, on_problem, anywhere)
        _name_prompts(problem.groups)
    labels = {group.label for problem in problems for group in problem.groups}
    for problem in problems:
        problem.empty = [group for group in problem.groups if not group.runs]
        with_runs = (group for group in problem.groups if group.runs)
        problem.groups = sorted(with_runs, key=lambda group: (not group.is_baseline, group.label))
        problem.missing = sorted(labels - {group.label for group in problem.groups})


def _name_prompts(groups: list[Group]) -> None:
    """Names prompts by their files. Where one name has several prompts, as after an edit, adds the hash."""
    for name, alike in grouped(groups, lambda group: min(map(settings.prompt_name, group.results))).items():
        hashes = {group.settings.get("hash.prompt") for group in alike}
        for group in alike:
            if len(hashes) == 1:
                group.prompt = name
            elif name != settings.DEFAULT_PROMPT:
                group.prompt = f"{name}~{group.settings.get('hash.prompt')}"
