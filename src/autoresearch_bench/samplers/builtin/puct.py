"""The PUCT rule of TTT-Discover (github.com/test-time-training/discover), without its training."""

from __future__ import annotations

import math
import random
from collections.abc import Generator
from dataclasses import dataclass

from pydantic import NonNegativeFloat, PositiveInt

from autoresearch_bench import Program, Proposal, Sampler, Trial
from autoresearch_bench.samplers.arguments import from_fields


@dataclass(eq=False)
class _Node:
    program: Program
    parent: _Node | None = None
    visits: int = 0
    """Trials made from it or from its descendants."""
    best_child: float | None = None

    def lineage(self) -> list[_Node]:
        """Returns the node and then its ancestors."""
        nodes = [self]
        while parent := nodes[-1].parent:
            nodes.append(parent)
        return nodes


@from_fields
class PuctSampler(Sampler):
    """Selects parents by their best child's score, plus an exploration bonus for few visits."""

    exploration: NonNegativeFloat = 1.0
    parents_per_step: PositiveInt = 2
    samples_per_parent: PositiveInt = 4
    children_kept: PositiveInt = 2
    buffer_size: PositiveInt = 1000

    def search(self, initial: Program, rng: random.Random) -> Generator[list[Proposal], list[Trial], None]:
        self._root = _Node(initial)
        self._buffer = [self._root]
        while True:
            parents = [node for node in self._select() for _ in range(self.samples_per_parent)]
            trials = yield [Proposal([parent.program]) for parent in parents]
            for parent, trial in zip(parents, trials, strict=True):
                self._update(parent, trial)

    def _select(self) -> list[_Node]:
        """Selects the nodes with the highest PUCT scores, of which none descends from another."""
        picked: list[_Node] = []
        for node in self._by_puct_score():
            if not any(node in other.lineage() or other in node.lineage() for other in picked):
                picked.append(node)
            if len(picked) == self.parents_per_step:
                break
        return picked

    def _by_puct_score(self) -> list[_Node]:
        ranked = sorted(self._buffer, key=lambda node: node.program.fitness, reverse=True)
        found = [node.program.fitness for node in ranked if node is not self._root]
        spread = found[0] - found[-1] if found else 0.0
        size = len(ranked)
        puct_scores = {}
        for rank, node in enumerate(ranked):
            prior = (size - rank) / (size * (size + 1) / 2)
            bonus = self.exploration * prior * math.sqrt(1 + self._root.visits) / (1 + node.visits)
            value = node.program.fitness if node.best_child is None else node.best_child
            # While all scores are equal the spread is zero, and the bonus alone decides.
            puct_scores[node] = (value + spread * bonus, bonus)
        return sorted(ranked, key=puct_scores.__getitem__, reverse=True)

    def _update(self, parent: _Node, trial: Trial) -> None:
        for node in parent.lineage():
            node.visits += 1
        if trial.program is None or trial.score is None:
            return
        if parent.best_child is None or trial.fitness > parent.best_child:
            parent.best_child = trial.fitness
        if all(node.program.code != trial.program.code for node in self._buffer):
            self._buffer.append(_Node(trial.program, parent))
            self._keep_best([node for node in self._buffer if node.parent is parent], self.children_kept)
            self._keep_best(self._buffer[1:], self.buffer_size)

    def _keep_best(self, nodes: list[_Node], count: int) -> None:
        for node in sorted(nodes, key=lambda node: node.program.fitness, reverse=True)[count:]:
            self._buffer.remove(node)
