from .clients import ClientActors as ClientActors
from .evaluation_pool import EvaluationPool as EvaluationPool
from .evaluation_queue import EvaluationQueue as EvaluationQueue
from .session import RaySession as RaySession
