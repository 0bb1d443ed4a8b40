"""An agent's long conversation, in what a run stores and shows."""

import json

import pytest

from autoresearch_bench.reports.viewer.trial import sections
from autoresearch_bench.store import Transcript, load_runs
from autoresearch_bench.tracking.traces import spans_of
from tests.support.scripted_server import Answer
from tests.support.wire import signature

TURNS = 30
AGENT = """
    def ask_in(path, body):
        url, key = os.environ["ANTHROPIC_BASE_URL"] + path, os.environ["ANTHROPIC_API_KEY"]
        request = urllib.request.Request(url, json.dumps(body).encode(), {"x-api-key": key})
        return json.load(urllib.request.urlopen(request))

    history, tool = [{"role": "user", "content": "The task."}], {"name": "bash", "description": "Runs it."}
    history[0] |= {"type": "message"} if API == "responses" else {}
    for turn in range(TURNS):
        if API == "messages":
            said = ask_in("/v1/messages", {"system": "The rules.", "tools": [tool], "messages": history})
            result = {"type": "tool_result", "content": [{"type": "text", "text": f"printed {turn}."}]}
            history += [{"role": "assistant", "content": said["content"]}]
            history += [{"role": "user", "content": [result]}]
        else:
            fields = {"instructions": "The rules.", "tools": [{"type": "function", **tool}]}
            history += ask_in("/v1/responses", {**fields, "input": history})["output"]
            history.append({"type": "function_call_output", "output": f"printed {turn}."})
"""


@pytest.mark.parametrize("api", ["messages", "responses"])
def test_each_turn_is_stored_once_and_shown_readably(go, server, tmp_path, api):
    server.script = lambda _: Answer("Let me see.", "A thought.", tool_calls=[("bash", {"command": "ls"})])

    result = go(AGENT.replace("TURNS", str(TURNS)).replace("API ==", f"{api!r} =="), f"budget.calls={TURNS}")

    folder = tmp_path / "sweep" / "run"
    [run] = load_runs([folder], lambda _: None).runs
    entries = [Transcript(run).entry(index) for index in range(TURNS)]
    traces = json.dumps([spans_of("id", run, entry) for entry in entries])
    for text in (traces, json.dumps(result), (folder / "journal.jsonl").read_text()):
        assert text.count("printed 10.") == 1 and text.count("The rules.") <= 5
    assert [entry["prompt_messages"] for entry in entries] == [
        request.messages for request in server.requests
    ]

    transcript = Transcript(run)
    early, late = (sections(transcript, transcript.entry(index)) for index in (1, TURNS - 1))
    assert early["Prompt"].startswith(
        "[system]\nThe rules.\n\n[user]\nThe task.\n\n[assistant]\n[reasoning] A"
    )
    assert f"are as in trial {TURNS - 2}" in late["Prompt"] and "The task." not in late["Prompt"]
    assert '[tool call] bash({"command": "ls"})' in late["Prompt"] and late["Prompt"].endswith("printed 28.")
    assert (late["Reasoning"], late["Reply"]) == (
        "A thought.",
        'Let me see.\n[tool call] bash({"command": "ls"})',
    )
    assert '"tools": ["bash"]' in late["Details"] and signature("A thought.") not in str([early, late])

    (folder / "journal.jsonl").unlink()
    [alone] = load_runs([folder / "result.json"], lambda _: None).runs
    last = Transcript(alone).entry(TURNS - 1)
    assert (last["prompt_messages"], last["parameters"]) == (
        entries[-1]["prompt_messages"],
        entries[-1]["parameters"],
    )
