"""Streamed replies, and the proxies that make them necessary."""

import asyncio
import json
import socket
import ssl
import subprocess
from contextlib import asynccontextmanager, suppress

import httpx2
import pytest
from aiohttp import web
from hypothesis import given, settings, strategies as st

from autoresearch_bench.core.errors import BenchError
from autoresearch_bench.core.records import Reply
from autoresearch_bench.llm.apis import chat
from autoresearch_bench.llm.http import read_response
from tests.support.model_pool import complete, pool_for
from tests.support.scripted_server import MODEL, Answer, ScriptedServer, refusal

USAGE = {"prompt_tokens": 100, "completion_tokens": 20}
DONE = b"data: [DONE]\n\n"


def event(chunk):
    return f"data: {json.dumps(chunk, ensure_ascii=False)}\r\n\r\n".encode()


def delta(finish_reason=None, **fields):
    return event({"choices": [{"delta": fields, "finish_reason": finish_reason}], "usage": None})


END = delta("stop") + event({"choices": [], "usage": USAGE}) + DONE


def streamed(*events):
    return Answer(body=b"".join(events), headers={"content-type": "text/event-stream; charset=utf-8"})


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.data())
def test_a_stream_is_joined_wherever_it_is_cut(data):
    call = {"index": 0, "id": "a", "type": "function", "function": {"name": "run", "arguments": '{"x"'}}
    whole = b"".join(
        [
            b": still thinking\n\n",
            delta(role="assistant", reasoning_content="so"),
            delta(content="caf\u00e9\u2028"),
            delta(content=" \U0001f600", tool_calls=[call]),
            delta(tool_calls=[{"index": 0, "function": {"arguments": ": 1}"}}]),
            delta(tool_calls=[{"index": 0, "id": "b", "function": {"name": "end", "arguments": "{}"}}]),
            END,
        ]
    )
    cuts = sorted(data.draw(st.lists(st.integers(0, len(whole)), max_size=60)))

    async def pieces():
        for start, end in zip([0, *cuts], [*cuts, None], strict=True):
            yield whole[start:end]

    request = httpx2.Request("POST", "http://127.0.0.1/v1")
    response = httpx2.Response(200, headers=streamed().headers, content=pieces(), request=request)

    calls = (
        {"id": "a", "type": "function", "function": {"name": "run", "arguments": '{"x": 1}'}},
        {"id": "b", "function": {"name": "end", "arguments": "{}"}},
    )
    reply = asyncio.run(read_response(response, chat))
    assert reply == Reply("caf\u00e9\u2028 \U0001f600", "so", "stop", 100, 20, tool_calls=calls)


def test_signed_reasoning_is_joined_as_it_must_be_sent_back():
    text, sealed = (
        {"type": "reasoning.text", "index": 0},
        {"type": "reasoning.encrypted", "data": "x", "index": 0},
    )
    pieces = [{**text, "text": "So "}, {**text, "text": "be it."}, {**text, "signature": "s"}, sealed, sealed]
    answer = streamed(*(delta(reasoning_details=[piece]) for piece in pieces), delta(content="Yes."), END)

    with ScriptedServer(lambda _: answer) as server:
        [reply] = complete(server.url, stream=True)

    assert reply.reasoning_details == ({**text, "text": "So be it.", "signature": "s"}, sealed, sealed)


@pytest.mark.parametrize(
    ("ending", "billed"),
    [
        (b"", []),
        (delta("stop"), []),
        (b'data: {"choi\n\n' + END, [("fault", 120)]),
        (event({"error": {"code": 502, "message": "upstream"}, "usage": USAGE}) + DONE, [("fault", 120)]),
    ],
    ids=["cut short", "cut before its usage", "a damaged event", "an error"],
)
def test_a_broken_stream_is_never_a_reply(ending, billed):
    overspend, broken, whole = [], streamed(delta(content="ha"), ending), streamed(delta(content="half"), END)
    with ScriptedServer(lambda _: whole if server.requests[1:] else broken) as server:
        [reply] = complete(server.url, stream=True, overspend=overspend)
    assert (reply.content, overspend) == ("half", billed)


