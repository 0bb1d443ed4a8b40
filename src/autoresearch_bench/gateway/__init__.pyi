from .relay import Dispatcher as Dispatcher, Event as Event, Relay as Relay
from .server import serving as serving
from .session import GatewaySession as GatewaySession
