"""Builds traces in the form that MLflow stores: OpenTelemetry spans, with JSON in their attributes.

They are built here and not by `mlflow.start_span`, which writes one trace at a time, hides a failure, draws
new ids when it is repeated, and sends prompts to whatever collector `OTEL_EXPORTER_OTLP_ENDPOINT` names.
"""

from __future__ import annotations

import json
import re
from typing import Any

from autoresearch_bench.core.hashing import digest
from autoresearch_bench.tracking.backend.records import Trace
from autoresearch_bench.tracking.fields import as_text

_TEXTS = ("error", "feedback", "printed")
_TRIAL_SPAN = f"{1:016x}"
_EVALUATION_SPAN = f"{2:016x}"


def trace_id(run_id: str, trace: Trace) -> str:
    """Returns a deterministic id, so that a trace that is written again replaces itself.

    It begins with the trial's number, since the UI's table shows the start of an id and no name.
    """
    return "tr-" + f"{trace.index:06d}{digest(run_id)}".ljust(32, "0")


def spans_of(run_id: str, trace: Trace) -> list[dict[str, Any]]:
    """Returns a trial's span with the prompt and reply, and a child span with the evaluation."""
    outputs = {key: _literal(value) if key in _TEXTS else value for key, value in trace.evaluation.items()}
    evaluation = {"spanType": "TOOL", "spanInputs": {"code": _literal(trace.code)}, "spanOutputs": outputs}
    tags = {f"traceTag.{key}": value for key, value in {**trace.tags, "mlflow.traceName": trace.name}.items()}
    if trace.chat is None:
        return [_span(run_id, trace, evaluation | tags, is_root=True)]
    messages, reply = trace.chat
    # No model is named: MLflow would look up its price in a catalog on the web.
    chat = {
        "spanType": "CHAT_MODEL",
        "message.format": "openai",
        "spanInputs": {"messages": messages},
        "spanOutputs": {"choices": [{"index": 0, "message": reply}]},
    }
    match trace.tokens:
        case int(read), int(written):
            usage = {"input_tokens": read, "output_tokens": written, "total_tokens": read + written}
            chat["chat.tokenUsage"] = usage
    spans = [_span(run_id, trace, chat | tags, is_root=True)]
    return spans if trace.code is None else [*spans, _span(run_id, trace, evaluation, is_root=False)]


def _span(run_id: str, trace: Trace, attributes: dict[str, Any], *, is_root: bool) -> dict[str, Any]:
    attributes = {**attributes, "traceRequestId": trace_id(run_id, trace)}
    return {
        "trace_id": trace_id(run_id, trace),
        "span_id": _TRIAL_SPAN if is_root else _EVALUATION_SPAN,
        "parent_span_id": None if is_root else _TRIAL_SPAN,
        "name": trace.name if is_root else "evaluation",
        "start_time_unix_nano": trace.started_at * 10**6,
        "end_time_unix_nano": trace.ended_at * 10**6,
        "status": {"code": "ERROR" if trace.error else "OK", "message": as_text(trace.error or "")},
        "attributes": {f"mlflow.{key}": _as_json(value) for key, value in attributes.items()},
    }


def _literal(text: str | None) -> str | None:
    """Puts text in a code fence, since the UI renders it as Markdown."""
    fence = "```" + max(re.findall("`+", text or ""), key=len, default="")
    return text and f"{fence}\n{text.rstrip()}\n{fence}"


def _as_json(value: object) -> str:
    """Encodes JSON without lone surrogates, which a cut-off reply may end in and no database accepts."""
    return json.dumps(value, ensure_ascii=False).encode(errors="replace").decode()
