"""Text files in UTF-8, UTF-16, UTF-32 or Windows-1252, with any line ending."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from charset_normalizer import from_bytes

from autoresearch_bench.core.errors import BenchError

MAX_TEXT_MB = 16

# With an empty sample, the byte-order mark and the bytes' validity alone decide. Left to judge how the text
# looks, the library takes short UTF-8 such as "n ≤ 1" for Windows-1252.
_NARROW: dict[str, Any] = {"cp_isolation": ["utf_8", "utf_16", "cp1252"], "steps": 1, "chunk_size": 0}
# Only these put zero bytes in text. Without a mark, only the look of the text tells their byte order.
_WIDE: dict[str, Any] = {"cp_isolation": ["utf_16", "utf_32", "utf_16_le", "utf_16_be"]}


def read_text(path: Path, max_mb: int = MAX_TEXT_MB) -> str:
    return decode(read_bytes(path, max_mb), str(path))


def read_bytes(path: Path, max_mb: int = MAX_TEXT_MB) -> bytes:
    limit = max_mb * 2**20
    try:
        too_large = path.stat().st_size > limit
        with path.open("rb") as file:
            data = b"" if too_large else file.read(None if path.is_file() else limit + 1)
    except OSError as error:
        raise BenchError(f"Cannot read {path}: {error.strerror}.") from error
    if too_large or len(data) > limit:
        raise BenchError(f"{path} is larger than the limit of {max_mb} MB for such a file.")
    return data


def decode(data: bytes, name: str) -> str:
    """The text, without a byte-order mark and with `\\n` for every line end."""
    match = from_bytes(data, **(_WIDE if b"\0" in data else _NARROW), preemptive_behaviour=False).best()
    if match is None or "\0" in str(match):
        raise BenchError(
            f"{name} is not text that can be read: it is binary or in a rare encoding. Save it as UTF-8."
        )
    return str(match).lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
