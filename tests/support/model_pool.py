"""A model's pool on real HTTP, without a run around it."""

import asyncio
from contextlib import asynccontextmanager

from autoresearch_bench.config.settings import ModelConfig
from autoresearch_bench.core.protocols import ModelRequest
from autoresearch_bench.llm.client import Client
from autoresearch_bench.llm.pool import ModelPool
from autoresearch_bench.llm.server import Server
from tests.support.notes import collecting_notes
from tests.support.scripted_server import MODEL


class Account:
    """Pays for anything, and lists the usage that was reported for no reply."""

    def __init__(self, wanted, overspend):
        self._wanted, self._overspend = wanted, overspend

    async def reserve(self):
        return self._wanted()

    def settle(self, cause, usage):
        if usage and usage.total_tokens:
            self._overspend.append((cause, usage.total_tokens))


class Pool:
    def __init__(self, urls, client, key, overspend, settings):
        self._model = ModelConfig(**{"name": MODEL, "base_url": urls, **settings})
        self._overspend = overspend
        servers = [Server(url, self._model.max_concurrency) for url in urls]
        self._pool = ModelPool(self._model, key, servers, client.send)
        self.connect, self.close = self._pool.connect, self._pool.close

    async def ask(self, seed=0, priority=0, wanted=lambda: True):
        messages = [{"role": "user", "content": "Write a program."}]
        request = ModelRequest(
            messages=messages,
            seed=seed,
            sampling={},
            priority=(priority,),
            wanted=wanted,
            account=Account(wanted, self._overspend),
            api=self._model.api,
        )
        response = await self._pool.complete(request, self._model)
        return response and response.reply


@asynccontextmanager
async def pool_for(*urls, key=None, notes=None, overspend=None, **settings):
    client = Client()
    notes, overspend = ([] if given is None else given for given in (notes, overspend))
    pool = Pool(urls, client, key, overspend, settings)
    try:
        with collecting_notes(notes):
            yield pool
    finally:
        pool.close()
        await client.close()


def complete(*urls, count=1, checked=False, **settings):
    """The replies to `count` requests at once, whose seeds count from 0."""

    async def main():
        async with pool_for(*urls, **settings) as pool:
            if checked:
                await pool.connect()
            return await asyncio.gather(*(pool.ask(seed) for seed in range(count)))

    return asyncio.run(main())


def connect(*urls, **settings):
    complete(*urls, count=0, checked=True, **settings)
