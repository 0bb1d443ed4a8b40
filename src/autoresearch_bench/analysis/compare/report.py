"""The records of a comparison's report. Every output, the JSON included, is made from them.

Scores are in the problem's own units, and None where there is none. A margin or a gain is positive when it
is better, whichever way the problem is scored.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, Literal, TypeVar

from autoresearch_bench.analysis.score_kind import ScoreKind
from autoresearch_bench.stats import LEVEL, Interval
from autoresearch_bench.store import ErrorGroup, Start

Verdict = Literal["better", "worse", "not distinguishable", "withheld"]
StopState = Literal["open", "decided", "hopeless", "out of seeds"]
DiscrepancyKind = Literal["package", "weights", "sampler"]
ThreatKind = Literal[
    "unfinished_runs",
    "lost_calls",
    "ended_by_cap",
    "starved",
    "unequal_rules",
    "swallowed_failures",
    "unconfined",
    "shared_process",
]
Choice = Literal["budget", "score", "seeds", "subset", "test"]
BY_RECHECKS = "judging by rechecks"
"""What voids a stopping rule that went by best scores, where those do not repeat."""
Unfinished = Literal["failed", "interrupted", "running", "not started", "unfinished wave"]
Unusable = Literal["short", "unmetered", "no recheck", "no test", "relaunched"]


def finite(value: float | None) -> float | None:
    """Returns a figure as the records hold it: None for an infinity or a NaN, and zero without a sign."""
    return float(value) + 0.0 if value is not None and math.isfinite(value) else None


@dataclass(frozen=True)
class Threat:
    """Something other than merit that could explain a verdict. Unless it is accepted, that is withheld."""

    kind: ThreatKind
    detail: str
    remedy: str
    """What would settle it."""
    accepted: Literal["at launch", "with --accept"] | None = None


@dataclass(frozen=True)
class UnequalSpend:
    """One of two rows spent over twice as much as the other, at equal calls."""

    unit: str
    costlier: str
    cheaper: str
    ratio: float
    leader: str | None
    """The row whose runs win more often at an equal spend in that unit. It is no verdict."""


@dataclass(frozen=True, kw_only=True)
class Qualified:
    """What must stand beside any verdict on two rows."""

    threats: Sequence[Threat] = ()
    exploratory: bool = False
    chosen_afterwards: Sequence[Choice] = ()
    """What makes it exploratory: those of its terms that the sweep did not have as its own."""
    unequal_spend: Sequence[UnequalSpend] = ()

    @property
    def withheld(self) -> bool:
        return not all(threat.accepted for threat in self.threats)


@dataclass(frozen=True)
class Stop:
    """Where a comparison stands under a stopping rule."""

    state: StopState
    seeds: int
    """The seeds of the look at which it stopped or, while it is open, of its latest look."""
    failed: int
    """How many of the runs up to that look failed."""


@dataclass(frozen=True)
class Tally:
    """How one row did against another on each problem of a suite, by P(improve)."""

    wins: int
    losses: int
    ties: int
    general: bool
    """Whether the verdict also holds for other problems like these, by a sign-flip test over problems."""
    problems_needed: int | None
    """For that test, if there are too few for even the clearest result to pass."""


@dataclass(frozen=True)
class RankTest:
    """The test of one row against another."""

    p_value: float
    p_adjusted: float
    """Corrected for the report's other comparisons, and for the looks."""
    verdict: Verdict
    seeds_needed: int | None = None
    """For each side, if there are too few for even the clearest result to pass."""
    stop: Stop | None = None
    look: int = 1
    """How many looks at the two rows have spent some of the level, with this one."""
    level: float = LEVEL
    """What `p_value` is held to, and the level of the intervals."""
    tally: Tally | None = None
    """None on a single problem."""


