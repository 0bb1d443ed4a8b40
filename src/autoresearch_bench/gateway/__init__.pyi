from .server import serving as serving
from .session import GatewaySession as GatewaySession
