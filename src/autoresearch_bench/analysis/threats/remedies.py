"""Words the command that would settle a threat."""

import re
import shlex
from collections.abc import Sequence
from pathlib import PurePath

from autoresearch_bench.store import RunResult, is_bundle

_RESUMED_FOLDER = re.compile(r"(?<=`autoresearch-bench resume )[^`]+")


def resume_advice(runs: Sequence[RunResult], opening: str = "Run") -> str:
    """Returns the `resume` commands for the sweeps of these runs."""
    if any(run.foreign for run in runs):
        return "Run those seeds again."
    if any(is_bundle(run.path.parent.parent.parent) for run in runs):
        return "Only the sweep's own folder can be resumed, and not its bundle."
    folders = dict.fromkeys(shlex.quote(str(run.path.parent)) for run in runs)
    return f"{opening} {' and '.join(f'`autoresearch-bench resume {folder}`' for folder in folders)}."


def without_folders(text: str) -> str:
    """Cuts the path in each `resume` command down to the sweep's name."""
    return _RESUMED_FOLDER.sub(lambda folder: ".../" + PurePath(folder[0].strip("'")).name, text)
