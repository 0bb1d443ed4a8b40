"""How a model server is reached: its URL, credentials, proxy and trusted certificates."""

from __future__ import annotations

import base64
import os
import re
import ssl
import urllib.request
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote, urlsplit

from autoresearch_bench.config.settings import ModelConfig
from autoresearch_bench.runtime.secrets import redact, redact_url, url_secrets

_HEADERS = {"User-Agent": "autoresearch-bench", "Content-Type": "application/json"}
_OPENAI_HEADERS = {"OpenAI-Organization": "OPENAI_ORG_ID", "OpenAI-Project": "OPENAI_PROJECT_ID"}


@dataclass(frozen=True)
class Endpoint:
    """Everything that a request needs to reach one server. As a string, it is the URL without secrets.

    It is made in the driver and travels with each request. So an actor on a joined cluster, which has the
    environment of Ray's own start, reaches the server exactly as the preflight check did.
    """

    url: str = field(repr=False)
    """Without a login, which is in the headers."""
    redacted_url: str
    key: str | None = field(repr=False)
    secrets: tuple[str, ...] = field(repr=False)
    headers: dict[str, str] = field(repr=False)
    proxy: str | None = field(repr=False)
    certificates: tuple[str | None, str | None]
    """The file and the folder that hold the trusted certificates."""

    @classmethod
    def from_environment(cls, url: str, key: str | None, model: ModelConfig) -> Endpoint:
        parts = urlsplit(url)
        address = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
        headers = {**_HEADERS, "Authorization": f"Bearer {key or 'none'}"}
        if parts.username:
            login = unquote(f"{parts.username}:{parts.password or ''}")
            headers["Authorization"] = f"Basic {base64.b64encode(login.encode()).decode()}"
        # These say which account OpenAI's key is billed to, so they go only where that key goes.
        if model.api_key_env == "OPENAI_API_KEY" or parts.hostname == "api.openai.com":
            for header, variable in _OPENAI_HEADERS.items():
                if value := os.environ.get(variable, "").strip():
                    headers[header] = value
        trusted = ssl.get_default_verify_paths()
        file, folder = (path and str(Path(path).absolute()) for path in (trusted.cafile, trusted.capath))
        return cls(
            address,
            redact_url(url),
            key,
            (key or "", *url_secrets(url)),
            headers,
            _proxy_for(address),
            (file, folder),
        )

    def __str__(self) -> str:
        return self.redacted_url

    def url_of(self, path: str) -> str:
        """Appends a path to the base URL. It goes before a query, such as Azure's `?api-version=`."""
        base, mark, query = self.url.partition("?")
        return f"{base.rstrip('/')}/{path}{mark}{query}"

    def redact(self, text: str) -> str:
        """Removes its secrets from an error message. Some servers quote the key that they refuse."""
        return redact(text, self.secrets)


def _proxy_for(url: str) -> str | None:
    """Finds the proxy in the environment. A client's `trust_env` would look in the actor's instead."""
    parts = urlsplit(url)
    if _is_loopback(parts.hostname or "") or urllib.request.proxy_bypass(parts.netloc):
        return None
    proxies = urllib.request.getproxies()
    proxy = proxies.get(parts.scheme) or proxies.get("all")
    return f"http://{proxy}" if proxy and "://" not in proxy else proxy


def _is_loopback(host: str) -> bool:
    """Whether the host is this machine. A proxy must then see neither the prompts nor the key."""
    return host in ("localhost", "::1", "0.0.0.0") or bool(re.fullmatch(r"127(\.\d+){3}", host))
