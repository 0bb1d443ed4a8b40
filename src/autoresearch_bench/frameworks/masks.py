"""Keeps secrets out of the run's copy of a command's folder and log.

A mask is as long as the bytes that it covers, so a database or a pickle keeps its layout. It is made from the
secret's name, so it tells nothing of the value, and can be undone when the command goes on from that copy.
"""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from urllib.parse import quote

from autoresearch_bench.core import digest
from autoresearch_bench.runtime import HIDDEN, SHORTEST_KEY


class Replacer:
    """Replaces byte strings in a stream, also where one spans two chunks."""

    def __init__(self, pairs: Iterable[tuple[bytes, bytes]]) -> None:
        self._pairs = sorted(pairs, key=lambda pair: len(pair[0]), reverse=True)
        self._held = [b""] * len(self._pairs)

    def feed(self, chunk: bytes) -> bytes:
        """Returns the stream's next bytes. An end that may begin a match is held back."""
        for position, (old, new) in enumerate(self._pairs):
            data = (self._held[position] + chunk).replace(old, new)
            starts = range(max(0, len(data) - len(old) + 1), len(data))
            cut = next((start for start in starts if old.startswith(data[start:])), len(data))
            chunk, self._held[position] = data[:cut], data[cut:]
        return chunk

    def end(self, chunk: bytes = b"") -> bytes:
        """Returns all the rest of a stream that ends with this chunk."""
        for held, (old, new) in zip(self._held, self._pairs, strict=True):
            chunk = (held + chunk).replace(old, new)
        self._held = [b""] * len(self._pairs)
        return chunk


@dataclass(frozen=True)
class Masks:
    """The masks for one run's secrets."""

    given: Mapping[str, str]
    """The secrets that the command gets, by names that are the same in every launch."""
    withheld: Iterable[str] = ()
    """The run's others. Their masks are never undone, or a command could get one by writing its mask."""

    def hiding(self) -> Replacer:
        stars = {form: b"*" * len(form) for secret in self.withheld for form in _forms(secret)}
        return Replacer((stars | dict(self._reversible())).items())

    def restoring(self) -> Replacer:
        return Replacer((mask, form) for form, mask in self._reversible())

    def _reversible(self) -> list[tuple[bytes, bytes]]:
        return [
            (form, f"{HIDDEN}{digest(name, number)}"[:SHORTEST_KEY].encode().ljust(len(form), b"*"))
            for name, secret in self.given.items()
            for number, form in enumerate(_forms(secret))
        ]


def _forms(secret: str) -> list[bytes]:
    """Returns the ways in which a program commonly writes a secret. Wide ones match in either byte order."""
    texts = secret, json.dumps(secret)[1:-1], quote(secret, safe="", errors="surrogateescape")
    narrow = (text.encode(errors="surrogateescape") for text in texts)
    wide = (secret.encode(f"utf-{bits}-le", errors="replace").rstrip(b"\0") for bits in (16, 32))
    return list(dict.fromkeys([*narrow, *wide]))
