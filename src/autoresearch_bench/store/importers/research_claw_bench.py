"""Reads ResearchClawBench workspaces. Each is a sweep of one run, without trials."""

from datetime import datetime
from pathlib import Path
from typing import Annotated, Literal, TypeVar

from pydantic import BeforeValidator, ConfigDict, Field

from autoresearch_bench.config import Choice, Float, OneOrMany, Settings, read_json, validate
from autoresearch_bench.core import BenchError, digest
from autoresearch_bench.store.results.run_result import RunResult

META = "_meta.json"
SCORE = "_score.json"

_JUDGE_FAILURES = ("scoring failed", "failed to parse scoring response")


class _Fields(Settings):
    model_config = ConfigDict(extra="ignore", str_strip_whitespace=True)


def _local_time(text: object) -> float:
    try:
        return datetime.strptime(str(text).strip(), "%Y%m%d_%H%M%S").timestamp()
    except (ValueError, OverflowError):
        raise ValueError("should be a time such as 20250131_235900") from None


class _Meta(_Fields):
    task_id: Annotated[str, Field(min_length=1)]
    timestamp: Annotated[float, BeforeValidator(_local_time)]
    status: Choice[Literal["running", "completed", "failed"]]
    run_id: str | None = None
    agent_name: str | None = None
    model: str | None = None
    duration_seconds: Annotated[Float, Field(ge=0, lt=1e9)] | None = None


class _Item(_Fields):
    score: Float | None = None
    reasoning: str | None = None


class _Score(_Fields):
    total_score: Annotated[Float, Field(ge=0, le=100)]
    items: OneOrMany[_Item] = ()

    @property
    def judge_failed(self) -> bool:
        reasons = (item.reasoning or "" for item in self.items if not item.score)
        return any(reason.lower().rstrip(".") in _JUDGE_FAILURES for reason in reasons)


File = TypeVar("File", _Meta, _Score)


def read_workspace(folder: Path) -> RunResult:
    """Reads one workspace. A run whose agent or judge failed has no score."""
    meta = _read(_Meta, _find(folder, META) or folder / META)
    score = _read(_Score, path) if (path := _find(folder, SCORE)) else None
    error = None
    if meta.status == "failed":
        error = "The agent failed."
    elif score and score.judge_failed:
        error = "The judge failed, so the score is no evidence."
    name = meta.run_id or folder.resolve().name
    run_id = digest("workspace", name, meta.task_id, meta.agent_name)
    best_score = score.total_score if score and not error else None
    return RunResult(
        run_id=run_id,
        name=name,
        status="interrupted" if meta.status == "running" else "failed" if error else "finished",
        error=error,
        sampler_type=meta.agent_name or "",
        sampler_mode="",
        model=meta.model or "",
        problem=meta.task_id,
        seed=0,
        maximize=True,
        initial_score=None,
        best_score=best_score,
        best_step=None,
        best_code="",
        sweep=name,
        sweep_id=run_id,
        started_at=meta.timestamp,
        ended_at=None if meta.status == "running" else meta.timestamp + (meta.duration_seconds or 0),
        fingerprint=digest(run_id, best_score),
        config={},
        steps=[],
        path=folder,
        foreign=True,
    )


def _find(folder: Path, name: str) -> Path | None:
    """Finds a file by its name in any case, such as `_score.JSON`."""
    found = sorted(path for path in folder.iterdir() if path.name.lower() == name)
    if len(found) > 1:
        raise BenchError(f"{folder} has both {found[0].name} and {found[1].name}. Keep one.")
    return found[0] if found else None


def _read(schema: type[File], path: Path) -> File:
    fields = read_json(path)
    if not isinstance(fields, dict):
        raise BenchError(f"{path} should hold one JSON object.")
    return validate(schema, fields, lambda _: str(path))
