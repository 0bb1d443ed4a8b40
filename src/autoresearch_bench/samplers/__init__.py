"""The built-in search strategies. docs/samplers.md explains each."""

from autoresearch_bench.samplers.builtin.ab_mcts import AbMctsSampler
from autoresearch_bench.samplers.builtin.aide import AideSampler
from autoresearch_bench.samplers.builtin.eoh import EohSampler
from autoresearch_bench.samplers.builtin.epsilon_greedy import EpsilonGreedySampler
from autoresearch_bench.samplers.builtin.halving import HalvingSampler
from autoresearch_bench.samplers.builtin.islands import IslandsSampler
from autoresearch_bench.samplers.builtin.iterative import IterativeSampler
from autoresearch_bench.samplers.builtin.map_elites import MapElitesSampler
from autoresearch_bench.samplers.builtin.puct import PuctSampler
from autoresearch_bench.samplers.builtin.random_search import RandomSampler
from autoresearch_bench.samplers.builtin.reevo import ReEvoSampler
from autoresearch_bench.samplers.builtin.sequential import SequentialSampler

__all__ = [
    "AbMctsSampler",
    "AideSampler",
    "EohSampler",
    "EpsilonGreedySampler",
    "HalvingSampler",
    "IslandsSampler",
    "IterativeSampler",
    "MapElitesSampler",
    "PuctSampler",
    "RandomSampler",
    "ReEvoSampler",
    "SequentialSampler",
]
