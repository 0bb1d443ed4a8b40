"""Replies, evaluations, and the terms that describe a trial."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

Mode = Literal["full_rewrite", "edit", "search_replace"]
Status = Literal["finished", "failed", "interrupted"]
Outcome = Literal[
    "scored",
    "invalid",
    "crashed",
    "timeout",
    "memory",
    "no_code",
    "truncated",
    "edit_failed",
    "context_overflow",
    "refused",
    "answered",
    "build_failed",
]
Kind = Literal["proposal", "question", "candidate"]
"""A proposal is a call and an evaluation, a question is a call, and a candidate is an evaluation."""
Message = dict[str, Any]
"""One message of a conversation, as its API has it."""
ApiName = Literal["chat", "responses", "messages"]
"""Chat completions, OpenAI's Responses, or Anthropic's Messages."""
TOKEN_LIMITS = ("max_tokens", "max_completion_tokens", "max_output_tokens")
"""The names that servers have for the limit on a reply's tokens."""
INITIAL = -1
"""The index of the initial program; trials count from 0."""
DEFAULT_MODEL = "default"
"""What a run calls its `model`, beside the names under `models`."""
NOT_EVALUATED: tuple[Outcome, ...] = (
    "no_code",
    "truncated",
    "edit_failed",
    "context_overflow",
    "refused",
    "answered",
)
"""The outcomes of trials that had no program to evaluate."""
CUT_OFF = ("length", "max_tokens", "model_length", "model_context_window_exceeded")
"""The finish reasons of a reply that ended at its token limit."""


def fitness_of(score: float | None, maximize: bool) -> float:
    """Returns the score signed so that higher is better. No score is the worst."""
    if score is None:
        return -math.inf
    return score if maximize else -score


@dataclass(frozen=True)
class Evaluation:
    """The result of evaluating one program. Only the outcome `scored` has a `score`, which is finite."""

    outcome: Outcome
    score: float | None = None
    error: str | None = None
    metrics: Mapping[str, Any] = field(default_factory=dict)
    """The evaluator's own figures, as strict JSON values."""
    seconds: float = 0.0
    node: str | None = None
    guards: tuple[str, ...] = ()
    cpu_s: float | None = None
    """CPU time of the program and its evaluator, with their children. None where it was not measured."""
    feedback: str | None = None
    """What the evaluator has to tell the model."""
    instance_scores: tuple[float, ...] = ()
    """On a problem with instances, the scores whose mean is `score`, in the order of the inputs."""
    waited_s: float | None = None
    """The part of `seconds` in which it lacked its cores, or was suspended. None if not measured."""
    starved: bool = False
    """Whether a busy machine puts the result in doubt: in every try, a timed program lacked its cores."""
    printed: str | None = None
    """The end of what the program printed. It is for the user, and reaches no sampler or prompt."""
    raised_calls: int = 0
    """The calls in which the program raised or was interrupted, and its evaluator went on."""


@dataclass(frozen=True)
class Reply:
    """A server's answer. Token counts are None when it reported none."""

    content: str | None
    reasoning: str | None = None
    finish_reason: str | None = "stop"
    """The server's own, or `context_overflow` or `refused` when it would not answer; then see `error`."""
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    reasoning_tokens: int | None = None
    error: str | None = None
    tool_calls: tuple[Mapping[str, Any], ...] = ()
    """In the form of chat completions, whatever the API."""
    cached_tokens: int | None = None
    """Those of the prompt's tokens that the server read from its cache."""
    reasoning_details: tuple[Mapping[str, Any], ...] = ()
    """OpenRouter's signed reasoning, which a conversation must send back with the reply's tool calls."""
    cache_write_tokens: int | None = None
    """Those that it wrote to its cache."""
    hour_cache_write_tokens: int | None = None
    """Those of the written ones that it keeps for an hour, which costs more."""
    reported_usd: float | None = None
    """The cost, if the server states it."""
    blocks: tuple[Mapping[str, Any], ...] = ()
    """The content blocks of Messages or the output items of Responses, whole, with their signatures."""

    @classmethod
    def empty(cls) -> Reply:
        """Returns the reply of a trial that made no call."""
        return cls(None, finish_reason=None, prompt_tokens=0, completion_tokens=0)

    @property
    def total_tokens(self) -> int | None:
        if self.prompt_tokens is None or self.completion_tokens is None:
            return None
        return self.prompt_tokens + self.completion_tokens
