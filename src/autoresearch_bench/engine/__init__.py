"""Carries out one run within its budget: it asks a searcher for trials, and meters and journals each one.

Start reading at run.py. core/protocols.py states what the engine expects of a model, an evaluator and a
searcher.
"""

from .bill import ALLOWANCE, billed_limits, room_for_probes
from .budget import MAX_IDLE
from .meter import CallSpec, Meter, evaluation_seeds
from .quotes import Quoter
from .run import Run
from .scoring import evaluate_all, find_problem
from .spec import ModelService, ReplayMismatch, RunSpec, Services, StaleTrials
