"""Takes keys, host names and paths out of what a sweep recorded.

Prompts, replies and programs are the evidence, so they stay as they are, but for a key.
"""

import os
import re
import socket
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath
from typing import Any

from autoresearch_bench.runtime import (
    HIDDEN,
    KNOWN_SHAPE,
    SHORTEST_KEY,
    keys_in_shell,
    names_a_secret,
    seems_to_hold_key,
)
from autoresearch_bench.store import to_json

REDACTED = "/redacted"

_TEXTS = ("prompt.system", "prompt.template")
_PARAMETERS = ("problem.parameters.", "problem.test_parameters.")
_INPUTS = (*_PARAMETERS, "request.")
_PLACES = ("output_dir", "tracking.uri", "cluster.address")
_URL = re.compile(
    r"""
    \b (?P<scheme> [a-z][\w+.-]*:// )
    (?: [^\s/]*@ )?                          # user and password
    (?P<host> \[[^\]\s]+\] | [\w.-]*\w )
    (?: :\d+ )?                              # port
    (?P<path> [^\s?'"]* )
    (?: \?[^\s'"]* )?                        # query
    """,
    re.VERBOSE,
)
# An absolute path of two names or more, which is no part of a web address or a glob, and is no alias.
_PATH = re.compile(rf"(?:(?<=file://)|(?<![\w.:/*-]))(?!{REDACTED}/)(?:/[^\s/'\"`,:;()]+){{2,}}")
_IPV4 = re.compile(r"(?<![\w.])(?:\d{1,3}\.){3}\d{1,3}(?!\.?\w)")


class Redactor:
    """Hides keys, and gives each host or folder one alias throughout, so that runs differ as before."""

    def __init__(self, granted: Iterable[str]) -> None:
        """What lies under a `granted` path keeps its place there, for `verify` to find it again."""
        self._hosts: dict[str, str] = {}
        self._folders: dict[str, str] = {}
        self._paths: dict[str, str] = {}
        self._keys: set[str] = set()
        self._granted = sorted(granted)

    def learn_env_keys(self, config: dict[str, Any], passed_on: Iterable[str]) -> None:
        """Remembers the models' keys and those in `passed_on`, since an error or output may quote them."""
        for model in (config["model"], *config.get("models", {}).values()):
            self._keys.add(os.environ.get(model.get("api_key_env") or "", ""))
        self._keys.update(os.environ.get(name, "") for name in passed_on if names_a_secret(name))

    def line(self, record: dict[str, Any]) -> dict[str, Any]:
        """Redacts a journal's line, in any format."""
        return {field: value and self._field(record["type"], field, value) for field, value in record.items()}

    def _field(self, line_type: str, field: str, value: Any) -> Any:
        match field:
            case "config" | "swept":
                return self.settings(value)
            case "parameters" | "test_parameters":
                return self.settings(value, "problem.parameters" if line_type == "run" else "request")
            case "packages" | "weights":
                return {name: self._locations(version) for name, version in value.items()}
            case "error" | "log":
                return self.message(value)
            case "cautions":
                return list(map(self.message, value))
            case "reply" | "evaluation":
                return self._result(value)
            case "evaluations":
                return list(map(self._result, value))
        return value

    def settings(self, value: Any, key: str = "") -> Any:
        """Redacts a config, or the part of one that lies under that dotted key.

        The keys that it meets are remembered, for `without_keys` to hide wherever else they stand.
        """
        if key == "sampler.command" and value:
            self._keys.update(keys_in_shell(value if isinstance(value, str) else " ".join(map(str, value))))
        if isinstance(value, dict):
            return {name: self.settings(item, f"{key}.{name}".lstrip(".")) for name, item in value.items()}
        if isinstance(value, (list, tuple)):
            return [self.settings(item, key) for item in value]
        if not isinstance(value, str) or key in _TEXTS:
            return value
        if _is_secret(key):
            self._keys.add(value.removeprefix("Bearer "))
            return HIDDEN
        if key in _PLACES:
            self._addresses(value if "://" in value else f"tcp://{value}")  # Messages may name them too.
            return self.path(value) if value.startswith("/") else REDACTED
        if value.startswith("/") and "\n" not in value:
            return self.path(value)
        # A parameter's text may decide a score, and a request's, such as a tool's description, a reply.
        return value if key.startswith(_INPUTS) else self._locations(value)

    def message(self, text: str) -> str:
        """Redacts an error or a log, in which any path or host may appear."""
        text = _IPV4.sub(lambda match: self._host(match[0]), self._locations(text))
        return _replace_names(text, {socket.gethostname(): "host-0"} | self._hosts)

    def path(self, text: str) -> str:
        """Replaces a path's folder. Its last name stays, since reports label a row by its prompt's file."""
        path = PurePosixPath(text)
        root = next((granted for granted in self._granted if path.is_relative_to(granted)), text)
        parent, name = os.path.split(root)
        folder = self._folders.setdefault(parent, f"{REDACTED}/{len(self._folders) + 1}")
        name = "home" if root == str(Path.home()) else name
        alias = str(PurePosixPath(folder, name, path.relative_to(root)))
        if len(path.parts) > 2:
            self._paths[text] = alias
        return alias

    def without_keys(self, text: str) -> str:
        """Hides the remembered keys, and any of a known shape, in JSON text."""
        for key in self._long_keys():
            text = text.replace(to_json(key)[1:-1], HIDDEN)
        return KNOWN_SHAPE.sub(HIDDEN, text)

    def holds_key(self, name: str, data: bytes) -> bool:
        return any(key.encode() in data for key in self._long_keys()) or seems_to_hold_key(name, data)

    def traces_in(self, data: bytes) -> Iterator[str]:
        """Yields the private names that remain in a packed file, because a user or model wrote them."""
        # A host with a name such as `gpu` cannot be told from the word, and loopback is nobody's.
        hosts = (host for host in (*self._hosts, socket.gethostname()) if not host.isalpha())
        names = (name for name in (*self._paths, *hosts, f"{Path.home()}/") if name != "127.0.0.1")
        return (name for name in names if len(name) > 4 and name.encode() in data)

    def _long_keys(self) -> list[str]:
        return [key.strip() for key in self._keys if len(key.strip()) >= SHORTEST_KEY]

    def _result(self, result: dict[str, Any]) -> dict[str, Any]:
        """Redacts a reply or an evaluation. An evaluation keeps its error, which later prompts quote."""
        if "node" in result:
            return {**result, "node": result["node"] and self._host(result["node"])}
        return {**result, "error": result.get("error") and self._addresses(result["error"])}

    def _locations(self, text: str) -> str:
        text = _replace_names(text, self._paths)  # Known ones first, since they may hold spaces.
        return _PATH.sub(lambda match: self.path(match[0]), self._addresses(text))

    def _addresses(self, text: str) -> str:
        return _URL.sub(lambda url: url["scheme"] + self._host(url["host"]) + url["path"], text)

    def _host(self, name: str) -> str:
        if name in self._hosts.values():
            return name
        return self._hosts.setdefault(name, f"host-{len(self._hosts) + 1}")


def _is_secret(key: str) -> bool:
    """Whether a setting holds a secret. A problem's parameter never does, whatever it is called."""
    return not key.startswith(_PARAMETERS) and any(map(names_a_secret, key.split(".")))


def _replace_names(text: str, aliases: dict[str, str]) -> str:
    """Replaces whole names with their aliases, longest first."""
    names = "|".join(map(re.escape, sorted(aliases, key=len, reverse=True)))
    return re.sub(rf"(?<![\w.-])({names})(?![\w-])", lambda match: aliases[match[0]], text) if names else text