@dataclass(frozen=True, kw_only=True)
class Versus(RankTest, Qualified):
    """A row against one of its baselines: the test, the size of the lead, and what was unequal."""

    baseline: str
    margin: float | None
    margin_interval: Interval | None
    probability: float
    """That one of the row's runs beats one of the baseline's."""
    probability_interval: Interval
    also_differs: list[str]
    """The confounders: settings and revisions that differ, besides those that `--baseline` names."""
    unequal_resources: dict[str, float]
    """The row's spend over the baseline's, in each unit where one is more than twice the other."""
    finished_early: int
    from_checkpoint: int
    baseline_finished_early: int
    baseline_from_checkpoint: int
    starved: int
    """The starved evaluations of both rows."""


@dataclass(frozen=True)
class Lead(Qualified):
    """The leader of a table against another row."""

    over: str
    margin: float | None
    margin_interval: Interval | None = None
    established: bool = False
    seeds_needed: int | None = None
    tally: Tally | None = None


@dataclass(frozen=True)
class Answer:
    """Which row ranks first, and whether the data establish it as the best."""

    leader: str
    is_best: bool
    leads: list[Lead]
    threats: Sequence[Threat] = ()
    """To the scores of a table's only row, which has no verdict or lead to bear them."""


@dataclass(frozen=True)
class Seed:
    """The scores of one run, at the cutoff."""

    run: str
    seed: int
    score: float | None
    """The one of the three below that the table is judged by."""
    best_score: float | None
    recheck: float | None
    test_score: float | None
    best_trial: int | None
    repeated: bool | None
    """Whether the winner scored at least as well on its recheck. None without one."""


@dataclass(frozen=True)
class Ancestor:
    trial: int
    score: float | None
    parents: list[int]
    change: str | None
    """The diff from the ancestor before it, if the code of both was stored."""


@dataclass(frozen=True)
class Winner:
    """The best program of a row."""

    run: str
    seed: int
    trial: int
    score: float | None
    test_score: float | None
    metrics: dict[str, Any]
    code: str | None
    suffix: str
    """Of the program's file. Empty for a program of several files."""
    ancestry: list[Ancestor]
    """Oldest first, and ending with the winner."""


@dataclass(frozen=True)
class FailedTrial:
    run: str
    trial: int
    call_trial: int | None
    """The trial whose prompt and reply these are. For a framework's program, the last call before it."""
    error: str
    prompt: str
    reply: str


@dataclass(frozen=True)
class Curve:
    """The best score so far against the spend: the median, and a band with the middle half of the seeds."""

    spend: list[float]
    median: list[float | None]
    low: list[float | None]
    high: list[float | None]


@dataclass(frozen=True)
class ExpectedBest:
    """The expected best score of `k` independent samples."""

    k: int
    score: float | None


@dataclass(frozen=True)
class MatchingSamples:
    """How many independent samples of the row `of` are expected to do as well as another row."""

    of: str
    samples: int | None
    """None if it takes more than were drawn."""
    drawn: int


@dataclass(frozen=True)
class Restarts:
    """The expected best of `runs` short runs with the budget `at` each, by the rows' labels."""

    runs: int
    at: Mapping[str, float]
    expected_best: dict[str, float | None]


@dataclass(frozen=True)
class FrameworkSetup:
    requirements: list[str]
    departures: str | None
    """How the preset departs from the setup of the framework's authors."""
    from_checkpoint: int


@dataclass(frozen=True)
class Discrepancy:
    """Something outside the settings that differs between the runs of one table."""

    kind: DiscrepancyKind
    name: str
    """The package, the model or the sampler."""
    sweeps: dict[str, list[str]]
    """For each version, weights or hash, the sweeps that had it."""


@dataclass(frozen=True)
class Row:
    """What the rows of every table have. A row is the runs that differ only in their seed."""

    label: str
    sampler: str
    is_baseline: bool
    rank: int
    versus: list[Versus]
    finished_early: int
    early_ends: dict[str, int]
    starved: int
    scored_per_call: float | None
    cut_off_rate: float | None
    refused_rate: float | None
    """These three are for each call, so that they mean the same for a sampler and a framework."""


