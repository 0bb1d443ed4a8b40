"""AB-MCTS-A, after TreeQuest (github.com/SakanaAI/treequest)."""

from __future__ import annotations

import math
import random
from bisect import bisect_right, insort
from collections import defaultdict
from dataclasses import dataclass, field

from pydantic import PositiveInt

from autoresearch_bench import Program, Proposal, Sampler, Trial

PRIOR_VARIANCE = 0.1


@dataclass(eq=False)
class _Node:
    """A program in the tree. Its lists hold fitnesses, not rewards, since every score moves the ranks."""

    program: Program
    error: str | None = None
    parent: _Node | None = None
    children: list[_Node] = field(default_factory=list)
    subtree: list[float] = field(default_factory=list)
    """The node and its descendants."""
    wider: list[float] = field(default_factory=list)
    """TreeQuest's GEN: the trials made from it."""
    deeper: list[float] = field(default_factory=list)
    """TreeQuest's CONT: the trials made from its descendants."""


class AbMctsSampler(Sampler):
    """Grows a tree of programs. At each node, Thompson sampling chooses to add a child or go deeper."""

    def __init__(self, *, models: tuple[str, ...] = (), width: PositiveInt = 5) -> None:
        self.models = models
        self.width = width

    def start(self, initial: Program) -> None:
        self._root = _Node(initial)
        self._nodes = {initial.index: self._root}
        self._ranked = [] if initial.score is None else [initial.fitness]
        self._by_model: dict[str | None, list[float]] = defaultdict(list)

    def ask(self, rng: random.Random) -> Proposal:
        node = self._root
        while node.children and self._draw(node.wider, rng) < self._draw(node.deeper, rng):
            node = max(node.children, key=lambda child: self._draw(child.subtree, rng))
        return Proposal(
            parents=[node.program],
            errors=[node.error] if node.error else [],
            model=max(self.models, key=lambda model: self._draw(self._by_model[model], rng), default=None),
        )

    def tell(self, trial: Trial) -> None:
        assert isinstance(trial.proposal, Proposal), "it asks for nothing else"
        node = self._nodes[trial.proposal.parents[-1].index]
        if trial.program:
            self._nodes[trial.index] = _Node(trial.program, trial.error, node, subtree=[trial.fitness])
            node.children.append(self._nodes[trial.index])
        if trial.score is not None:
            insort(self._ranked, trial.fitness)
        self._by_model[trial.model].append(trial.fitness)
        node.wider.append(trial.fitness)
        while node.parent:
            node.subtree.append(trial.fitness)
            node = node.parent
            node.deeper.append(trial.fitness)

    def _draw(self, fitnesses: list[float], rng: random.Random) -> float:
        """Draws a mean reward from the normal-inverse-chi-squared posterior. The prior is one reward of 0."""
        rewards = [0.0, *map(self._reward, fitnesses)]
        mean = sum(rewards) / len(rewards)
        scatter = PRIOR_VARIANCE + sum((reward - mean) ** 2 for reward in rewards)
        variance = scatter / 2 / rng.gammavariate(len(rewards) / 2, 1)
        return rng.gauss(mean, math.sqrt(variance / len(rewards)))

    def _reward(self, fitness: float) -> float:
        """Turns a fitness into a reward by its rank: 1 for the best program, and 0 for a failure.

        It is cubed, so that a middling program earns little. Otherwise going wider, which earns a middling
        reward, would nearly always beat an untried way down, whose prior mean is 0.
        """
        return (bisect_right(self._ranked, fitness) / max(1, len(self._ranked))) ** 3
