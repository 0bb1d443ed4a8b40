"""Checks a server before a sweep, so that a wrong address, key or name is told before anything is spent.

`GET /models` costs nothing, and usually settles it. Hosted services may have no such list, refuse the key for
it, or leave out names that work. Then one probe decides, which is free unless the settings are right.
"""

from __future__ import annotations

import difflib
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from autoresearch_bench.config.settings import ModelConfig
from autoresearch_bench.core.errors import BenchError
from autoresearch_bench.core.records import Reply
from autoresearch_bench.llm.apis.chat import MALFORMED, parse, probe_body
from autoresearch_bench.llm.endpoint import Endpoint
from autoresearch_bench.llm.failures import Failure, advice_on_settings, error_text

if TYPE_CHECKING:
    from autoresearch_bench.llm.client import Client

_MODELS_SHOWN = 30

Listing = dict[str, dict[str, Any]]
"""A server's entry for each model, by its name and by its aliases."""


@dataclass(frozen=True)
class Unavailable:
    cause: str
    answered: bool
    """It is there but unwell, as while it loads a model or sheds load."""


async def list_models(client: Client, endpoint: Endpoint) -> Listing | Unavailable:
    """The listing is empty if the server is up and gives none."""
    answer = await client.list_models(endpoint)
    if isinstance(answer, Failure):
        return Unavailable(
            f"{endpoint.shown} does not answer: {endpoint.without_key(answer.cause)}", answered=False
        )
    status, payload = answer
    # A gateway that lacks the route may say so with a 500 or a 501.
    if status in (408, 409, 429) or status > 501:
        cause = endpoint.without_key(error_text(payload))
        return Unavailable(f"{endpoint.shown} answers HTTP {status}: {cause}", answered=True)
    try:
        listing = parse(payload)
        entries = listing if isinstance(listing, list) else listing["data"]
        return {
            str(name): entry for entry in entries for name in (entry["id"], *(entry.get("aliases") or ()))
        }
    except MALFORMED:
        return {}


async def check_server(client: Client, endpoint: Endpoint, model: ModelConfig) -> Unavailable | Reply | None:
    """A ready server gives None, or the probe's reply if one was needed. Raises for what no wait can mend."""
    listing = await list_models(client, endpoint)
    if isinstance(listing, Unavailable):
        return listing
    if model.name in listing:
        _check_context(endpoint, listing[model.name], model)
        return None
    # llama.cpp answers to any name, so a probe would let a run be recorded under the wrong one.
    if any(entry.get("owned_by") == "llamacpp" for entry in listing.values()):
        raise BenchError(_not_served(endpoint, model, listing))
    # Without the sampling settings, which differ between the runs that this check is for.
    probe = probe_body(model, [])
    body = {name: probe[name] for name in probe if name in ("model", "messages", model.max_tokens_field)}
    result = await client.send(endpoint, body, model.timeout_s)
    if isinstance(result, Reply):
        return result
    # An answer that is no completion, such as a web page, comes from a wrong address and not from an outage.
    if result.transient and (result.status or result.kind != "error"):
        unlisted = f". It does not list `{model.name}`; the nearest is `{_nearest(model, listing)}`"
        return Unavailable(f"{endpoint.shown}: {result.cause}{unlisted if listing else ''}", answered=True)
    raise BenchError(_explain(result, body, endpoint, model, listing))


def _explain(
    failure: Failure, body: dict[str, Any], endpoint: Endpoint, model: ModelConfig, listing: Listing
) -> str:
    shown, words = endpoint.shown, failure.cause.rstrip(".")
    if failure.status in (401, 403) and not (listing and failure.status == 403):
        variable = f"the variable {model.api_key_env} or " if model.api_key_env else ""
        cause = "refuses the API key" if endpoint.key else "needs an API key"
        return f"{shown} {cause} ({words}). Set {variable}model.api_key."
    if (advice := advice_on_settings(words, body)) or failure.status == 402:
        return f"{shown} refused a request ({words}).{advice}"
    if listing:
        return _not_served(endpoint, model, listing, f" ({words})")
    root = shown.removesuffix("/chat/completions").removesuffix("/models").removesuffix("/v1")
    fix = "Check model.name and model.base_url."
    lacks_the_route = failure.status in (None, 404, 405) and str(model.name) not in words
    if lacks_the_route and shown != f"{root}/v1" and "?" not in shown:
        fix = f"Try model.base_url={root}/v1"
    return f"{shown} has no list of models, and does not answer for `{model.name}` ({words}). {fix}"


def _not_served(endpoint: Endpoint, model: ModelConfig, listing: Listing, words: str = "") -> str:
    names = ", ".join(sorted(listing)[:_MODELS_SHOWN]) + (", ..." if len(listing) > _MODELS_SHOWN else "")
    return (
        f"{endpoint.shown} does not serve `{model.name}`{words}. "
        f"The nearest is `{_nearest(model, listing)}`. Set model.name to one that it has: {names}"
    )


def _nearest(model: ModelConfig, listing: Listing) -> str:
    return "".join(difflib.get_close_matches(str(model.name), listing, n=1, cutoff=0))


def _check_context(endpoint: Endpoint, entry: dict[str, Any], model: ModelConfig) -> None:
    context = entry.get("max_model_len")
    if isinstance(context, int) and model.max_tokens > context:
        raise BenchError(
            f"model.max_tokens={model.max_tokens} is more than the {context} tokens of context that "
            f"{endpoint.shown} has. Lower it, to model.max_tokens={context // 2} say, or raise vLLM's "
            "--max-model-len."
        )
