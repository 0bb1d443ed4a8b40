"""Evaluators that are run as a script: ShinkaEvolve's, and those of SkyDiscover that print their result."""

from __future__ import annotations

import json
import sys
from contextlib import suppress
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from autoresearch_bench.sandbox.inside.runners.openevolve import EvaluationResult
from autoresearch_bench.sandbox.inside.runners.output_capture import Printed


class FailedError(Exception):
    """The script gave no result, or one that rejects the program. The message is the trial's error."""


def check_imports(script: CodeType) -> None:
    """Raises ImportError. Any other fault may come from running a script without its arguments."""
    try:
        _run(script, [], name="evaluator")
    except ImportError:
        raise
    except (Exception, SystemExit):
        pass


def run_shinka(script: CodeType, printed: Printed, path: str) -> EvaluationResult:
    """The script writes `metrics.json` and `correct.json` into a folder that it is given."""
    folder = Path(".results").absolute()
    folder.mkdir()
    with suppress(SystemExit):
        _run(script, ["--program_path", path, "--results_dir", str(folder)])
    verdict = _read(folder / "correct.json", printed)
    if not verdict.get("correct"):
        raise FailedError(str(verdict.get("error") or "The evaluator reported that it is not correct."))
    metrics = _read(folder / "metrics.json", printed)
    # ShinkaEvolve keeps `private` from the model, and samplers may show it any metric.
    metrics.pop("private", None)
    public, feedback = metrics.pop("public", None) or {}, metrics.pop("text_feedback", None)
    return EvaluationResult({**public, **metrics}, {"feedback": feedback} if feedback else {})


def run_printing(script: CodeType, printed: Printed, path: str) -> EvaluationResult:
    """The script prints one line of JSON, with `status`, `combined_score`, `metrics` and `artifacts`."""
    with suppress(SystemExit):
        _run(script, [path])
    for line in reversed(printed.text.splitlines()):
        with suppress(ValueError):
            if isinstance(result := json.loads(line), dict) and "combined_score" in result:
                break
    else:
        raise FailedError(f"The evaluator printed no line of JSON with its result.\n{printed.last_lines()}")
    artifacts = result.get("artifacts") or {}
    if result.get("status", "success") != "success":
        raise FailedError(str(artifacts.get("error") or f"The evaluator's status is {result['status']}."))
    metrics = result.get("metrics") or {}
    return EvaluationResult({**metrics, "combined_score": result["combined_score"]}, artifacts)


def _run(script: CodeType, arguments: list[str], name: str = "__main__") -> None:
    module = sys.modules[name] = ModuleType(name)
    module.__file__ = str(Path(script.co_filename).absolute())
    sys.argv = [module.__file__, *arguments]
    exec(script, vars(module))


def _read(file: Path, printed: Printed) -> dict[str, Any]:
    with suppress(OSError, ValueError):
        if isinstance(content := json.loads(file.read_bytes()), dict):
            return content
    raise FailedError(f"The evaluator wrote no {file.name} that can be read.\n{printed.last_lines()}")
