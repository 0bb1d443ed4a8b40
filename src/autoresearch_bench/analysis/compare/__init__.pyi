from .build import build_report as build_report
from .report import (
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
    SuiteTable as SuiteTable,
    Tally as Tally,
    Threat as Threat,
    Versus as Versus,
    finite as finite,
)
