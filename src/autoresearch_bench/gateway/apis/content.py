"""Refuses content that the server would fetch from the web or from its own store, in any API."""

import json
import re
from typing import Any

from autoresearch_bench.gateway.requests import BadRequest, Request, objects

_TEXTS = """text input_text output_text summary_text reasoning_text refusal thinking redacted_thinking
    reasoning encrypted_content tool_use tool_result tool_reference tool_removal search_result input_audio"""
_FILES = "image document file image_url audio_url video_url input_image input_file"
_PARTS = frozenset(f"{_TEXTS} {_FILES}".split())
_PLACES = ("url", "image_url", "audio_url", "video_url", "file_url", "file_id")
_HOLDERS = ("source", "file", "image_url", "audio_url", "video_url", "input_audio")
_SCHEMAS = ("tools", "response_format", "text", "output_config", "output_format")
_REMOTE_SCHEMA = re.compile(r'"\$ref": "\w+:')


def check_content(content: Any) -> None:
    """Checks a message's or a tool result's content: a text, or parts of known types that hold their data."""
    if content is None or isinstance(content, str):
        return
    for part in content if isinstance(content, list) else [content]:
        if not isinstance(part, str):
            [part] = objects([part], "content")
            if (kind := str(part.get("type", "text"))) not in _PARTS:
                raise BadRequest(f"The gateway does not pass on content of type `{kind}`.")
            _check_part(part)


def check_schemas(holder: Request) -> None:
    """A server's constrained decoding may download a schema that another refers to."""
    if _REMOTE_SCHEMA.search(json.dumps([holder.get(name) for name in _SCHEMAS])):
        raise BadRequest("A schema has a `$ref` to a URL, which the server would fetch. Write it out.")


def _check_part(part: dict[str, Any]) -> None:
    for name, value in part.items():
        if name == "content":
            check_content(value)
        elif name in _HOLDERS and isinstance(value, dict):
            _check_part(value)
        elif value and _is_elsewhere(name, value) and (name, part.get("type")) != ("data", "text"):
            raise BadRequest(
                f"The server would fetch this `{name}`, so the gateway does not pass it on. "
                "Send the data itself, in base64."
            )


def _is_elsewhere(name: str, value: Any) -> bool:
    if name in _PLACES:
        return name == "file_id" or not str(value).startswith("data:")
    return name in ("data", "file_data") and "://" in str(value)[:20]  # Some servers take a URL there.
