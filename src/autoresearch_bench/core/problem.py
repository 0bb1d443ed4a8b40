"""A problem: the task, its initial program and its evaluator."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from autoresearch_bench.core.evaluators import Evaluator, Limits


@dataclass(frozen=True)
class Problem:
    id: str
    description: str
    """The task as the model is told it. It never holds the reference value."""
    initial_program: str
    evaluator: Evaluator
    maximize: bool = True
    limits: Limits = field(default_factory=Limits)
    reference: float | None = None
    source: str = ""
    cautions: tuple[str, ...] = ()
    test_parameters: Mapping[str, Any] | None = None
    """All the parameters of the held-out test, if there is one."""

    @property
    def test(self) -> Problem | None:
        """The same problem on its held-out parameters."""
        if self.test_parameters is None:
            return None
        evaluator = replace(self.evaluator, parameters=self.test_parameters)
        return replace(self, evaluator=evaluator, reference=None, test_parameters=None)
