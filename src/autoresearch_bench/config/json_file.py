"""Reads JSON strictly: a repeated key or very deep nesting is an error."""

import json
from collections import Counter
from pathlib import Path
from typing import Any

from autoresearch_bench.config.text import MAX_TEXT_MB, read_text
from autoresearch_bench.core import BenchError

MAX_DEPTH = 100


def read_json(path: Path, max_mb: int = MAX_TEXT_MB) -> Any:
    def refuse_repeated_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        fields = dict(pairs)
        if len(fields) < len(pairs):
            [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
            raise BenchError(f"{path}: `{key}` is set twice in one object. Keep one.")
        return fields

    too_deep = BenchError(f"{path} is nested deeper than the limit of {MAX_DEPTH} levels.")
    try:
        document = json.loads(read_text(path, max_mb), object_pairs_hook=refuse_repeated_keys)
    except RecursionError:
        raise too_deep from None
    except json.JSONDecodeError as error:
        raise BenchError(
            f"{path}, line {error.lineno}: not valid JSON ({error.msg.removesuffix(' at')}). "
            "If the file was cut short, restore it or remove it."
        ) from None
    except ValueError as error:  # An integer of more digits than Python converts.
        raise BenchError(f"{path} is not valid JSON ({error}).") from None
    if is_too_deep(document):
        raise too_deep
    return document


def is_too_deep(document: object) -> bool:
    """Whether parsed JSON is nested deeper than `MAX_DEPTH`."""
    level = [document]
    for _ in range(MAX_DEPTH + 1):
        nested = [value for value in level if isinstance(value, (dict, list))]
        level = [item for value in nested for item in (value.values() if isinstance(value, dict) else value)]
        if not level:
            return False
    return True
