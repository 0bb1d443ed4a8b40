"""Checks a server before a sweep, so that a wrong address, key or name is reported before anything is spent.

`GET /models` costs nothing, and usually settles it. Hosted services may have no such list, refuse the key for
it, or leave out names that work. Then one probe decides, which is free unless the settings are right.

The check runs in the driver before Ray starts, so it uses httpx2 directly, without the slow `openai` import.
"""

import difflib
from dataclasses import dataclass
from typing import Any

import httpx2

from autoresearch_bench.config import ModelConfig
from autoresearch_bench.core import TOKEN_LIMITS, BenchError, Reply
from autoresearch_bench.llm import http
from autoresearch_bench.llm.allowance import Probe
from autoresearch_bench.llm.apis.protocol import APIS, probe_body
from autoresearch_bench.llm.apis.replies import MALFORMED, parse_json
from autoresearch_bench.llm.endpoint import Endpoint
from autoresearch_bench.llm.failures import Failure, advice_on_settings, error_text

_LISTING_TIMEOUT_S = 10
_MODELS_SHOWN = 30

Listing = dict[str, dict[str, Any]]
"""A server's entry for each model, by its name and by its aliases."""


@dataclass(frozen=True)
class Ready:
    is_listed: bool
    weights: str | None = None
    """What the server says of the weights behind the model's name."""
    context: int | None = None


@dataclass(frozen=True)
class Unavailable:
    cause: str
    responded: bool
    """The server is up but unhealthy, as while it loads a model or sheds load."""


async def list_models(endpoint: Endpoint) -> Listing | Unavailable:
    """Fetches the server's models. The listing is empty if the server is up and gives none."""

    async def get() -> tuple[int, bytes]:
        async with _client(endpoint) as client, client.stream("GET", endpoint.url_of("models")) as response:
            return response.status_code, (await http.read_body(response))[0]

    result = await http.attempt(endpoint, get(), _LISTING_TIMEOUT_S, f"{_LISTING_TIMEOUT_S} s")
    if isinstance(result, Failure):
        return Unavailable(f"{endpoint} does not answer: {result.cause}", responded=False)
    status, payload = result
    # A gateway that lacks the route may say so with a 500 or a 501.
    if status in (408, 409, 429) or status > 501:
        cause = endpoint.redact(error_text(payload))
        return Unavailable(f"{endpoint} answers HTTP {status}: {cause}", responded=True)
    try:
        listing = parse_json(payload)
        entries = listing if isinstance(listing, list) else listing["data"]
        return {str(name): each for each in entries for name in (each["id"], *(each.get("aliases") or ()))}
    except MALFORMED:
        return {}


async def check_server(endpoint: Endpoint, model: ModelConfig, probe: Probe) -> Ready | Unavailable:
    """Checks that the server serves the model. Raises BenchError for a mistake that no waiting can mend."""
    listing = await list_models(endpoint)
    if isinstance(listing, Unavailable):
        return listing
    if model.name in listing:
        _check_context(endpoint, listing[model.name], model)
        return Ready(
            is_listed=True, weights=_weights(listing[model.name]), context=_context(listing[model.name])
        )
    # llama.cpp answers to any name, so a probe would let a run be recorded under the wrong one.
    if any(entry.get("owned_by") == "llamacpp" for entry in listing.values()):
        raise BenchError(_not_served_message(endpoint, model, listing))
    # Without the sampling settings, which differ between the runs that this check is for.
    api = APIS[endpoint.api]
    whole = probe_body(api, model, [])
    body = {name: whole[name] for name in whole if name in ("model", api.CONVERSATION, *TOKEN_LIMITS)}
    result = await probe(endpoint, body)
    if not isinstance(result, Failure):
        return Ready(is_listed=False)
    # An answer that is no completion, such as a web page, comes from a wrong address and not from an outage.
    if result.transient and (result.status or result.kind != "error"):
        unlisted = f". It does not list `{model.name}`; the nearest is `{_nearest_name(model, listing)}`"
        return Unavailable(f"{endpoint}: {result.cause}{unlisted if listing else ''}", responded=True)
    raise BenchError(_failed_probe_message(result, body, endpoint, model, listing))


