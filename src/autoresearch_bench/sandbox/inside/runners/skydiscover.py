"""Runs SkyDiscover's format: a script that prints its result as one line of JSON.

The line has `status`, `combined_score`, `metrics` and `artifacts`.
"""

import json
from contextlib import suppress

from autoresearch_bench.sandbox.inside.jobs import ScorePath
from autoresearch_bench.sandbox.inside.runners.metrics import EvaluationResult
from autoresearch_bench.sandbox.inside.runners.output_capture import OutputCapture
from autoresearch_bench.sandbox.inside.runners.path_evaluators import RejectedError, run_script


def evaluate(task: ScorePath, printed: OutputCapture, path: str) -> EvaluationResult:
    run_script(task, [path])
    for line in reversed(printed.text.splitlines()):
        with suppress(ValueError):
            if isinstance(result := json.loads(line), dict) and "combined_score" in result:
                break
    else:
        raise RejectedError(f"The evaluator printed no line of JSON with its result.\n{printed.last_lines()}")
    artifacts = result.get("artifacts") or {}
    if result.get("status", "success") != "success":
        raise RejectedError(str(artifacts.get("error") or f"The evaluator's status is {result['status']}."))
    metrics = result.get("metrics") or {}
    return EvaluationResult({**metrics, "combined_score": result["combined_score"]}, artifacts)
