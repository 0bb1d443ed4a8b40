"""Writes server-sent events."""

import json
from typing import Any


def event(kind: str, /, **fields: Any) -> str:
    """An event that names its type twice, as those of Responses and Messages do."""
    return f"event: {kind}\n{data({'type': kind, **fields})}"


def data(fields: dict[str, Any]) -> str:
    return f"data: {json.dumps(fields)}\n\n"
