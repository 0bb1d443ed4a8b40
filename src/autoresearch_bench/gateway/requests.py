"""A framework's request for a reply, in the one shape that the session takes from every API."""

from collections.abc import Collection, Mapping
from typing import Any

from autoresearch_bench.config import ModelConfig
from autoresearch_bench.core import TOKEN_LIMITS, digest

Request = Mapping[str, Any]
"""Plain JSON: the fields of its API, with that API's name in `api` and the conversation in `messages`."""

_COUNTS = ("n", *TOKEN_LIMITS)
_FOR_THE_GATEWAY = ("api", "model", "messages", "stream", "stream_options", *_COUNTS)


class BadRequest(Exception):
    """A request that gets HTTP 400, and costs nothing."""


def accepted_fields(body: Mapping[str, Any], accepted: str, removed: Collection[str]) -> dict[str, Any]:
    """Returns the fields that `accepted` lists, and refuses any other that is set and is not `removed`.

    Servers have fields of their own that choose another model, lift the token limit, draw unbilled samples
    or bring in stored state, such as `models`, `n_predict`, `best_of` and `previous_response_id`.
    """
    fields = {name: value for name, value in body.items() if value is not None and name not in removed}
    known = {"model", "stream", *accepted.split()}
    if unknown := sorted(name for name in fields.keys() - known if fields[name] is not False):
        raise BadRequest(
            f"The gateway does not pass on `{unknown[0]}`. Set it in model.extra_body instead, "
            "if the server then reports all that it bills."
        )
    for name in fields.keys() & known & {*_COUNTS}:
        if type(fields[name]) is not int or fields[name] < 1:
            raise BadRequest(f"`{name}` should be a whole number above 0.")
    return {name: value for name, value in fields.items() if name in known}


def objects(items: Any, name: str) -> list[dict[str, Any]]:
    if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
        raise BadRequest(f"`{name}` should be a list of objects.")
    return items


def conversation(items: Any, name: str) -> list[dict[str, Any]]:
    if not objects(items, name):
        raise BadRequest(f"`{name}` should not be empty.")
    return list(items)


def token_limit_of(request: Request) -> int | None:
    """The limit that a request asks for, if any."""
    return min((request[name] for name in TOKEN_LIMITS if name in request), default=None)


def sampling_of(request: Request, model: ModelConfig) -> dict[str, Any]:
    """The settings that a request passes on to the model. It can only lower the run's `max_tokens`.

    A field that the run sets to null is left out, since that is how users say that a model refuses it.
    """
    of_the_run = {"temperature": model.temperature, "top_p": model.top_p, **model.extra_body}
    left_out = {*_FOR_THE_GATEWAY, *(name for name, value in of_the_run.items() if value is None)}
    sampling = {name: value for name, value in request.items() if name not in left_out}
    limit = token_limit_of(request) or model.max_tokens
    return {**sampling, "max_tokens": limit} if limit < model.max_tokens else sampling


def turn_id(request: Request) -> str:
    """Names an answer. Each turn needs its own name, since Claude Code merges the messages that share one."""
    return digest(len(request["messages"]), request["messages"][-2:])
