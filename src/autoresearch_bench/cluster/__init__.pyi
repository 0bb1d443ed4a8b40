from .actor_pool import ActorPool as ActorPool
from .clients import ClientActors as ClientActors
from .evaluation_pool import EvaluationPool as EvaluationPool
from .evaluation_queue import EvaluationQueue as EvaluationQueue
from .ray_internals import is_in_job_folder as is_in_job_folder
from .session import RaySession as RaySession
