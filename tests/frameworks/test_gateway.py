"""The gateway as a command sees it."""

import asyncio
import json
import socket

import aiohttp
import openai
import pytest

from autoresearch_bench.core.records import Reply
from autoresearch_bench.frameworks.admission import MemoryQueue
from autoresearch_bench.gateway.server import serving
from tests.support.scripted_server import Answer, refusal

MESSAGES = [{"role": "user", "content": "Hello"}]
TOOL_CALL = {"id": "a", "type": "function", "function": {"name": "bash", "arguments": '{"command": "ls"}'}}


class Echo:
    def __init__(self, name):
        self.model_name, self.requests = name, []

    async def complete(self, request):
        self.requests.append(request)
        reply = Reply(self.model_name, prompt_tokens=3, completion_tokens=2, tool_calls=[TOOL_CALL])
        return [reply] * request.get("n", 1)


def served(use):
    """Calls `use` with a backend, its URL and its token, while another run is served too."""

    async def serve():
        ours = Echo("ours")
        async with (
            serving(Echo("other"), socket.create_server(("127.0.0.1", 0))),
            serving(ours, socket.create_server(("127.0.0.1", 0))) as (url, token),
        ):
            await use(ours, url, token)

    asyncio.run(serve())


def test_the_openai_client_reads_its_answers_and_its_streams():
    async def use(_, url, token):
        async with openai.AsyncOpenAI(base_url=f"{url}/v1", api_key=token) as client:
            request = {"model": "any", "messages": MESSAGES, "n": 2}
            whole = await client.chat.completions.create(**request)
            async with client.chat.completions.stream(
                **request, stream_options={"include_usage": True}
            ) as it:
                streamed = await it.get_final_completion()
        for answer in whole, streamed:
            assert [choice.message.content for choice in answer.choices] == ["ours", "ours"]
            assert answer.choices[1].message.tool_calls[0].function.arguments == '{"command": "ls"}'
            assert (answer.choices[0].finish_reason, answer.usage.total_tokens) == ("stop", 10)

    served(use)


def chat(**fields):
    return json.dumps({"messages": MESSAGES, **fields})


@pytest.mark.parametrize(
    ("path", "body", "status", "cause"),
    [
        ("/v1/embeddings", chat(), 404, "meters only"),
        ("/v1/responses/compact", chat(), 404, "meters only"),
        ("/v1/chat/completions", chat(best_of=8), 400, "`best_of`"),
        ("/v1/chat/completions", chat(n_predict=10**6), 400, "`n_predict`"),
        ("/v1/chat/completions", chat(max_tokens=-1), 400, "`max_tokens`"),
        ("/v1/chat/completions", chat(n=10**9), 400, "at most"),
        ("/v1/chat/completions", chat(tools=[{"type": "web_search"}]), 400, "cannot be metered"),
        ("/v1/chat/completions", chat(messages="Hello"), 400, "`messages`"),
        ("/v1/chat/completions", chat(temperature=float("nan")), 400, "strict JSON"),
        ("/evaluate", '{"code": "\\ud800"}', 400, "strict JSON"),
        ("/evaluate", "[]", 400, "JSON object"),
        ("/evaluate", "{}", 400, "code"),
        ("/evaluate", "{}", 401, "Bearer"),
    ],
)
def test_what_cannot_be_metered_is_refused_with_its_cause(path, body, status, cause):
    async def use(backend, url, token):
        headers = {"Authorization": f"Bearer {'guessed' if status == 401 else token}"}
        async with aiohttp.request("POST", url + path, data=body, headers=headers) as response:
            assert response.status == status
            assert cause in (await response.json())["error"]["message"]
        assert backend.requests == []

    served(use)


