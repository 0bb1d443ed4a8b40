"""The interface for notebooks and scripts. docs/python.md is generated from its docstrings."""

from __future__ import annotations

import logging
import signal
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from autoresearch_bench.core import BenchError, Evaluation, log_to_stderr
from autoresearch_bench.samplers import build_sampler, check_sampler

if TYPE_CHECKING:
    from autoresearch_bench.reports.compare import Comparison
    from autoresearch_bench.store import Loaded

logger = logging.getLogger(__name__)

__all__ = ["build_sampler", "check_sampler", "compare_runs", "evaluate_program", "load_results", "run_sweep"]

Folder = str | PathLike[str]
Directions = Mapping[str, Literal["max", "min"]]


def run_sweep(*overrides: str | Sequence[str], config_dir: Folder | None = None) -> Path | None:
    """Runs a sweep, as `run -m OVERRIDES` does. Returns its folder, or None for a dry run.

    It blocks, also in a notebook, and raises `BenchError` if a run fails. If you have called `ray.init`,
    it uses that Ray and leaves it running.
    """
    from autoresearch_bench.cli import describe_stop, launch
    from autoresearch_bench.sweep import expand, plan_launch

    log_to_stderr()
    texts = [text for given in overrides for text in ([given] if isinstance(given, str) else given)]
    configs = expand(texts, multirun=True, config_dir=Path(config_dir) if config_dir else None)
    report = launch(plan_launch(configs))
    if report is None:
        return None
    if report.signal:
        logger.warning(describe_stop(report))
        raise KeyboardInterrupt if report.signal == signal.SIGINT else SystemExit(128 + report.signal)
    if not report.finished:
        raise BenchError(describe_stop(report))
    return report.directory


def load_results(
    *folders: Folder,
    per: Literal["run", "step"] = "run",
    directions: Directions | None = None,
    texts: bool = False,
) -> list[dict[str, Any]]:
    """Returns a flat dict for each run, or with `per="step"` for each trial.

    - All have `sweep`, `run`, `problem`, `model`, `sampler`, `mode`, `seed`, `error`, `best_score`,
      `test_score`, `tokens`, `usd`, `cpu_s` and `starved`.
    - A run adds `status`, `ended_by`, `maximize`, `initial_score`, `best_step`, `recheck_score`, `calls`,
      `evaluations`, `valid_rate`, `best_code`, `path`, `spend_by_model.NAME.UNIT`, `inherited.UNIT` and
      `config.SETTING`.
    - A trial adds `step`, `kind`, `step_model`, `parents`, `outcome`, `score` and `metrics.NAME`, and with
      `texts` also `prompt`, `reasoning`, `reply`, `code` and `feedback`. Its `best_score` and `test_score`
      are those of the best program so far.

    Another tool's results on an unknown problem need `directions`, such as `{"my_problem": "min"}`.
    """
    from autoresearch_bench.store import run_row, step_rows

    if per not in ("run", "step"):
        raise BenchError(f"`per` should be 'run' or 'step' (it is {per!r}).")
    if texts and per == "run":
        raise BenchError("Prompts and replies belong to steps. With `texts`, give per='step'.")
    loaded = _load(folders, directions)
    if loaded.faults:
        raise BenchError("\n".join(loaded.faults))
    if per == "run":
        return [run_row(run) for run in loaded.runs]
    return [row for run in loaded.runs for row in step_rows(run, texts=texts)]


def compare_runs(
    *folders: Folder,
    baseline: str | Sequence[str] | None = None,
    at: str | None = None,
    where: str | Sequence[str] | None = None,
    score: Literal["best", "recheck", "test"] | None = None,
    accept: str | Sequence[str] | None = None,
    directions: Directions | None = None,
) -> Comparison:
    """Compares runs, as the `compare` command does. The arguments are its flags.

    The result prints as the table. It has `document` (the JSON as a dict), `to_json()`, `to_csv()`,
    `to_html()`, `to_latex()` and `to_figure("pdf")`, which returns bytes.
    """
    from autoresearch_bench.analysis.compare import build_report
    from autoresearch_bench.reports.compare import Comparison

    loaded = _load(folders, directions)
    report = build_report(loaded, baseline=baseline, at=at, where=where, score=score, accept=accept)
    return Comparison(report, [run.config for run in loaded.runs])


def evaluate_program(
    problem: Folder,
    code: str,
    *,
    parameters: Mapping[str, Any] | None = None,
    timeout_s: float | None = None,
    test: bool = False,
    allow_unconfined: bool = False,
) -> Evaluation:
    """Scores a program in the sandbox, without Ray. `problem` is an id or a folder.

    `test=True` uses the held-out test. The `Evaluation` has `outcome`, `score`, `error`, `metrics`,
    `feedback`, `instance_scores`, `printed` and `seconds`.
    """
    from autoresearch_bench.engine import evaluate_all, find_problem

    log_to_stderr()
    found = find_problem(str(problem), timeout_s, parameters=dict(parameters or {}))
    [evaluation] = evaluate_all(found, [code], test=test, allow_unconfined=allow_unconfined)
    return evaluation


def _load(folders: Sequence[Folder], directions: Directions | None) -> Loaded:
    from autoresearch_bench.problems import direction_lookup
    from autoresearch_bench.store import load_runs

    if not folders:
        raise BenchError("Name at least one folder of runs, such as `outputs`.")
    lookup = direction_lookup(f"{problem}={word}" for problem, word in (directions or {}).items())
    return load_runs([Path(folder).expanduser() for folder in folders], lookup)
