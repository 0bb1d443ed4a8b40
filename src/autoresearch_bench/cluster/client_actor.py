"""What runs in a client actor: one pooled client, and the requests that it has in flight."""

from __future__ import annotations

import asyncio
import gc
import pickle

from autoresearch_bench.core.records import Reply
from autoresearch_bench.llm.failures import Failure


class RequestsLost(Exception):
    """The actor was restarted between two calls."""


class ClientActor:
    def __init__(self) -> None:
        from autoresearch_bench.llm.client import Client  # Here, so that the driver never imports `openai`.

        self._client = Client()
        self._requests: dict[int, asyncio.Task[Reply | Failure]] = {}
        gc.freeze()

    async def ping(self) -> None:
        return

    async def exchange(self, pickled: bytes) -> bytes:
        """Starts the new requests. Once one of those awaited has ended, it returns all that have, by number.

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
