"""The retry policy for one request: its next body, its backoff, and whether it or the server is at fault.

A request is blamed only for failing between two health checks that its server passes:

    retries exhausted -> check -> fails again -> fails with another seed -> check -> refused

A check that fails means an outage. The request then goes back to its own seed, and waits.
"""

import math
import random
import time
from typing import Any

from autoresearch_bench.config import ModelConfig
from autoresearch_bench.core import derive_seed
from autoresearch_bench.llm.failures import Failure

_FIRST_BACKOFF_S = 0.5
_LONGEST_BACKOFF_S = 8.0
# Attempts between the two checks, with the request's own seed and then with another. An error is tried often,
# so that a server that fails at random changes no trial. The others have had all of model.outage_s by then.
_TRIES_BETWEEN_CHECKS = {"error": (5, 2), "unavailable": (2, 1)}


class Retries:
    """Tracks one request's failures.

    After each one: `count` it, call `is_to_blame` if it `needs_health_check`, and wait `backoff_s`.
    """

    def __init__(self, model: ModelConfig, body: dict[str, Any]) -> None:
        self.failures = 0
        self.exhausted_at: float | None = None
        """When model.max_retries ran out, and the wait for model.outage_s began."""
        self._model = model
        self._body = body
        self._retries = 0
        self._tries_left: int | None = None
        """Until the second health check. None before the first has passed."""
        self._reseeded_tries = 0
        """How many of the last of those have another seed."""

    @property
    def body(self) -> dict[str, Any]:
        """The body of the next attempt."""
        if self._tries_left is not None and self._tries_left <= self._reseeded_tries and "seed" in self._body:
            return {**self._body, "seed": derive_seed(self._body["seed"], "retry")}
        return self._body

    @property
    def outage_left_s(self) -> float:
        """What is left of model.outage_s."""
        if self.exhausted_at is None:
            return math.inf
        return self.exhausted_at + self._model.outage_s - time.monotonic()

    def count(self, failure: Failure) -> None:
        self.failures += 1
        if self._tries_left is not None and failure.kind in _TRIES_BETWEEN_CHECKS:
            self._tries_left -= 1
            self._reset_retries()
            return
        if self._retries >= self._model.max_retries:
            self.exhausted_at = self.exhausted_at or time.monotonic()
        self._retries += 1

    def needs_health_check(self, failure: Failure, *, has_ever_replied: bool) -> bool:
        """Whether it now matters if the server answers other requests."""
        if self._tries_left is not None:
            return self._tries_left == 0
        if failure.kind == "unavailable":
            # A probe is quick, so it cannot show that a real reply fits in model.timeout_s.
            return has_ever_replied and self.outage_left_s <= 0
        return failure.kind == "error" and self.exhausted_at is not None

    def is_to_blame(self, failure: Failure, *, server_is_healthy: bool) -> bool:
        """Records a health check, and returns whether it is the second in a row that the server passed."""
        if not server_is_healthy:
            self._tries_left = None
            return False
        if self._tries_left is not None:
            return True
        same_seed_tries, self._reseeded_tries = _TRIES_BETWEEN_CHECKS[failure.kind]
        self._tries_left = same_seed_tries + self._reseeded_tries
        self._reset_retries()
        return False

    def backoff_s(self) -> float:
        """Returns the pause before the next attempt: exponential, with jitter, and within model.outage_s."""
        longest = min(_FIRST_BACKOFF_S * 2 ** min(self._retries - 1, 10), _LONGEST_BACKOFF_S)
        return float(min(longest * random.uniform(0.5, 1), self.outage_left_s))

    def _reset_retries(self) -> None:
        self._retries, self.exhausted_at = 0, None
