"""Recognises API keys and passwords, and removes them from whatever is stored or shown."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import lru_cache
from pathlib import PurePath
from typing import Any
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
_TOKENIZER_NAME = re.compile(r"(?i)(^|[_-])(eos|bos|eot|pad|unk|sep|cls|mask|stop|start|end)[_-]token$")
_POSSIBLE_NAME = re.compile(r"(?i)key$|secret|passw|credential|auth|cookie|bearer|headers|token$")
_STORED_WHOLE = ("prompt.", "problem.")
"""Settings that define the task. A launch refuses those in which `holds_secret` finds one."""
_DISTINCTIVE = re.compile(r"(?=.*\d)(?=.*[A-Za-z])\S{8,}|(?=.*[A-Za-z])\S{16,}")
_API_KEY_SETTING = re.compile(r"""^llm:|api[_-]?key["']?\s*[:=]""", re.IGNORECASE | re.MULTILINE)
_QUOTED_SETTING = re.compile(r"""(?<![\w-])([\w-]+)["']?\]? *[:=] *["']([^\s"'${}]+)["']""")
_PLAIN_SETTING = re.compile(r"""^[ \t]*([\w.-]+) *[:=] *([^\s"'${}]+)[ \t\r]*(?:#.*)?$""", re.MULTILINE)
_SETTINGS_FILE = re.compile(r"(?i)\.(ya?ml|ini|cfg|conf)$")
_ASSIGNMENT = re.compile(r"""(?<![\w-])([\w-]+)=["']?([^\s"'$]+)""")
_FLAG = re.compile(r"""--([\w-]+) +["']?([^\s"'$-][^\s"']*)""")
_SHELL_FILE = re.compile(r"^\.|\.(env|sh)$", re.IGNORECASE)

# Wider than the rule for settings: a parameter that is hidden by mistake only has to be given again.
_SECRET_PARAMETER = re.compile(
    r"key$|token$|secret|pass(w|phrase|code|$)|pwd|credential|signature|authorization|odbc_connect"
    r"|(^|[\W_])(auth|bearer|code|jwt|sig)$",
    re.IGNORECASE,
)
_URL = re.compile(r"\b\w+://\S+")
_RANDOM_WORD = re.compile(r"(?=[A-Za-z]*\d)[A-Za-z\d]{20}")
_PARAMETER = re.compile(r"(?<=[?&;])(?:(?P<name>[^?&;=]*)=)?(?P<value>[^&;]+)")
_WEB_LOGIN = re.compile(r"://(?:[^/:@?]*:)?([^/]+)@")  # A lone user name is a token.
_DATABASE_LOGIN = re.compile(r"://[^/:@]*:(.+)@")  # Such a password may hold a slash.


def names_a_secret(name: str) -> bool:
    """Whether a setting or an environment variable of this name holds a secret."""
    return bool(_SECRET_NAME.search(name)) and not _TOKENIZER_NAME.search(name)


def may_name_a_secret(name: str) -> bool:
    """A wider rule than `names_a_secret`, for other tools' settings, which can be dropped at no loss."""
    return _POSSIBLE_NAME.search(name) is not None


def is_distinctive(secret: str) -> bool:
    """Whether a secret can be taken out of any text. One such as `placeholder` is also an ordinary word."""
    return _DISTINCTIVE.fullmatch(secret) is not None and HIDDEN not in secret


def without_secrets(settings: Any, key: str = "") -> Any:
    """Returns the settings, or those under a dotted key, with `***` for each secret."""
    return map_values(settings, lambda at, value: _split_setting(at, value)[0], key)


def secrets_in(settings: Any, key: str = "") -> dict[str, str]:
    """Returns the values that `without_secrets` hides, each under its setting's key and a number."""
    found: dict[str, list[str]] = {}
    map_values(settings, lambda at, it: found.setdefault(at, []).extend(_split_setting(at, it)[1]), key)
    return {f"{at} {number}": secret for at in found for number, secret in enumerate(found[at])}


def holds_secret(key: str, value: Any, known: Iterable[str]) -> bool:
    """Whether a part of a task, which has to be stored as it is, holds a secret that is no ordinary word."""
    if not isinstance(value, str):
        return False
    in_setting = any(map(is_distinctive, _split_setting(f".{key}", value)[1]))  # Not under `_STORED_WHOLE`.
    return in_setting or bool(KNOWN_SHAPE.search(value)) or any(secret in value for secret in known)


