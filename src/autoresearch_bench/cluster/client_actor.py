"""The Ray actor that sends model requests."""

import asyncio
import gc
import pickle

from autoresearch_bench.core import Reply
from autoresearch_bench.llm import Failure


class RequestsLost(Exception):
    """The actor was restarted between two calls."""


class ClientActor:
    """Holds one client with pooled connections, and the requests that it has in flight."""

    def __init__(self) -> None:
        from autoresearch_bench.llm import Client  # Here, so that the driver never imports `openai`.

        self._client = Client()
        self._requests: dict[int, asyncio.Task[Reply | Failure]] = {}
        gc.freeze()

    async def ping(self) -> None:
        return

    async def exchange(self, pickled: bytes) -> bytes:
        """Starts the new requests, waits until an awaited one has ended, and returns all that have.

        Ray passes bytes as they are. Its own serialiser costs more for each object than a request does.
        """
        new, awaited = pickle.loads(pickled)
        for number in awaited:
            if number in new:
                self._requests[number] = asyncio.create_task(self._client.send(*pickle.loads(new[number])))
            elif number not in self._requests:
                raise RequestsLost("it was restarted")
        await asyncio.wait([self._requests[n] for n in awaited], return_when=asyncio.FIRST_COMPLETED)
        return pickle.dumps({n: self._requests.pop(n).result() for n in awaited if self._requests[n].done()})
