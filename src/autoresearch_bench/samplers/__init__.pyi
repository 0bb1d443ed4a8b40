from .base import Sampler as Sampler
from .builtin.ab_mcts import AbMctsSampler as AbMctsSampler
from .builtin.aide import AideSampler as AideSampler
from .builtin.eoh import EohSampler as EohSampler
from .builtin.epsilon_greedy import EpsilonGreedySampler as EpsilonGreedySampler
from .builtin.halving import HalvingSampler as HalvingSampler
from .builtin.islands import IslandsSampler as IslandsSampler
from .builtin.iterative import IterativeSampler as IterativeSampler
from .builtin.map_elites import MapElitesSampler as MapElitesSampler
from .builtin.puct import PuctSampler as PuctSampler
from .builtin.random_search import RandomSampler as RandomSampler
from .builtin.reevo import ReEvoSampler as ReEvoSampler
from .builtin.sequential import SequentialSampler as SequentialSampler
from .code_hash import source_hash as source_hash
from .contract_check import check_sampler as check_sampler
from .identity import sampler_files as sampler_files, sampler_hash as sampler_hash
from .loading import build_sampler as build_sampler, plugin_settings as plugin_settings
from .validation import check_request as check_request, error_location as error_location
