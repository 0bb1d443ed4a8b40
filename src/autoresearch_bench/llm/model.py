"""The engine's `Model`: one run's settings, on a pool that several runs may share."""

from __future__ import annotations

from dataclasses import dataclass

from autoresearch_bench.config.settings import ModelConfig
from autoresearch_bench.core.protocols import ModelRequest, ModelResponse
from autoresearch_bench.llm.apis.chat import probe_body, request_body
from autoresearch_bench.llm.pool import ModelPool
from autoresearch_bench.llm.request import ChatRequest


@dataclass(frozen=True)
class PooledModel:
    pool: ModelPool
    settings: ModelConfig

    async def complete(self, request: ModelRequest) -> ModelResponse | None:
        chat = ChatRequest(
            body=request_body(self.settings, request.messages, request.seed, request.sampling),
            probe=probe_body(self.settings, request.messages),
            priority=request.priority,
            wanted=request.wanted,
            on_overspend=request.on_overspend,
        )
        if (exchange := await self.pool.complete(chat)) is None:
            return None
        parameters = {name: value for name, value in exchange.body.items() if name != "messages"}
        return ModelResponse(parameters, exchange.reply)
