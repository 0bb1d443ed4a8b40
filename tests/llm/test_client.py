"""What our client guarantees on top of the `openai` package's defaults."""

import asyncio
import gzip
import json
import logging
import subprocess
import sys
import tracemalloc

import pytest

from autoresearch_bench.config.settings import ModelConfig
from autoresearch_bench.llm.client import Client
from autoresearch_bench.llm.endpoint import Endpoint
from tests.support.model_pool import complete
from tests.support.ray_nodes import free_port
from tests.support.scripted_server import MODEL, Answer, ScriptedServer, refusal

BODY = {"model": MODEL, "messages": [{"role": "user", "content": "half \ud83d"}]}


def send(url, key=None, timeout_s=60, count=1):
    async def main():
        client, endpoint = Client(), Endpoint(url, key, ModelConfig())
        try:
            return await asyncio.gather(*(client.send(endpoint, BODY, timeout_s) for _ in range(count)))
        finally:
            await client.close()

    return asyncio.run(main())[0]


def test_nothing_in_the_actors_environment_reaches_the_server(monkeypatch, tmp_path):
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID", "BASE_URL"):
        monkeypatch.setenv(f"OPENAI_{name}", "ambient")
    monkeypatch.setenv(
        "OPENAI_CUSTOM_HEADERS", "Authorization: ambient\nUser-Agent: ambient\nX-Team: ambient"
    )
    (tmp_path / "netrc").write_text("default login ambient password ambient")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    with ScriptedServer(lambda _: Answer("hi"), key="own") as server:
        assert send(server.url, "own").content == "hi"
    assert "ambient" not in str(server.headers)
    assert server.requests == [BODY]


@pytest.mark.parametrize(
    ("answer", "kind", "dropped"),
    [
        (refusal(429, "later", retry_after=0), "busy", False),
        (refusal(500, "boom", x_should_retry="true"), "error", False),
        (refusal(301, "moved nowhere"), "fatal", False),
        (Answer(drop=True), "unavailable", True),
        (Answer("no status line", status="abc"), "unavailable", True),
        (Answer("not gzip", headers={"content-encoding": "gzip"}), "unavailable", True),
    ],
    ids=["429", "500", "301", "dropped", "not HTTP", "not gzip"],
)
def test_a_failure_is_classified_and_not_retried(answer, kind, dropped):
    with ScriptedServer(lambda _: answer) as server:
        failure = send(server.url)
    assert (failure.kind, failure.connection_dropped, len(server.requests)) == (kind, dropped, 1)


def test_a_refused_connection_is_never_the_requests_fault():
    assert send(f"http://127.0.0.1:{free_port()}/v1").kind == "busy"


def test_the_time_limit_is_the_models():
    with ScriptedServer(lambda _: Answer("late", delay_s=60)) as server:
        assert send(server.url, timeout_s=0.2).cause == "no reply within model.timeout_s=0.2"


def test_the_client_has_no_cap_on_connections_of_its_own():
    with ScriptedServer(lambda _: Answer("hi", delay_s=2)) as server:
        send(server.url, count=120)
    assert server.most_in_flight == 120


def test_a_redirect_is_followed_without_the_key():
    with ScriptedServer(lambda _: Answer("there")) as other:
        moved = refusal(307, "moved", location=f"{other.url}/chat/completions")
        with ScriptedServer(lambda _: moved) as server:
            assert send(server.url, "sk-private").content == "there"
    assert "sk-private" not in str(other.headers)


@pytest.mark.parametrize("status", [200, 400])
@pytest.mark.parametrize("encoding", ["identity", "gzip"])
def test_a_huge_body_is_not_held_in_memory(status, encoding):
    usage = {"prompt_tokens": 100, "completion_tokens": 20}
    body = json.dumps({"choices": [{"message": {"content": "x" * 2**26}}], "usage": usage}).encode()
    body = gzip.compress(body, 1) if encoding == "gzip" else body

    async def serve(reader, writer):
        await reader.readuntil(b"}]}")
        writer.write(f"HTTP/1.1 {status} -\r\ncontent-encoding: {encoding}\r\n\r\n".encode())
        for start in range(0, len(body), 2**16):
            writer.write(body[start : start + 2**16])
            await writer.drain()
        writer.close()

    async def main():
        async with await asyncio.start_server(serve, "127.0.0.1") as server:
            return await asyncio.to_thread(send, f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/v1")

    tracemalloc.start()
    try:
        result, peak = asyncio.run(main()), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 2**25
    if status == 200:
        assert (result.finish_reason, result.total_tokens) == ("refused", 120)
    else:
        assert result.kind == "rejected"


def test_a_key_is_neither_logged_nor_cut_in_half_in_a_long_error(caplog):
    key = "sk-0123456789abcdef"
    with (
        ScriptedServer(lambda _: refusal(400, f"{'a ' * 195}{key}")) as server,
        caplog.at_level(logging.DEBUG),
    ):
        failure = send(f"{server.url}?api-key={key}")
        server.script = lambda _: Answer("hi")
        complete(f"{server.url}?api-key={key}", checked=True)
    assert "sk-0" not in failure.cause + caplog.text


def test_the_driver_does_not_import_the_package():
    modules = ["api", "cluster.clients", "llm.preflight", "llm.pool"]
    imports = "".join(f"import autoresearch_bench.{module}; " for module in modules)
    subprocess.run(
        [sys.executable, "-c", f"{imports}import sys; sys.exit('openai' in sys.modules)"], check=True
    )