@pytest.mark.parametrize(
    ("ending", "content", "billed"),
    [(END, "ha", []), (event({"usage": USAGE}), "half", [("fault", 120)]), (b"", "half", [])],
    ids=["after its end", "after some usage", "before any usage"],
)
def test_a_connection_that_breaks_loses_nothing_that_a_stream_has_reported(ending, content, billed):
    async def main():
        async def serve(reader, writer):
            await reader.readuntil(b"Write a program.")
            answers.append(writer)
            body = delta(content="half") + END if answers[1:] else delta(content="ha") + ending
            last_chunk = b"0\r\n\r\n" if answers[1:] else b""
            writer.write(b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\n")
            writer.write(b"transfer-encoding: chunked\r\n\r\n%x\r\n%b\r\n%b" % (len(body), body, last_chunk))
            writer.close()

        async with await asyncio.start_server(serve, "127.0.0.1") as server:
            url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/v1"
            async with pool_for(url, stream=True, overspend=overspend) as pool:
                return await pool.ask()

    answers, overspend = [], []
    assert (asyncio.run(main()).content, overspend) == (content, billed)


def test_a_stream_over_the_size_limit_is_refused_and_charged():
    with ScriptedServer(lambda _: streamed(delta(content="x" * 2**20) * 17, END)) as server:
        [reply] = complete(server.url, stream=True)
    assert (reply.finish_reason, reply.total_tokens, reply.content) == ("refused", 120, None)


def test_a_server_that_refuses_streams_is_not_failed_by_a_dropped_connection():
    def script(request):
        if request.get("stream"):
            return refusal(400, "Unknown field: stream_options")
        return Answer("fine", drop=len(server.requests) == 1)

    with ScriptedServer(script) as server:
        assert complete(server.url)[0].content == "fine"
        with pytest.raises(BenchError, match=r"model\.stream=false"):
            complete(server.url, stream=True)


@asynccontextmanager
async def slow_server(silence_s, requests, certificate=None):
    """Its port. A stream has a word each 50 ms, and a plain reply comes after `silence_s`."""

    async def models(_):
        return web.json_response({"data": [{"id": MODEL}]})

    async def chat(request):
        requests.append(body := await request.json())
        if not body.get("stream"):
            await asyncio.sleep(silence_s)
            return web.json_response({"choices": [{"message": {"content": "plain"}}], "usage": USAGE})
        response = web.StreamResponse(headers={"content-type": "text/event-stream"})
        await response.prepare(request)
        for _ in range(20):
            await response.write(delta(content="w"))
            await asyncio.sleep(0.05)
        await response.write(END if body["stream_options"]["include_usage"] else DONE)
        return response

    app = web.Application()
    app.add_routes([web.get("/v1/models", models), web.post("/v1/chat/completions", chat)])
    runner = web.AppRunner(app, handler_cancellation=True)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0, ssl_context=certificate).start()
    try:
        yield runner.addresses[0][1]
    finally:
        await runner.cleanup()


@asynccontextmanager
async def relay(port, *, idle_s=60, tunnels=None):
    """Its port. It cuts a silent connection. With `tunnels`, it is an HTTPS proxy that leads to `port`."""

    async def pipe(reader, writer, patience):
        with suppress(asyncio.TimeoutError, ConnectionError):
            while data := await asyncio.wait_for(reader.read(2**16), patience):
                writer.write(data)
        writer.close()

    async def connection(reader, writer):
        if tunnels is not None:
            tunnels.append((await reader.readuntil(b"\r\n\r\n")).split()[1].decode())
            writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", port)
        with suppress(asyncio.CancelledError):
            await asyncio.gather(pipe(reader, far_writer, None), pipe(far_reader, writer, idle_s))

    server = await asyncio.start_server(connection, "127.0.0.1", 0)
    try:
        yield server.sockets[0].getsockname()[1]
    finally:
        server.close()


def test_a_reply_that_outlasts_a_proxys_patience_is_answered_and_metered():
    requests, notes = [], []

    async def main():
        async with (
            slow_server(60, requests) as port,
            relay(port, idle_s=0.8) as near,
            pool_for(f"http://127.0.0.1:{near}/v1", notes=notes) as pool,
        ):
            return [await pool.ask(0), await pool.ask(1)]

    assert [(reply.content, reply.total_tokens) for reply in asyncio.run(main())] == [("w" * 20, 120)] * 2
    assert [request["seed"] for request in requests if "stream" not in request] == [0]
    assert "model.stream=true" in notes[0]


def test_a_waiting_connection_has_tcp_keepalive(monkeypatch):
    made, idle_time = [], getattr(socket, "TCP_KEEPIDLE", None) or socket.TCP_KEEPALIVE

    class Watched(socket.socket):
        def connect(self, address):
            is_on = bool(self.getsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE))
            made.append((is_on, self.getsockopt(socket.IPPROTO_TCP, idle_time)))
            super().connect(address)

    with ScriptedServer(lambda _: Answer("hi")) as server:
        monkeypatch.setattr(socket, "socket", Watched)
        complete(server.url)
    assert made == [(True, 30)]  # The system's default of two hours would come too late.


def test_the_launching_shells_proxy_and_certificates_serve_the_check_and_the_requests(monkeypatch, tmp_path):
    """The environment is emptied once the pool is made, as that of an actor on a joined cluster is."""
    key, certificate, tunnels = tmp_path / "key.pem", tmp_path / "certificate.pem", []
    command = (
        "openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -subj /CN=model.invalid"
    )
    options = ["-addext", "subjectAltName=DNS:model.invalid", "-keyout", key, "-out", certificate]
    subprocess.run([*command.split(), *options], check=True, capture_output=True)
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(certificate, key)
    for name in ("no_proxy", "NO_PROXY", "https_proxy"):
        monkeypatch.delenv(name, raising=False)

    async def main():
        async with slow_server(0, [], context) as port, relay(port, tunnels=tunnels) as proxy:
            monkeypatch.setenv("HTTPS_PROXY", f"127.0.0.1:{proxy}")
            async with pool_for("https://model.invalid/v1") as pool:
                with pytest.raises(BenchError, match="certificate"):
                    await pool.connect()
            monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
            async with pool_for("https://model.invalid/v1") as pool:
                monkeypatch.delenv("HTTPS_PROXY")
                monkeypatch.delenv("SSL_CERT_FILE")
                await pool.connect()
                return await pool.ask()

    assert asyncio.run(main()).content == "plain"
    assert tunnels == ["model.invalid:443"] * 3
