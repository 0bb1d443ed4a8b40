"""Recognises API keys and passwords, and removes them from whatever is stored or shown."""

from __future__ import annotations

import re
from collections.abc import Iterable
from urllib.parse import unquote

HIDDEN = "***"

SHORTEST_KEY = 8
"""Shorter values, such as vLLM's `EMPTY`, are ordinary words too."""

# Wider than the rule for settings: a parameter that is hidden by mistake only has to be given again.
_SECRET_PARAMETER = re.compile(
    r"key$|token$|secret|pass(w|phrase|code|$)|pwd|credential|signature|authorization|odbc_connect"
    r"|(^|[\W_])(auth|bearer|code|jwt|sig)$",
    re.IGNORECASE,
)
_RANDOM_WORD = re.compile(r"(?=[A-Za-z]*\d)[A-Za-z\d]{20}")
_PARAMETER = re.compile(r"(?<=[?&;])(?:(?P<name>[^?&;=]*)=)?(?P<value>[^&;]+)")
_WEB_LOGIN = re.compile(r"://(?:[^/:@?]*:)?([^/]+)@")  # A lone user name is a token.
_DATABASE_LOGIN = re.compile(r"://[^/:@]*:(.+)@")  # Such a password may hold a slash.


def redact_url(url: str) -> str:
    """Replaces the URL's password and the keys in its query with `***`, and keeps everything else."""
    return _split_url(url)[0]


def url_secrets(url: str) -> list[str]:
    """Returns the values that `redact_url` hides."""
    return _split_url(url)[1]


def redact(text: str, secrets: Iterable[str]) -> str:
    """Replaces each of the secrets in a message with `***`, whether it is percent-encoded or not."""
    for secret in sorted(filter(None, secrets), key=len, reverse=True):
        pattern = "".join(f"(?:{re.escape(char)}|{_percent_encoded(char)})" for char in secret)
        if len(secret) < SHORTEST_KEY:  # It may be part of an ordinary word.
            pattern = rf"(?<![^\W_]){pattern}(?![^\W_])"
        text = re.sub(pattern, HIDDEN, text)
    return text


def _split_url(url: str) -> tuple[str, list[str]]:
    """Returns the redacted URL and its secrets, each as written and decoded."""
    found: list[str] = []

    def hide(match: re.Match[str], group: int | str) -> str:
        found.extend({match[group], unquote(match[group])})
        return f"{url[match.start() : match.start(group)]}{HIDDEN}{url[match.end(group) : match.end()]}"

    def is_secret(parameter: re.Match[str]) -> bool:
        by_name = _SECRET_PARAMETER.search(unquote(parameter["name"] or "").strip())
        return bool(by_name or (is_web and _RANDOM_WORD.search(parameter["value"])))

    is_web = re.search(r"(?i)\bhttps?:", url) is not None
    url = _PARAMETER.sub(lambda match: hide(match, "value") if is_secret(match) else match[0], url)
    url = (_WEB_LOGIN if is_web else _DATABASE_LOGIN).sub(lambda match: hide(match, 1), url)
    return url, found


def _percent_encoded(char: str) -> str:
    return "(?i:{})".format("".join(f"%{byte:02X}" for byte in char.encode(errors="replace")))