async def ask(endpoint: Endpoint, body: dict[str, Any], model: ModelConfig) -> Reply | Failure:
    """Sends one request for a reply, without retries."""
    limit = f"model.timeout_s={model.timeout_s:g}"
    return await http.attempt(endpoint, _post(endpoint, body), model.timeout_s, limit)


def _client(endpoint: Endpoint) -> httpx2.AsyncClient:
    return httpx2.AsyncClient(
        headers=endpoint.headers,
        proxy=endpoint.proxy,
        verify=http.tls_context(endpoint),
        timeout=http.TIMEOUT,
        follow_redirects=True,
        trust_env=False,
        event_hooks={"request": [http.keep_key_from_other_hosts]},
    )


async def _post(endpoint: Endpoint, body: dict[str, Any]) -> Reply | Failure:
    url, content, _ = http.encode(endpoint, body)
    async with _client(endpoint) as client, client.stream("POST", url, content=content) as response:
        return await http.read_response(response, APIS[endpoint.api])


def _weights(entry: dict[str, Any]) -> str | None:
    """Describes a listed model's weights: vLLM gives their repository or path, and llama.cpp their size."""
    match entry:
        case {"root": str(root)} if root:
            return root.replace(", ", ",")  # A result lists the values of several launches with ", ".
        case {"meta": {"n_params": int(parameters), "size": int(size)}}:
            return f"{parameters:,} parameters in {size:,} bytes"
    return None


def _context(entry: dict[str, Any]) -> int | None:
    """A listed model's context, in the words of vLLM, llama.cpp, OpenRouter or Anthropic."""
    match entry:
        case (
            {"max_model_len": int(tokens)}
            | {"meta": {"n_ctx": int(tokens)}}
            | {"context_length": int(tokens)}
            | {"max_input_tokens": int(tokens)}
        ):
            return tokens or None
    return None


def _failed_probe_message(
    failure: Failure, body: dict[str, Any], endpoint: Endpoint, model: ModelConfig, listing: Listing
) -> str:
    url, cause = str(endpoint), failure.cause.rstrip(".")
    if failure.status in (401, 403) and not (listing and failure.status == 403):
        variable = f"the variable {model.api_key_env} or " if model.api_key_env else ""
        fault = "refuses the API key" if endpoint.key else "needs an API key"
        return f"{url} {fault} ({cause}). Set {variable}model.api_key."
    if (advice := advice_on_settings(cause, body)) or failure.status == 402:
        return f"{url} refused a request ({cause}).{advice}"
    if listing:
        return _not_served_message(endpoint, model, listing, f" ({cause})")
    root = url.removesuffix(f"/{APIS[endpoint.api].PATH}").removesuffix("/models").removesuffix("/v1")
    fix = "Check model.name and model.base_url."
    lacks_the_route = failure.status in (None, 404, 405) and str(model.name) not in cause
    if lacks_the_route and url != f"{root}/v1" and "?" not in url:
        fix = f"Try model.base_url={root}/v1"
    return f"{url} has no list of models, and does not answer for `{model.name}` ({cause}). {fix}"


def _not_served_message(endpoint: Endpoint, model: ModelConfig, listing: Listing, cause: str = "") -> str:
    names = ", ".join(sorted(listing)[:_MODELS_SHOWN]) + (", ..." if len(listing) > _MODELS_SHOWN else "")
    return (
        f"{endpoint} does not serve `{model.name}`{cause}. "
        f"The nearest is `{_nearest_name(model, listing)}`. Set model.name to one that it has: {names}"
    )


def _nearest_name(model: ModelConfig, listing: Listing) -> str:
    return "".join(difflib.get_close_matches(str(model.name), listing, n=1, cutoff=0))


def _check_context(endpoint: Endpoint, entry: dict[str, Any], model: ModelConfig) -> None:
    context = entry.get("max_model_len")
    if isinstance(context, int) and model.max_tokens >= context:
        raise BenchError(
            f"model.max_tokens={model.max_tokens} leaves no room for a prompt in the {context} tokens of "
            f"context that {endpoint} has. Lower it, to model.max_tokens={context // 2} say, or raise "
            "vLLM's --max-model-len."
        )
