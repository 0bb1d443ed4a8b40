"""Runs ShinkaEvolve's format: a script that writes `metrics.json` and `correct.json` into a given folder."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from autoresearch_bench.sandbox.inside.jobs import ScorePath
from autoresearch_bench.sandbox.inside.runners.metrics import EvaluationResult
from autoresearch_bench.sandbox.inside.runners.output_capture import OutputCapture
from autoresearch_bench.sandbox.inside.runners.path_evaluators import RejectedError, run_script


def evaluate(task: ScorePath, printed: OutputCapture, path: str) -> EvaluationResult:
    folder = Path(".results").absolute()
    folder.mkdir()
    run_script(task, ["--program_path", path, "--results_dir", str(folder)])
    verdict = _read(folder / "correct.json", printed)
    if not verdict.get("correct"):
        raise RejectedError(str(verdict.get("error") or "The evaluator reported that it is not correct."))
    metrics = _read(folder / "metrics.json", printed)
    # ShinkaEvolve keeps `private` from the model, and samplers may show it any metric.
    metrics.pop("private", None)
    public, feedback = metrics.pop("public", None) or {}, metrics.pop("text_feedback", None)
    return EvaluationResult({**public, **metrics}, {"feedback": feedback} if feedback else {})


def _read(file: Path, printed: OutputCapture) -> dict[str, Any]:
    with suppress(OSError, ValueError):
        if isinstance(content := json.loads(file.read_bytes()), dict):
            return content
    raise RejectedError(f"The evaluator wrote no {file.name} that can be read.\n{printed.last_lines()}")
