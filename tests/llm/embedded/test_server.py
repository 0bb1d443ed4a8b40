import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import openai
import psutil
import pytest

from autoresearch_bench.config.settings import ModelConfig
from autoresearch_bench.core.errors import BenchError
from autoresearch_bench.llm.embedded import EmbeddedServer


def start(name, **settings):
    return EmbeddedServer(ModelConfig(name=str(name), **{"max_concurrency": 2, "threads": 1} | settings))


def client(server, key=None):
    server.wait()
    return openai.OpenAI(base_url=server.url, api_key=key or server.key, max_retries=0)


def chat(api, text, **sampling):
    return api.chat.completions.create(model="any", messages=[{"role": "user", "content": text}], **sampling)


def server_process(parent=None):
    (child,) = [p for p in psutil.Process(parent).children() if "llama_server.py" in " ".join(p.cmdline())]
    return child


def wait_for_end(process):
    with suppress(psutil.NoSuchProcess):
        for _ in range(600):
            if process.status() == psutil.STATUS_ZOMBIE:
                return
            time.sleep(0.05)
        process.kill()
        pytest.fail("The server is still running.")


def test_the_real_model_answers_and_a_seed_repeats_whatever_else_is_asked():
    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    with start(name, max_concurrency=3) as server:
        api = client(server)
        assert [model.id for model in api.models.list()] == [name]
        reply = chat(api, "What is the capital of France?", temperature=0, max_tokens=7)
        assert reply.choices[0].message.content == "The capital of France is Paris."
        assert reply.usage.prompt_tokens == 37  # As the hub's own tokenizer counts them.

        def sample(seed):
            text = ["Invent a name for a cat.", "Write one odd sentence about 1234. " * 8][seed % 2]
            reply = chat(api, text, seed=seed, temperature=1, max_tokens=10, logprobs=True)
            return tuple((token.token, token.logprob) for token in reply.choices[0].logprobs.content)

        with ThreadPoolExecutor(4) as pool:
            together = list(pool.map(sample, range(4)))
        assert len(set(together)) == 4
        assert [sample(seed) for seed in (3, 2, 1, 0)] == together[::-1]


def test_it_is_private_and_silent(tiny_gguf, capfd):
    capfd.readouterr()
    with start(tiny_gguf) as server:
        with pytest.raises(openai.AuthenticationError):
            chat(client(server, key="another"), "ab", max_tokens=1)
        assert [model.id for model in client(server).models.list()] == [str(tiny_gguf)]
        child = server_process()
        assert {link.laddr.ip for link in child.net_connections()} == {"127.0.0.1"}
        assert server.key not in str([child.cmdline(), child.environ()])
        assert os.getsid(child.pid) == child.pid
    assert not child.is_running()
    server.close()
    assert capfd.readouterr() == ("", "")


def test_the_context_is_for_each_request(tiny_gguf):
    with start(tiny_gguf, context=512, max_concurrency=4) as server:
        assert chat(client(server), "x" * 500, max_tokens=1).usage.prompt_tokens == 500
        with pytest.raises(openai.BadRequestError, match="context"):
            chat(client(server), "x" * 520, max_tokens=1)


def test_servers_started_together_each_get_a_port_and_a_key(tiny_gguf):
    with ExitStack() as stack:
        servers = [stack.enter_context(start(tiny_gguf)) for _ in range(3)]
        assert len({server.url for server in servers}) == len({server.key for server in servers}) == 3
        assert [chat(client(server), "xyz", max_tokens=1).usage.prompt_tokens for server in servers] == [
            3
        ] * 3


def test_a_file_cut_short_fails_with_the_cause_from_llama_cpp(tiny_gguf):
    tiny_gguf.write_bytes(tiny_gguf.read_bytes()[:-1000])
    with start("tiny/llama") as server, pytest.raises(BenchError, match="corrupted or incomplete") as caught:
        server.wait()
    assert str(tiny_gguf) in str(caught.value)


def test_a_later_death_is_reported(tiny_gguf):
    with start(tiny_gguf) as server:
        server.wait()
        child = server_process()
        child.kill()
        os.waitid(os.P_PID, child.pid, os.WEXITED | os.WNOWAIT)
        with pytest.raises(BenchError, match="Killed"):
            server.wait()


def test_a_name_is_required():
    with pytest.raises(BenchError, match=r"model\.name"):
        EmbeddedServer(ModelConfig())


@pytest.mark.parametrize("step", ["", "server.wait()"], ids=["loading", "serving"])
def test_it_ends_when_its_parent_is_killed(tiny_gguf, step):
    script = f"""
from autoresearch_bench.config.settings import ModelConfig
from autoresearch_bench.llm.embedded import EmbeddedServer
server = EmbeddedServer(ModelConfig(name="tiny/llama", max_concurrency=1, threads=1))
{step}
input("started\\n")
"""
    with subprocess.Popen(
        [sys.executable, "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as parent:
        assert parent.stdout.readline() == b"started\n"
        child = server_process(parent.pid)
        parent.kill()
    wait_for_end(child)
