"""Hashes, and seeds that are derived from them."""

import hashlib
import json
from pathlib import Path


def sha256_of(path: Path) -> str:
    hashed = hashlib.sha256()
    with path.open("rb") as file:
        while chunk := file.read(2**20):
            hashed.update(chunk)
    return hashed.hexdigest()


def digest(*parts: object) -> str:
    """Returns a short hash of JSON-like values, the same on every machine and Python."""
    text = json.dumps(parts, sort_keys=True, separators=(",", ":"), default=str)
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def derive_seed(*parts: object) -> int:
    """Hashes the parts into a seed of 31 bits, which every server and numpy accept."""
    return int(digest(*parts), 16) % 2**31
