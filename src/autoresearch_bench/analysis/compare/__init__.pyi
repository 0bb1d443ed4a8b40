from .build import Placement as Placement, build_report as build_report, place_runs as place_runs
from .report import (
    BY_RECHECKS as BY_RECHECKS,
    AnyTable as AnyTable,
    ExcludedRun as ExcludedRun,
    FailedTrial as FailedTrial,
    Lead as Lead,
    ProblemRow as ProblemRow,
    ProblemTable as ProblemTable,
    Qualified as Qualified,
    Report as Report,
    Row as Row,
    Stop as Stop,
    StudySummary as StudySummary,
    SuiteRow as SuiteRow,
    SuiteTable as SuiteTable,
    Tally as Tally,
    Threat as Threat,
    Versus as Versus,
    finite as finite,
)
from .truncation import run_name as run_name
