"""Chooses the trials to trace, and builds their OpenTelemetry spans in the form that MLflow stores.

They are built here and not by `mlflow.start_span`, which writes one trace at a time, hides a failure, draws
new ids when it is repeated, and sends prompts to whatever collector `OTEL_EXPORTER_OTLP_ENDPOINT` names.
"""

import json
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from autoresearch_bench.config import TrackingConfig
from autoresearch_bench.core import INITIAL, digest
from autoresearch_bench.store import (
    Entry,
    ErrorKind,
    RunResult,
    has_failed,
    kind_of,
    readable_messages,
    reply_text,
)
from autoresearch_bench.tracking.fields import MAX_NAME, as_text, ms

FAILURES_PER_KIND = 3
MAX_FAILURES = 30
"""The limit for one run, since an evaluator may word each error differently."""

_EVALUATION_KEYS = ("outcome", "score", "error", "feedback", "printed", "metrics")
_TEXTS = ("error", "feedback", "printed")
_TRIAL_SPAN = f"{1:016x}"
_EVALUATION_SPAN = f"{2:016x}"


def traced_trials(run: RunResult) -> list[int]:
    """Returns the indices of the trials to trace. Each choice depends only on earlier trials."""
    setting = run.config.get("tracking", {}).get("traces", TrackingConfig().traces)
    if setting == "notable":
        return sorted({*_first_failures(run), *(index for index in run.ledger().winners if index != INITIAL)})
    return [step.step for step in run.steps] if setting == "all" else []


def _first_failures(run: RunResult) -> Iterator[int]:
    chosen: Counter[ErrorKind] = Counter()
    for step in filter(has_failed, run.steps):
        if chosen[kind := kind_of(step)] < FAILURES_PER_KIND:
            chosen[kind] += 1
            yield step.step
        if chosen.total() == MAX_FAILURES:
            return


def spans_of(mlflow_id: str, run: RunResult, entry: Entry) -> list[dict[str, Any]]:
    """Returns a trial's span with the prompt and reply, and a child span with the evaluation.

    Both have the evaluation's times, since no call's start is recorded.
    """
    step = run.steps[entry["step"]]
    # Deterministic, so that a trace that is written again replaces itself. It begins with the trial's
    # number, since the UI's table shows the start of an id and no name.
    trace_id = "tr-" + f"{step.step:06d}{digest(mlflow_id)}".ljust(32, "0")
    ended_at = step.at or run.started_at
    error = (step.error or step.outcome) if has_failed(step) else None

    def span(span_id: str, name: str, attributes: dict[str, Any]) -> dict[str, Any]:
        attributes = {**attributes, "traceRequestId": trace_id}
        return {
            "trace_id": trace_id,
            "span_id": span_id,
            "parent_span_id": None if span_id == _TRIAL_SPAN else _TRIAL_SPAN,
            "name": name,
            "start_time_unix_nano": ms(ended_at - (entry.get("execution_time") or 0)) * 10**6,
            "end_time_unix_nano": ms(ended_at) * 10**6,
            "status": {"code": "ERROR" if error else "OK", "message": as_text(error or "")},
            "attributes": {f"mlflow.{key}": _as_json(value) for key, value in attributes.items()},
        }

    name = f"trial {step.step}: " + (step.outcome if step.score is None else f"scored {step.score:.10g}")
    tags = {"run": as_text(run.name, MAX_NAME), "outcome": step.outcome, "mlflow.traceName": name}
    attributes = _chat_attributes(entry) if step.is_call else _evaluation_attributes(entry)
    spans = [span(_TRIAL_SPAN, name, attributes | {f"traceTag.{key}": value for key, value in tags.items()})]
    if step.is_call and entry.get("generated_code") is not None:
        spans.append(span(_EVALUATION_SPAN, "evaluation", _evaluation_attributes(entry)))
    return spans


def _chat_attributes(entry: Entry) -> dict[str, Any]:
    reply = {"role": "assistant", "content": reply_text(entry)}
    if reasoning := entry.get("reasoning_content"):
        reply["reasoning"] = reasoning
    # No model is named: MLflow would look up its price in a catalog on the web.
    chat = {
        "spanType": "CHAT_MODEL",
        "message.format": "openai",
        "spanInputs": {"messages": readable_messages(entry)},
        "spanOutputs": {"choices": [{"index": 0, "message": reply}]},
    }
    match entry:
        case {"prompt_tokens": int(read), "completion_tokens": int(written)}:
            usage = {"input_tokens": read, "output_tokens": written, "total_tokens": read + written}
            chat["chat.tokenUsage"] = usage
    return chat


def _evaluation_attributes(entry: Entry) -> dict[str, Any]:
    keys = [key for key in _EVALUATION_KEYS if entry.get(key) not in (None, {})]
    inputs = {"code": _literal(entry.get("generated_code"))}
    outputs = {key: _literal(entry[key]) if key in _TEXTS else entry[key] for key in keys}
    return {"spanType": "TOOL", "spanInputs": inputs, "spanOutputs": outputs}


def _literal(text: str | None) -> str | None:
    """Puts text in a code fence, since the UI renders it as Markdown."""
    fence = "```" + max(re.findall("`+", text or ""), key=len, default="")
    return text and f"{fence}\n{text.rstrip()}\n{fence}"


def _as_json(value: object) -> str:
    """Encodes JSON without lone surrogates, which a cut-off reply may end in and no database accepts."""
    return json.dumps(value, ensure_ascii=False).encode(errors="replace").decode()
