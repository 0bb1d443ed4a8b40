"""Turns whatever an evaluator returned into a finite score, or a reason why there is none."""

import math
from collections.abc import Callable, Mapping, Sequence
from itertools import islice
from typing import Any, NamedTuple

MAX_TEXT = 2000
_MAX_ITEMS = 100
_MAX_DEPTH = 6
_METRICS_SIZE = 16_000
_SHORTEST_ENTRY = 100
_GAP = " [...] "


class EvaluatorResult(NamedTuple):
    """How a job ended, unless with an output. It crosses the job's socket as a JSON list, in this order."""

    outcome: str
    score: float | None = None
    error: str | None = None
    metrics: Any = None
    feedback: str | None = None
    instance_scores: Sequence[float] = ()


def from_evaluator(result: object) -> EvaluatorResult:
    """Reads `{score, valid, error, metrics, feedback}`."""
    if not isinstance(result, Mapping):
        return not_a_dict(result, "'score' and 'valid'")
    return _without_feedback(result)._replace(feedback=as_feedback(result.get("feedback")))


def _without_feedback(result: Mapping[str, Any]) -> EvaluatorResult:
    metrics, valid, error = result.get("metrics"), _native(result.get("valid")), result.get("error")
    if metrics is not None and not isinstance(metrics, Mapping):
        return EvaluatorResult("invalid", error="The evaluator's 'metrics' must be a dict.")
    if valid not in (True, False):
        return EvaluatorResult("invalid", error="The evaluator's result needs 'valid': True or False.")
    if not valid:
        reason = "" if error is None else str(error)
        return EvaluatorResult(
            "invalid", None, reason or "The evaluator rejected the output.", strict_json(metrics)
        )
    return scored(result.get("score"), "score", metrics)


def as_feedback(value: object) -> str | None:
    """Formats feedback as bounded text. A mapping, such as OpenEvolve's artifacts, gets a line an entry."""
    if isinstance(value, Mapping):
        texts = {name: text for name, item in value.items() if (text := as_feedback(item))}
        # Long entries share the room that short ones leave, so that one log cannot crowd out the rest.
        room = MAX_TEXT - sum(len(f"{name}: \n") for name in texts)
        for done, name in enumerate(sorted(texts, key=lambda name: len(texts[name]))):
            texts[name] = _shortened(texts[name], max(room // (len(texts) - done), _SHORTEST_ENTRY))
            room -= len(texts[name])
        value = "\n".join(f"{name}: {text}" for name, text in texts.items())
    if isinstance(value, bytes):
        value = value.decode(errors="replace")
    return None if value is None else _shortened(str(value).strip(), MAX_TEXT) or None


def _shortened(text: str, limit: int) -> str:
    """Cuts out the middle: a log says most where it begins and where it ends."""
    half = (limit - len(_GAP)) // 2
    return text if len(text) <= limit else f"{text[:half]}{_GAP}{text[-half:]}"


def not_a_dict(result: object, keys: str) -> EvaluatorResult:
    return EvaluatorResult(
        "invalid", error=f"The evaluator returned {type(result).__name__}, not a dict with {keys}."
    )


def scored(value: object, key: str, metrics: object) -> EvaluatorResult:
    score = number(value)
    if score is not None and math.isfinite(score):
        return EvaluatorResult("scored", score, None, strict_json(metrics))
    if value is None:
        reason = f"The evaluator's result has no '{key}'."
    elif score is None:
        reason = f"The evaluator's '{key}' is of type {type(value).__name__}, not a number."
    else:
        reason = f"The evaluator's '{key}' is {score}, not a finite number."
    return EvaluatorResult("invalid", None, reason, strict_json(metrics))


def number(value: Any) -> float | None:
    value = _native(value)
    if isinstance(value, bool | complex) or not hasattr(value, "__float__"):
        return None
    try:
        return float(value)
    except OverflowError:
        return math.inf if value > 0 else -math.inf
    except (TypeError, ValueError):
        return None


def _native(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else value


def strict_json(metrics: object, clean: Callable[[str], str] = str) -> dict[str, Any]:
    """Converts metrics to standard JSON, cut to a size that a journal can hold for every trial."""
    room = _METRICS_SIZE

    def convert(value: Any, depth: int) -> Any:
        nonlocal room
        room -= 8
        value = _native(value)
        if value is None or isinstance(value, bool) or (type(value) is int and abs(value) < 2**63):
            return value
        if isinstance(value, str):
            text = clean(value[: max(min(MAX_TEXT, room), 100)])
            room -= len(text)
            return text
        if isinstance(value, Mapping) and depth < _MAX_DEPTH:
            # A long list must not crowd out the plain figures that follow it.
            pairs = islice(value.items(), _MAX_ITEMS if depth else 2 * _MAX_ITEMS)
            return {convert(str(k), depth): convert(v, depth + 1) for k, v in pairs if room > 0 or not depth}
        if isinstance(value, list | tuple | set | frozenset | range) and depth < _MAX_DEPTH:
            return [convert(item, depth + 1) for item in islice(value, _MAX_ITEMS) if room > 0]
        figure = number(value)
        return figure if figure is not None and math.isfinite(figure) else None

    converted: dict[str, Any] = convert(metrics, 0) if isinstance(metrics, Mapping) else {}
    return converted
