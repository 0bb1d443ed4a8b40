from .overview import (
    RunState as RunState,
    StartedRunState as StartedRunState,
    StrategyErrors as StrategyErrors,
    SweepOverview as SweepOverview,
    errors_by_strategy as errors_by_strategy,
    run_state as run_state,
    sweep_overviews as sweep_overviews,
)
