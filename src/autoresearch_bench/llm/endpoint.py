"""How a model server is reached: its URL, credentials, proxy and trusted certificates."""

from __future__ import annotations

import base64
import copy
import os
import re
import ssl
import urllib.request
from pathlib import Path
from urllib.parse import unquote, urlsplit

from autoresearch_bench.config import ModelConfig
from autoresearch_bench.core import ApiName
from autoresearch_bench.runtime import redact, redact_url, url_secrets

_HEADERS = {"User-Agent": "autoresearch-bench", "Content-Type": "application/json"}
_OPENAI_HEADERS = {"OpenAI-Organization": "OPENAI_ORG_ID", "OpenAI-Project": "OPENAI_PROJECT_ID"}


class Endpoint:
    """Everything that a request needs to reach one server. As a string, it is the URL without secrets.

    It is made in the driver and travels with each request. So an actor on a joined cluster, which has the
    environment of Ray's own start, reaches the server exactly as the preflight check did.
    """

    def __init__(self, url: str, key: str | None, model: ModelConfig) -> None:
        parts = urlsplit(url)
        self.url = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
        """Without a login, which is in the headers."""
        self.key = key
        self.api = model.api
        self.proxy = _proxy_for(self.url)
        self._headers = {**_HEADERS, "Authorization": f"Bearer {key or 'none'}"}
        if parts.username:
            login = unquote(f"{parts.username}:{parts.password or ''}")
            self._headers["Authorization"] = f"Basic {base64.b64encode(login.encode()).decode()}"
        # These say which account OpenAI's key is billed to, so they go only where that key goes.
        if model.api_key_env == "OPENAI_API_KEY" or parts.hostname == "api.openai.com":
            for header, variable in _OPENAI_HEADERS.items():
                if value := os.environ.get(variable, "").strip():
                    self._headers[header] = value
        trusted = ssl.get_default_verify_paths()
        self.certificates = tuple(it and str(Path(it).absolute()) for it in (trusted.cafile, trusted.capath))
        """The file and the folder that hold the trusted certificates."""
        self._redacted_url = redact_url(url)
        self._secrets = (key or "", *url_secrets(url))

    def __str__(self) -> str:
        return self._redacted_url

    def speaking(self, api: ApiName) -> Endpoint:
        """Returns the same server, for requests in that API."""
        other = copy.copy(self)
        other.api = api
        return other

    @property
    def headers(self) -> dict[str, str]:
        if self.api != "messages":
            return self._headers
        # Anthropic looks for the key here, and vLLM and OpenRouter in the usual place.
        return {**self._headers, "anthropic-version": "2023-06-01", "x-api-key": self.key or "none"}

    def url_of(self, path: str) -> str:
        """Appends a path to the base URL. It goes before a query, such as Azure's `?api-version=`."""
        base, mark, query = self.url.partition("?")
        return f"{base.rstrip('/')}/{path}{mark}{query}"

    def redact(self, text: str) -> str:
        """Removes its secrets from an error message. Some servers quote the key that they refuse."""
        return redact(text, self._secrets)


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
