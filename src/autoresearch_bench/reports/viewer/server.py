"""Serves a study's site on loopback, to its owner's browser alone.

Every user of a machine can reach its loopback, so the address holds a token. That is in the path and not in a
cookie, which a browser would also send to other users' ports. No request names a file.
"""

import hmac
import json
import os
import secrets
import socket
import time
from pathlib import Path

from aiohttp import web
from aiohttp.typedefs import Handler

from autoresearch_bench.core import BenchError, plain
from autoresearch_bench.reports.viewer import pages
from autoresearch_bench.reports.viewer.site import Site
from autoresearch_bench.reports.viewer.study import Study
from autoresearch_bench.runtime import cache_folder, cache_lock, writing

HOST = "127.0.0.1"
PORTS = range(20_000, 30_000)
"""A study has its own among these, so that its links last. The system hands out only higher ones."""
IDLE_FACTOR = 4
"""After a request it waits this many times as long before it looks for changes, to spare the sweep's CPU."""
MAX_IDLE_S = 10

_OWN_NAMES = (HOST, "localhost")
_HEADERS = {
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


class SiteServer:
    """Listens from the moment it is made. It answers one request at a time, so the study needs no lock."""

    def __init__(self, study: Study, port: int | None = None) -> None:
        self._site = Site(study, is_file=False)
        self._token = _token_of(study.path)
        self._version = secrets.token_hex(4)
        self._next_look = 0.0
        self.socket = _listen([PORTS[int(self._token, 16) % len(PORTS)], 0] if port is None else [port])
        self.url = f"http://{HOST}:{self.socket.getsockname()[1]}/{self._token}/"
        self.application = web.Application(middlewares=[self._guard])
        self.application.on_response_prepare.append(_add_headers)
        self.application.add_routes(
            [
                web.get("/{token}/", self._frame, name="frame"),
                web.get("/{token}/version", self._current_version),
                web.get("/{token}/resource", self._resource),
            ]
        )

    def run(self) -> None:
        """Serves until SIGINT or SIGTERM."""
        web.run_app(self.application, sock=self.socket, print=None, access_log=None, shutdown_timeout=1)

    @web.middleware
    async def _guard(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        if not _is_from_own_page(request):
            raise web.HTTPForbidden(text="This server answers only its own pages, on 127.0.0.1 or localhost.")
        token = request.match_info.get("token", "").encode(errors="replace")
        if not hmac.compare_digest(token, self._token.encode()):
            raise web.HTTPNotFound(text="No study has this address. Open the one that `view` printed.")
        start = time.monotonic()
        try:
            return await handler(request)
        except BenchError as error:
            raise web.HTTPConflict(text=plain(error)) from error
        except OSError as error:  # A run's folder may go between two looks.
            raise web.HTTPConflict(text=plain(f"Cannot read {error.filename}: {error.strerror}.")) from error
        finally:
            end = time.monotonic()
            self._next_look = max(self._next_look, end + min(IDLE_FACTOR * (end - start), MAX_IDLE_S))

    async def _frame(self, _: web.Request) -> web.Response:
        return _compressed("".join(pages.site_frame()), "text/html")

    async def _current_version(self, _: web.Request) -> web.Response:
        """Answers with a value that changes whenever the study does."""
        if time.monotonic() >= self._next_look and self._site.refresh():
            self._version = secrets.token_hex(4)
        return web.json_response(self._version)

    async def _resource(self, request: web.Request) -> web.Response:
        resource = self._site.get(tuple(request.query.getall("key", ())))
        return _compressed(json.dumps(resource, separators=(",", ":")), "application/json")


def _is_from_own_page(request: web.Request) -> bool:
    """Refuses another site's script or frame, and a foreign name that was made to resolve to loopback."""
    host = request.headers.get("Host", "")
    # Any port will do, since an SSH tunnel may have another at its near end.
    if host.partition(":")[0] not in _OWN_NAMES:
        return False
    if request.headers.get("Origin", f"http://{host}") != f"http://{host}":
        return False
    # A link on another site may open the frame in a tab. It holds no data, and that site cannot read it.
    is_link = request.match_info.route.name == "frame" and request.headers.get("Sec-Fetch-Dest") == "document"
    return is_link or request.headers.get("Sec-Fetch-Site", "none") in ("none", "same-origin")


async def _add_headers(_: web.Request, response: web.StreamResponse) -> None:
    policy = f"{pages.content_policy(is_served=True)}; frame-ancestors 'none'"
    response.headers.update({**_HEADERS, "Content-Security-Policy": policy})


def _compressed(text: str, content_type: str) -> web.Response:
    response = web.Response(text=text, content_type=content_type)
    response.enable_compression()
    return response


def _listen(ports: list[int]) -> socket.socket:
    """Listens on the first of the ports that is free."""
    for port in ports:
        try:
            return socket.create_server((HOST, port))
        except (OSError, OverflowError) as error:
            fault = error
    raise BenchError(f"Cannot listen on port {ports[0]} ({fault}). Choose another with --port.")


def _token_of(study: Path) -> str:
    """Derives the study's token from a key that only this user can read, so it is the same every time."""
    path = cache_folder() / "view.key"
    with (
        writing(path),
        cache_lock(path, "making the key of `view`"),
        open(path, "a+b", opener=lambda name, flags: os.open(name, flags, 0o600)) as file,
    ):
        if not file.tell():
            file.write(secrets.token_bytes(32))
        file.seek(0)
        return hmac.digest(file.read(), os.fsencode(study.resolve()), "sha256").hex()[:32]
