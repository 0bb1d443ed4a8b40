"""Takes keys, host names and paths out of what a sweep recorded.

Errors and settings lose every path and host. Prompts and replies lose only the private ones.
A journal's programs stay as they are, but for a key, since `verify` scores them again.
"""

import os
import re
import socket
import sys
from collections.abc import Iterable
from pathlib import Path, PurePosixPath
from typing import Any

from autoresearch_bench.runtime import (
    HIDDEN,
    KNOWN_SHAPE,
    SHORTEST_KEY,
    map_values,
    names_a_secret,
    secrets_in,
    seems_to_hold_key,
    without_secrets,
)
from autoresearch_bench.store.files import to_json

REDACTED = "/redacted"

_TEXTS = ("prompt.system", "prompt.template")
_INPUTS = ("problem.parameters.", "problem.test_parameters.", "request.")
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
_SYSTEM = re.compile(r"/(usr|s?bin|lib\w*|dev|proc|sys|etc|v1|redacted)(/|$)")
_PERSONAL = r"(?:home|Users|scratch|gpfs|lustre|nfs|mnt)/[\w.-]+"
_PROGRAMS = ("code", "initial_program")
_IPV4 = re.compile(r"(?<![\w.])(?:\d{1,3}\.){3}\d{1,3}(?!\.?\w)")


class Redactor:
    """Hides keys, and gives each host or folder one alias throughout, so that runs differ as before."""

    def __init__(self, granted: Iterable[str] = ()) -> None:
        """What lies under a `granted` path keeps its place there, for `verify` to find it again."""
        self._hosts: dict[str, str] = {}
        self._folders: dict[str, str] = {}
        self._paths: dict[str, str] = {}
        self._keys: set[str] = set()
        self._granted = sorted(granted)
        self._private_folders: set[str] = set()
        for path in (str(Path.home()), sys.prefix, *self._granted):
            self._learn_folder(path)

    @classmethod
    def for_runs(cls, configs: Iterable[dict[str, Any]]) -> "Redactor":
        """Returns one that knows the paths, hosts and secrets of these settings."""
        redactor = cls()
        for config in configs:
            redactor.settings(config)
        return redactor

    def learn_env_keys(self, config: dict[str, Any], passed_on: Iterable[str]) -> None:
        """Remembers the models' keys and those in `passed_on`, since an error or output may quote them."""
        for model in (config["model"], *config.get("models", {}).values()):
            self._keys.add(os.environ.get(model.get("api_key_env") or "", ""))
        self._keys.update(os.environ.get(name, "") for name in passed_on if names_a_secret(name))

    def line(self, record: dict[str, Any]) -> dict[str, Any]:
        """Redacts a journal's line, in any format."""
        fields = {name: value and self._field(record["type"], name, value) for name, value in record.items()}
        return {name: value if name in _PROGRAMS else self.texts(value) for name, value in fields.items()}

    def texts(self, data: Any) -> Any:
        """Takes the private paths and hosts, and any keys, out of every text in JSON-like data."""
        return map_values(data, lambda _, value: self._text(value) if isinstance(value, str) else value)

    def _text(self, text: str) -> str:
        for key in self._long_keys():
            text = text.replace(key, HIDDEN)
        text = KNOWN_SHAPE.sub(HIDDEN, text)
        if (private := self._private_path()).search(text):
            spaced = {path: alias for path, alias in self._paths.items() if " " in path}
            text = private.sub(lambda match: self.path(match[0]), _replace_names(text, spaced))
        return _replace_names(
            text, {name: self._host(name) for name in self._private_hosts() if name in text}
        )

    def _learn_folder(self, path: str) -> None:
        """Takes the path's first two names for private, as in `/scratch/ann`."""
        if path != "/" and not _SYSTEM.match(path):
            self._private_folders.add("/".join(path.split("/")[1:3]))

    def _private_path(self) -> re.Pattern[str]:
        folders = "|".join([*map(re.escape, sorted(self._private_folders)), _PERSONAL])
        start = r"/(?:(?<![\w./*<-]/)|(?<=file:///)|(?<=\\n/))"  # In JSON, a line starts after a `\n`.
        return re.compile(rf"""{start}(?:{folders})(?![\w-])(?:/[^\s/'"`,:;()<>&\\]+)*""")

    def _private_hosts(self) -> list[str]:
        # A host with a name such as `gpu` cannot be told from the word, and loopback is nobody's.
        hosts = (host for host in (*self._hosts, socket.gethostname()) if not host.isalpha())
        return [host for host in hosts if len(host) > 4 and host != "127.0.0.1"]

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
        self._keys.update(secrets_in(value, key).values())
        return self._setting(without_secrets(value, key), key)

    def _setting(self, value: Any, key: str) -> Any:
        if isinstance(value, dict):
            return {name: self._setting(item, f"{key}.{name}".lstrip(".")) for name, item in value.items()}
        if isinstance(value, list):
            return [self._setting(item, key) for item in value]
        if not isinstance(value, str):
            return value
        if key in _TEXTS:
            return self._text(value)
        if value.startswith("/") and "\n" not in value:
            self._learn_folder(value)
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
        if root == str(Path.home()) or re.fullmatch(f"/{_PERSONAL}", root):
            parent, name = f"{root}/..", "home"  # It loses its name, so its folder's alias must be its own.
        folder = self._folders.setdefault(parent, f"{REDACTED}/{len(self._folders) + 1}")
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

    def traces_in(self, data: bytes) -> list[str]:
        """Returns the private paths and hosts that remain in a file."""
        text = data.decode(errors="replace")
        return [
            *self._private_path().findall(text),
            *(host for host in self._private_hosts() if host in text),
        ]

    def _long_keys(self) -> list[str]:
        keys = {key.strip() for key in self._keys}
        return sorted((key for key in keys if len(key) >= SHORTEST_KEY), key=len, reverse=True)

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


def _replace_names(text: str, aliases: dict[str, str]) -> str:
    """Replaces whole names with their aliases, longest first."""
    names = "|".join(map(re.escape, sorted(aliases, key=len, reverse=True)))
    return re.sub(rf"(?<![\w.-])({names})(?![\w-])", lambda match: aliases[match[0]], text) if names else text
