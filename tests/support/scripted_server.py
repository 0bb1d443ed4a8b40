"""A model server on loopback that answers from a script, in any of the three APIs."""

import asyncio
import json
import random
import threading
import time
from dataclasses import dataclass, field

from tests.support import wire

MODEL = "my-model"


@dataclass
class Answer:
    content: str | None = None
    reasoning: str | None = None
    finish_reason: str = "stop"
    tokens: tuple[int, int] | None = (100, 20)
    delay_s: float = 0.0
    status: int = 200
    body: object = None
    """Sent as it is, in place of a completion."""
    headers: dict = field(default_factory=dict)
    drop: bool = False
    """Close the connection without a word."""
    tool_calls: tuple = ()
    """Pairs of a tool's name and its arguments: a dict, or a text for a custom tool of Responses."""
    cached_tokens: int = 0
    cache_write_tokens: int = 0
    """Both are among the prompt's `tokens`. Only Messages reports the second."""


class Request(dict):
    """A request's body, with the `api` that it came in."""

    api = "chat"

    @property
    def messages(self):
        return self["input" if self.api == "responses" else "messages"]


def fenced(code):
    return f"Here is a better one.\n```python\n{code}\n```"


def refusal(status, message, **headers):
    error = {"message": message, "type": "BadRequestError", "param": None, "code": status}
    return Answer(status=status, body={"error": error}, headers=headers)


def is_probe(request):
    return request.get("messages", request.get("input"))[-1].get("content") == "Reply with the word OK."


def knapsack_script(request):
    """A different valid heuristic for each seed, and always the same one for it."""
    power = random.Random(request.get("seed")).uniform(0, 2)
    return Answer(fenced(f"def priority(value, weight):\n    return value / weight ** {power:.6f}"))


class ScriptedServer:
    """`script(request)` gives each Answer. `requests` holds the requests for replies as they arrived."""

    def __init__(
        self,
        script=knapsack_script,
        *,
        key=None,
        models=(MODEL,),
        context=131072,
        port=0,
        slots=None,
        apis=tuple(wire.WHOLE),
    ):
        self.script = script
        self.key = key
        self.apis = apis
        self.models = models
        self.context = context
        self.port = port
        self.listing = None
        """An Answer to give for /v1/models, in place of the list."""
        self.requests = []
        self.arrivals = []
        self.paths = []
        self.headers = []
        self.in_flight = 0
        self.most_in_flight = 0
        self.busy_seconds = 0.0
        self.last_reply_at = None
        self._slots = slots
        self._loop = None

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}/v1"

    @property
    def overrides(self):
        return ["model=vllm", f"model.name={self.models[0]}", f"model.base_url={self.url}"]

    def __enter__(self):
        listening = threading.Event()
        self._thread = threading.Thread(target=lambda: asyncio.run(self._serve(listening)), daemon=True)
        self._thread.start()
        assert listening.wait(30)
        return self

    def __exit__(self, *_):
        if self._thread.is_alive():
            self._loop.call_soon_threadsafe(self._stop.set)
            self._thread.join()

    async def _serve(self, listening):
        self._loop, self._stop = asyncio.get_running_loop(), asyncio.Event()
        self._room = asyncio.Semaphore(self._slots or 10**6)
        server = await asyncio.start_server(self._connection, "127.0.0.1", self.port, backlog=1024)
        self.port = server.sockets[0].getsockname()[1]
        listening.set()
        await self._stop.wait()
        server.close()

    async def _connection(self, reader, writer):
        try:
            while True:
                first, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().strip().split("\r\n")
                headers = {
                    name.lower(): value.strip() for name, _, value in (x.partition(":") for x in lines)
                }
                payload = await reader.readexactly(int(headers.get("content-length", 0)))
                answer, request = await self._answer(first.split()[1], headers, payload)
                if answer.drop:
                    return
                writer.write(_encode(answer, request))
                await writer.drain()
        except (asyncio.IncompleteReadError, ConnectionError, asyncio.CancelledError):
            return
        finally:
            writer.close()

    async def _answer(self, path, headers, payload):
        self.paths.append(path)
        self.headers.append(headers)
        path = path.partition("?")[0]
        if self.key and headers.get("authorization") != f"Bearer {self.key}":
            return Answer(status=401, body={"error": "Unauthorized"}), None
        if path == "/v1/models":
            data = [{"id": name, "object": "model", "max_model_len": self.context} for name in self.models]
            return self.listing or Answer(body={"object": "list", "data": data}), None
        if wire.PATHS.get(path) not in self.apis:
            return Answer(status=404, body={"detail": "Not Found"}), None
        request = Request(json.loads(payload))
        request.api = wire.PATHS[path]
        if request["model"] not in self.models:
            return refusal(404, f"The model `{request['model']}` does not exist."), None
        self.requests.append(request)
        self.arrivals.append(time.monotonic())
        self.in_flight += 1
        self.most_in_flight = max(self.most_in_flight, self.in_flight)
        try:
            if asyncio.iscoroutine(answer := self.script(request)):
                answer = await answer
            if answer.delay_s:
                async with self._room:
                    await asyncio.sleep(answer.delay_s)
                self.busy_seconds += answer.delay_s
        finally:
            self.in_flight -= 1
        self.last_reply_at = time.monotonic()
        return answer, request


def _encode(answer, request):
    body, content_type = answer.body, "application/json"
    if body is None:
        body = wire.WHOLE[request.api](answer, request)
        if request.get("stream"):
            body, content_type = wire.as_stream(wire.EVENTS[request.api](body)), "text/event-stream"
    payload = body if isinstance(body, bytes) else json.dumps(body).encode()
    headers = {"content-type": content_type, "content-length": len(payload), **answer.headers}
    head = "".join(f"{name.replace('_', '-')}: {value}\r\n" for name, value in headers.items())
    return f"HTTP/1.1 {answer.status} -\r\n{head}\r\n".encode() + payload