def test_the_runs_model_limit_and_seeds_apply_and_each_request_is_recorded_as_sent(go, server, reported):
    too_long = refusal(400, "This model's maximum context length is 10 tokens.")
    server.script = lambda request: (
        too_long if request["messages"][0]["content"] == "long" else Answer("Yes.")
    )
    script = """
        ask("same", max_tokens=10**6, seed=1, response_format={"type": "json_object"})
        ask("same", max_completion_tokens=10**6, seed=1, response_format={"type": "json_object"})
        ask("probe", max_tokens=1, temperature=0, n=2)
        try:
            ask("long")
        except urllib.error.HTTPError as error:
            report(status=error.code, **json.load(error)["error"])
    """

    result = go(script, "model.max_tokens=500", "model.temperature=0.3")

    sent = server.requests
    assert [(each["max_tokens"], each["temperature"]) for each in sent[:4]] == [(500, 0.3)] * 2 + [(1, 0)] * 2
    assert ({each["model"] for each in sent}, len({each["seed"] for each in sent})) == ({"my-model"}, 5)
    assert sent[0]["response_format"] == {"type": "json_object"}
    recorded = [{**step["parameters"], "messages": step["prompt_messages"]} for step in result["steps"]]
    assert sorted(recorded, key=lambda each: each["seed"]) == sorted(sent, key=lambda each: each["seed"])
    assert (reported()["status"], reported()["code"]) == (400, "context_length_exceeded")


def test_every_way_to_have_a_program_scored_tells_the_same(go, reported):
    script = """
        import evaluator
        Path("broken.py").write_text("def solve():\\n    raise KeyError('planted')")
        printed = subprocess.run(["./evaluate", "broken.py"], capture_output=True, text=True)
        report(
            task=Path("task.md").read_text(),
            good=score(constant(5e12)),
            stub=evaluator.evaluate("broken.py"),
            printed=[printed.returncode, printed.stdout],
        )
    """

    go(script, "evaluation.timeout_s=77", maximize=False, initial="def solve():\n    return 1e12\n")

    task, good, stub, (status, printed) = reported().values()
    assert "Return a good number." in task and "77 s" in task and "lower" in task and "Reply with" not in task
    assert (good["outcome"], good["valid"], good["score"], good["fitness"]) == ("scored", True, 5e12, -5e12)
    assert stub["combined_score"] < good["fitness"] and "planted" in stub["error"]
    assert status == 1 and "no score: crashed" in printed and "planted" in printed


def test_what_stands_outside_the_markers_cannot_be_changed(go):
    initial = "# EVOLVE-BLOCK-START\nX = 1\n# EVOLVE-BLOCK-END\ndef solve():\n    return min(X, 5)\n"
    script = "score(Path('initial_program.py').read_text().replace('X = 1', 'X = 9').replace('min', 'max'))"

    assert go(script, initial=initial)["best_score"] == 5


def test_a_program_that_lost_its_markers_is_a_failed_trial(go):
    block = "    # EVOLVE-BLOCK-START\n    x = 1\n    # EVOLVE-BLOCK-END\n"
    initial = f"def solve():\n{block}    y = 2\n{block}    return x + y\n"
    result = go("ask(constant(1)); score(constant(9))", initial=initial)

    assert [(step["kind"], step["outcome"]) for step in result["steps"]][1:] == [("candidate", "edit_failed")]
    assert result["spend"]["evaluations"] == 0


def test_commands_start_as_memory_allows_and_one_always_does():
    async def most_at_once(gigabytes):
        running, counts = set(), []
        queue = MemoryQueue(available=lambda: (gigabytes - 0.5 * len(running)) * 2**30)

        async def command(number):
            async with queue.admit() as has_loaded:
                await asyncio.sleep(0)
                running.add(number)
                has_loaded()
                counts.append(len(running))
                await asyncio.sleep(0.05)
                running.remove(number)

        await asyncio.gather(*map(command, range(4)))
        return len(counts), max(counts)

    assert [asyncio.run(most_at_once(gigabytes)) for gigabytes in (0.1, 2.1, 12)] == [(4, 1), (4, 2), (4, 4)]
