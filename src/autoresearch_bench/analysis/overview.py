"""The state of some runs, and the commonest errors of each strategy."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import PurePath

from autoresearch_bench.analysis.compare.report import Node
from autoresearch_bench.analysis.study.interim import studies_in, was_spared
from autoresearch_bench.core.records import INITIAL
from autoresearch_bench.core.terminal import counted, number, one_line, percent, plain, table
from autoresearch_bench.core.utils import grouped
from autoresearch_bench.store.discovery import Loaded, UnstartedRun
from autoresearch_bench.store.journal.records import EARLY_ENDS
from autoresearch_bench.store.results.error_groups import commonest_errors, has_failed
from autoresearch_bench.store.results.run_result import RunResult

MAX_ERRORS = 10
"""Kinds of error for each strategy."""
LOG_LINES = 5


def overview(loaded: Loaded) -> Node:
    """What `show --json` prints. docs/debugging.md lists the keys."""
    begun = grouped(loaded.runs, lambda run: run.sweep)
    unstarted = grouped(loaded.unstarted, lambda run: run.sweep)
    studies = studies_in(loaded)
    sweeps = [
        {
            "sweep": sweep,
            "runs": [
                *map(run_state, begun.get(sweep, ())),
                *(_planned(run, was_spared(run, studies)) for run in unstarted.get(sweep, ())),
            ],
            "strategies": errors_by_strategy(begun.get(sweep, ()), MAX_ERRORS),
        }
        for sweep in begun | unstarted
    ]
    return {"sweeps": sweeps}


def run_state(run: RunResult) -> Node:
    ledger = run.ledger()
    return {
        "run": run.name,
        "path": str(run.path),
        "status": run.status,
        "error": run.error,
        "ended_by": run.ended_by,
        "log": (run.framework or {}).get("log"),
        "budget": _limits(run.config),
        "trials": ledger.trials,
        "spend": {unit: ledger.total(unit) for unit in ledger.spend._fields},
        "outcomes": dict(ledger.outcomes.most_common()),
        "valid_rate": ledger.valid_rate,
        "initial_score": run.initial_score,
        "best_score": run.best_score,
        "best_step": run.best_step,
        "test_score": run.test_score,
    }


def _planned(run: UnstartedRun, is_spared: bool) -> Node:
    return {
        "run": run.path.name,
        "path": str(run.path),
        "status": "not needed" if is_spared else "not started",
        "budget": _limits(run.config),
    }


def _limits(config: Node) -> dict[str, float]:
    return {unit: limit for unit, limit in config.get("budget", {}).items() if limit is not None}


def errors_by_strategy(runs: Sequence[RunResult], limit: int) -> list[Node]:
    """A strategy's runs are counted together, whatever their problem and seed."""
    modes, models = {run.sampler_mode for run in runs}, {run.model for run in runs}

    def strategy(run: RunResult) -> str:
        words = [run.sampler_type]
        if len(modes) > 1:
            words.append(run.sampler_mode)
        if len(models) > 1:
            words.append(run.model)
        swept = {key: value for key, value in run.swept.items() if not key.startswith("problem.")}
        return " ".join([*words, *(_setting(key, value) for key, value in swept.items())])

    return [
        {
            "strategy": name,
            "trials": sum(len(run.steps) for run in members),
            "failed": sum(has_failed(step) for run in members for step in run.steps),
            "outcomes": dict(Counter(step.outcome for run in members for step in run.steps)),
            "errors": [
                {
                    "outcome": group.outcome,
                    "message": group.message,
                    "count": group.count,
                    "example": {"run": group.example.run, "index": group.example.index},
                }
                for group in commonest_errors(members, limit)
            ],
        }
        for name, members in grouped(runs, strategy).items()
    ]


def _setting(key: str, value: object) -> str:
    text = value if isinstance(value, str) else json.dumps(value)
    return f"{key}={PurePath(text).name if key.endswith('_file') else text}"


def overview_text(document: Node) -> str:
    return "\n\n".join("\n".join(_sweep_lines(sweep)) for sweep in document["sweeps"])


def _sweep_lines(sweep: Node) -> Iterator[str]:
    runs = sweep["runs"]
    statuses = Counter(run["status"] for run in runs)
    counts = ", ".join(f"{count} {status}" for status, count in statuses.items())
    yield one_line(f"{sweep['sweep']}: {counted(len(runs), 'run')}, {counts}.")
    rows = [_row(run) for run in runs if run["status"] != "not needed"]
    columns = max(rows, key=len)  # A run that has not begun lacks most of them.
    headers = [name for name in columns if any(row.get(name, "-") != "-" for row in rows)]
    yield ""
    yield table(headers, ([row.get(name, "-") for name in headers] for row in rows))
    failed = grouped((run for run in runs if run.get("error")), lambda run: run["error"])
    for error, alike in failed.items():
        others = f" and {len(alike) - 1} more" if alike[1:] else ""
        yield one_line(f"{alike[0]['run']}{others} failed. {error}")
    for run in runs:
        if ending := early_end(run):
            yield plain(f"{run['run']} finished early. {ending}")
    if lines := error_lines(sweep["strategies"]):
        yield from ["", *lines]


def early_end(state: Node) -> str | None:
    """For a `run_state` whose framework stopped before its budget did: how, and its last words."""
    if state.get("ended_by") not in EARLY_ENDS:
        return None
    last_words = (state["log"] or "").rstrip().splitlines()[-LOG_LINES:]
    return "\n  ".join([f"Its command {EARLY_ENDS[state['ended_by']]}.", *last_words])


def _row(run: Node) -> dict[str, object]:
    known = {"run": run["run"], "status": run["status"]}
    if "spend" not in run:
        return known
    spent = (
        f"{_amount(run['spend'][unit])}/{_amount(limit)} {unit}" for unit, limit in run["budget"].items()
    )
    return known | {
        "spent": ", ".join(spent),
        "valid": percent(run["valid_rate"]),
        "initial": number(run["initial_score"]),
        "best": number(run["best_score"]),
        "at step": {None: "-", INITIAL: "initial"}.get(run["best_step"], run["best_step"]),
        "test": number(run["test_score"]),
    }


def _amount(value: float | None) -> str:
    return str(value) if isinstance(value, int) else number(value)


def error_lines(strategies: Sequence[Node]) -> list[str]:
    """For `errors_by_strategy`. Empty when no trial failed."""
    lines = []
    for strategy in strategies:
        failed, errors = strategy["failed"], strategy["errors"]
        if not failed:
            continue
        lines.append(
            one_line(f"{strategy['strategy']}: {failed:,} of {counted(strategy['trials'], 'trial')} failed")
        )
        rows = [
            [
                f"{error['count']:,}",
                error["outcome"],
                "{run} {index}".format(**error["example"]),
                error["message"],
            ]
            for error in errors
        ]
        if rest := failed - sum(error["count"] for error in errors):
            rows.append([f"{rest:,}", "other", "", ""])
        lines += [f"  {line}" for line in table(["count", "outcome", "example", "error"], rows).splitlines()]
    return lines
