"""Reads text files in UTF-8, UTF-16, UTF-32 or Windows-1252, with any line ending."""

from pathlib import Path

from charset_normalizer import from_bytes

from autoresearch_bench.core import BenchError

MAX_TEXT_MB = 16

_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]


def read_text(path: Path, max_mb: int = MAX_TEXT_MB) -> str:
    return decode(read_bytes(path, max_mb), str(path))


def read_bytes(path: Path, max_mb: int = MAX_TEXT_MB) -> bytes:
    """Reads a file or a pipe, and refuses one that is larger than the limit."""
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
    """Returns the text, without a byte-order mark and with `\\n` for every line end."""
    # With an empty sample, the byte-order mark and the bytes' validity alone decide. Left to judge how the
    # text looks, the library takes short UTF-8 such as "n ≤ 1" for Windows-1252.
    text = from_bytes(data, steps=1, chunk_size=0, cp_isolation=_ENCODINGS, preemptive_behaviour=False).best()
    if text is None or "\0" in str(text):
        raise BenchError(
            f"{name} is not text that can be read: it is binary, in a rare encoding, or UTF-16 without a "
            "byte-order mark. Save it as UTF-8."
        )
    return str(text).lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
