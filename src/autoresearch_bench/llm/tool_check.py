"""Checks that a server calls tools in an agent's API, with a request of about a hundred tokens."""

from typing import Any

from autoresearch_bench.config import ModelConfig
from autoresearch_bench.core import CUT_OFF, ApiName, BenchError
from autoresearch_bench.llm.allowance import Probe
from autoresearch_bench.llm.apis.protocol import APIS
from autoresearch_bench.llm.endpoint import Endpoint
from autoresearch_bench.llm.failures import Failure, advice_on_settings
from autoresearch_bench.llm.sizes import with_limit_named

_PROMPT = "Call the tool `ready` now."
_TRIES = 3
_MAX_TOKENS = 2000
_READY = {"name": "ready", "description": "Reports that you are ready."}
_SCHEMA = {"type": "object", "properties": {"note": {"type": "string"}}}
_TOOLS: dict[ApiName, dict[str, Any]] = {
    "chat": {"tools": [{"type": "function", "function": {**_READY, "parameters": _SCHEMA}}]},
    "responses": {"tools": [{"type": "function", **_READY, "parameters": _SCHEMA}]},
    "messages": {"tools": [{**_READY, "input_schema": _SCHEMA}]},
}
_NO_SUCH_ROUTE = (404, 405, 501)
_TURN_IT_ON = (
    "vLLM needs --enable-auto-tool-choice and the model's --tool-call-parser, and llama.cpp needs --jinja."
)


async def check_tool_calling(endpoint: Endpoint, model: ModelConfig, agent: str, probe: Probe) -> None:
    """Raises BenchError if the server refuses tools, or its model calls none.

    An outage, or a reply that is cut off, shows no mistake. The runs then deal with it as with any other.
    """
    api = APIS[endpoint.api]
    # The run's own sampling settings are judged by its first request.
    sampling = {"temperature": None, "top_p": None, "max_tokens": min(model.max_tokens, _MAX_TOKENS)}
    for seed in range(_TRIES):
        body = api.request_body(
            model, [{"role": "user", "content": _PROMPT}], seed, sampling | _TOOLS[endpoint.api]
        )
        if (result := await probe(endpoint, body)) is None:
            return
        if isinstance(result, Failure):
            _raise_if_lasting(result, body, endpoint, agent)
            return
        if result.tool_calls or with_limit_named(result, body).finish_reason in CUT_OFF:
            return
        answer = result.content or ""
    raise BenchError(
        f"`{agent}` needs tool calling, and `{model.name}` at {endpoint} called no tool when asked to, "
        f"{_TRIES} times. It answered {answer[:200]!r}. {_TURN_IT_ON} "
        "Or use a model that was trained to call tools."
    )


def _raise_if_lasting(failure: Failure, body: dict[str, Any], endpoint: Endpoint, agent: str) -> None:
    cause = failure.cause.rstrip(".")
    if failure.status in _NO_SUCH_ROUTE:
        raise BenchError(
            f"`{agent}` needs the API `{endpoint.api}`, and {endpoint} does not answer POST "
            f"/{APIS[endpoint.api].PATH} ({cause}). Use a server that does, as vLLM and llama.cpp do, "
            f"or leave `{agent}` out. Requests are not translated, since that would change the agent."
        )
    # llama.cpp refuses tools with a 500.
    if not failure.transient or (failure.status == 500 and "tool" in cause.lower()):
        settings = {name: value for name, value in body.items() if name not in ("tools", "input")}
        advice = f" {_TURN_IT_ON}" if "tool" in cause.lower() else advice_on_settings(cause, settings)
        raise BenchError(
            f"`{agent}` needs tool calling, and {endpoint} refused a request with a tool ({cause}).{advice}"
        )
