from .allowance import ProbeAllowance as ProbeAllowance
from .client import Client as Client
from .embedded.files import model_file as model_file
from .embedded.server import EmbeddedServer as EmbeddedServer
from .endpoint import Endpoint as Endpoint
from .failures import Failure as Failure
from .pool import ModelPool as ModelPool, PooledModel as PooledModel
from .queues import Admission as Admission
from .server import Server as Server
from .sizes import most_tokens as most_tokens
