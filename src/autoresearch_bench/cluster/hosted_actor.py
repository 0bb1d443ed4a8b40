"""The Ray actor that holds an object of a higher layer's, such as the runner of a framework."""

import pickle
from typing import Any

from autoresearch_bench.core import BenchError


class HostedActor:
    """Ray passes bytes as they are, which costs less than its own serialiser."""

    def __init__(self) -> None:
        self._object: Any = None

    async def create(self, kind: bytes) -> None:
        self._object = pickle.loads(kind)()

    async def ping(self) -> None:
        return

    async def call(self, pickled: bytes) -> bytes:
        """Awaits a method. A `BenchError` is returned, since Ray would add a traceback to its message."""
        method, arguments = pickle.loads(pickled)
        try:
            return pickle.dumps(await getattr(self._object, method)(*arguments))
        except BenchError as error:
            return pickle.dumps(error)