@dataclass(frozen=True)
class ProblemRow(Row):
    """A row on one problem. Its spend is the mean of its runs, and None where one did not record it."""

    mode: str
    model: str
    settings: dict[str, str]
    """Those that set it apart from the other rows."""
    seeds: int
    unscored: int
    mean: float | None
    median: float | None
    median_interval: Interval | None
    best: float | None
    gain: float | None
    """Of the mean, over the initial program."""
    search_median: float | None
    test_median: float | None
    gap: float | None
    """How much worse the median is on the held-out test than in the search."""
    valid_rate: float | None
    calls: float | None
    tokens: float | None
    usd: float | None
    evaluations: float | None
    cpu_s: float | None
    budget_share: float
    spend_by_model: dict[str, dict[str, float | None]]
    framework: FrameworkSetup | None
    start: Start | None
    """That of its first seed."""
    sources: int
    """How many different runs or files its seeds started from."""
    revisions: dict[str, list[int]]
    expected_best: list[ExpectedBest] | None
    matching_samples: MatchingSamples | None
    outcomes: dict[str, int]
    errors: list[ErrorGroup[FailedTrial]]
    runs: list[Seed]
    winner: Winner | None
    curves: dict[str, Curve]
    """By the unit of spend."""


@dataclass(frozen=True)
class SuiteRow(Row):
    """A row across problems, with the interquartile mean of its normalised scores."""

    runs: int
    iqm: float
    iqm_interval: Interval | None


RowT = TypeVar("RowT", bound=Row)


@dataclass(frozen=True)
class Table(Generic[RowT]):
    rows: list[RowT]
    """Baselines first."""
    answer: Answer

    @property
    def ranked(self) -> list[RowT]:
        """The rows, best first."""
        return sorted(self.rows, key=lambda row: row.rank)

    def row(self, label: str) -> RowT:
        return next(row for row in self.rows if row.label == label)


@dataclass(frozen=True)
class ProblemTable(Table[ProblemRow]):
    """The rows of one problem and one model."""

    title: str
    problem: str
    parameters: dict[str, Any]
    evaluator: str | None
    imported: bool
    model: str | None
    """None when it is models that are compared."""
    maximize: bool
    at: Mapping[str, float]
    initial_score: float | None
    reference: float | None
    score: ScoreKind
    test_parameters: dict[str, Any] | None
    cautions: list[str]
    discrepancies: list[Discrepancy]
    missing: list[str]
    """The labels that other problems have, and that have no usable run here."""
    restarts: list[Restarts]


@dataclass(frozen=True)
class SuiteTable(Table[SuiteRow]):
    """The rows of one model across several problems."""

    model: str | None
    problems: list[str]
    normalisation: str
    problems_left_out: list[str]
    groups_left_out: list[str]


AnyTable = ProblemTable | SuiteTable


@dataclass(frozen=True)
class RuleSummary:
    """A sweep's stopping rule. The bounds are p-values, one for each look."""

    runs: int
    comparisons: int
    open: int
    looks: tuple[int, ...]
    efficacy_bounds: tuple[float, ...]
    futility_bounds: tuple[float, ...]


@dataclass(frozen=True)
class StudySummary:
    """A sweep that stops early."""

    sweep: str
    voided_by: list[str]
    """The options and runs of this report that the rule was not made for."""
    skipped_runs: int
    rule: RuleSummary | None
    """None if it is void."""


@dataclass(frozen=True)
class SweepSummary:
    name: str
    started_at: str
    git_commits: list[str]


@dataclass(frozen=True)
class ExcludedRun:
    """A run that is in none of the figures."""

    run: str
    reason: Unfinished | Unusable
    detail: str


@dataclass(frozen=True)
class Report:
    score: ScoreKind
    baseline: str
    where: str | None
    accepted: list[ThreatKind]
    """By `--accept`. Consent given at launch is in the threats that it concerns."""
    level: float
    comparisons: int
    study: StudySummary | None
    runs_compared: int
    sweeps: list[SweepSummary]
    """Oldest first."""
    problems: list[ProblemTable]
    across_problems: list[SuiteTable]
    excluded: list[ExcludedRun]
    unreadable: list[str]
    """A message for each file that could not be read."""

    @property
    def rule(self) -> RuleSummary | None:
        """The stopping rule that the verdicts follow, if there is one."""
        return self.study.rule if self.study else None
