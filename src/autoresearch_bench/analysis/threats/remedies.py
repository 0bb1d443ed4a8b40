"""Words the command that would settle a threat."""

import shlex
from collections.abc import Sequence

from autoresearch_bench.store import RunResult, is_bundle


def resume_advice(runs: Sequence[RunResult], opening: str = "Run") -> str:
    """Returns the `resume` commands for the sweeps of these runs."""
    if any(run.foreign for run in runs):
        return "Run those seeds again."
    if any(is_bundle(run.path.parent.parent.parent) for run in runs):
        return "Only the sweep's own folder can be resumed, and not its bundle."
    folders = dict.fromkeys(shlex.quote(str(run.path.parent)) for run in runs)
    return f"{opening} {' and '.join(f'`autoresearch-bench resume {folder}`' for folder in folders)}."
