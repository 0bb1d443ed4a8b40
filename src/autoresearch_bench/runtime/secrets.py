"""Recognises API keys and passwords, and removes them from whatever is stored or shown."""

import re
from collections.abc import Iterable, Iterator
from pathlib import PurePath
from urllib.parse import unquote

HIDDEN = "***"

SHORTEST_KEY = 8
"""Shorter values, such as vLLM's `EMPTY`, are ordinary words too."""

KNOWN_SHAPE = re.compile(
    r"""
    (?: (?<![\w+/-]) | (?<=\\n) )  # Not within a word or base64. In JSON, a line starts after a `\n`.
    (?: (?: sk- | xai- | gsk_ | hf_ | gh[pousr]_ | github_pat_ ) [\w-]{0,200}? [A-Za-z0-9]{20} [\w-]*
      | AIza [\w-]{35}
      | AKIA [A-Z0-9]{16}
    )""",
    re.VERBOSE | re.ASCII,
)
"""Keys of OpenAI, Anthropic, OpenRouter, xAI, Groq, Hugging Face, GitHub, Google and AWS."""

_SECRET_NAME = re.compile(
    r"(?i:api[_-]?key$|secret|passw|credential|authorization|cookie|(^|[_-])token$)|_KEY$"
)
_ASSIGNMENT = re.compile(r"""(?<![\w-])([\w-]+)=["']?([^\s"'$]+)""")
_FLAG = re.compile(r"""--([\w-]+) +["']?([^\s"'$-][^\s"']*)""")
_SHELL_FILE = re.compile(r"^\.|\.(env|sh)$", re.IGNORECASE)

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


def names_a_secret(name: str) -> bool:
    """Whether a setting or an environment variable of this name holds a secret."""
    return _SECRET_NAME.search(name) is not None


def keys_in_shell(text: str) -> Iterator[str]:
    """Yields the keys in a shell script: the values of `HF_TOKEN=...`, `--api-key ...` and the like."""
    for name, value in [*_ASSIGNMENT.findall(text), *_FLAG.findall(text)]:
        if names_a_secret(name) and len(value) >= SHORTEST_KEY:
            yield value


def seems_to_hold_key(name: str, data: bytes) -> bool:
    """Whether a file holds a key of a known shape or, if it is a shell file, assigns one.

    Names count only in shell files. In code or data, a `secret` may well be part of the problem.
    """
    # Without its zero bytes, UTF-16 can be searched like UTF-8.
    text = data.replace(b"\0", b"").decode(errors="replace")
    is_shell_file = _SHELL_FILE.search(PurePath(name).name)
    return bool(KNOWN_SHAPE.search(text) or (is_shell_file and any(keys_in_shell(text))))


def redact_urls(text: str) -> str:
    """Applies `redact_url` to each URL in a message."""
    return re.sub(r"\w+://\S+", lambda url: redact_url(url[0]), text)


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