def lacks_its_secret(key: str, stored: Any) -> bool:
    """Whether a stored setting has `***` in place of a secret, and not as text of the user's own."""

    def is_placeholder(at: str, value: Any) -> bool:
        if not isinstance(value, str) or HIDDEN not in value or at.startswith(_STORED_WHOLE):
            return False
        is_whole = value == HIDDEN or at == "sampler.command"
        return is_whole or _split_setting(at, value.replace(HIDDEN, "x1" * 12))[0] == value

    found: list[bool] = []
    map_values(stored, lambda at, value: found.append(is_placeholder(at, value)), key)
    return any(found)


def map_values(data: Any, change: Callable[[str, Any], Any], key: str = "") -> Any:
    """Applies `change` to each plain value in JSON-like data, with its dotted key."""
    if isinstance(data, Mapping):
        prefix = f"{key}." if key else ""
        return {name: map_values(item, change, f"{prefix}{name}") for name, item in data.items()}
    if isinstance(data, (list, tuple)):
        if key == "sampler.command":  # A flag and its value are two words.
            changed = change(key, line := " \0".join(map(str, data)))
            return list(data) if changed == line else str(changed).split(" \0")
        return [map_values(item, change, key) for item in data]
    return change(key, data)


@lru_cache(4096, typed=True)
def _split_setting(key: str, value: Any) -> tuple[Any, tuple[str, ...]]:
    """Returns a setting's value as it may be stored, and the secrets that were taken out of it."""
    if type(value) not in (str, int) or key.startswith(_STORED_WHOLE):
        return value, ()
    text, (*sections, name) = str(value), key.split(".")
    if key == "sampler.command":
        found = [*keys_in_shell(text.replace("\0", "")), *_keys_in_text(text)]
        return redact(redact_urls(text), found), tuple(found)
    is_long = len(text) >= SHORTEST_KEY
    by_name = names_a_secret(name) and (is_long or (text and "passw" in name.lower()))
    by_section = is_distinctive(text) and any(map(names_a_secret, sections))
    if by_name or by_section:
        return HIDDEN, (text, *text.split()[1:][-1:])  # With what follows `Bearer`.
    if name in ("base_url", "uri") and "://" in text:
        return redact_url(text), tuple(url_secrets(text))
    if "\n" in text or not (found := list(_keys_in_text(text))):
        return value, ()
    hidden = redact_urls(text)
    return HIDDEN if KNOWN_SHAPE.search(hidden) else hidden, tuple(found)


def _keys_in_text(text: str) -> Iterator[str]:
    yield from KNOWN_SHAPE.findall(text)
    for url in _URL.findall(text):
        yield from url_secrets(url)


def secrets_in_file(name: str, data: bytes, known: Iterable[str] = ()) -> list[str]:
    """Returns, longest first, the keys that a file of the user's holds or assigns, and the `known` in it."""
    text = data.replace(b"\0", b"").decode(errors="replace")
    settings = _QUOTED_SETTING.findall(text)
    if _SETTINGS_FILE.search(name):
        settings += _PLAIN_SETTING.findall(text)
    assigned = (value for setting, value in settings if names_a_secret(setting) and not value.isupper())
    found = {*filter(is_distinctive, [*known, *assigned, *_keys_in_text(text)])}
    if _SHELL_FILE.search(PurePath(name).name):
        found.update(keys_in_shell(text))
    return sorted((secret for secret in found if secret in text), key=lambda it: (-len(it), it))


def file_without_secrets(name: str, data: bytes, known: Iterable[str]) -> bytes:
    """Takes what `secrets_in_file` finds out of a file."""
    for secret in secrets_in_file(name, data, known):
        for encoding in ("utf-8", "utf-16-le", "utf-32-le"):
            data = data.replace(secret.encode(encoding), HIDDEN.encode(encoding))
    return data


def holds_api_key(data: bytes) -> bool:
    """Whether a settings file has a place for a model's key, as another tool's config does."""
    text = data.replace(b"\0", b"").decode(errors="ignore")
    return _API_KEY_SETTING.search(text.lstrip("\ufeff")) is not None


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
    return _URL.sub(lambda url: redact_url(url[0]), text)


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
        found.extend(dict.fromkeys([match[group], unquote(match[group])]))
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
