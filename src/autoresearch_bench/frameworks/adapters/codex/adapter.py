"""Runs `codex exec`, from OpenAI's Python package of its binary."""

import json
import subprocess
from pathlib import Path

from codex_cli_bin import bundled_codex_path
from conversation import converse, events_of, tell_of_new_folder
from presets import NEVER_S, merged, read_run

COMPACT_AT = 0.9
"""Its own share, which it takes of the whole context. A server needs room for the reply too."""
MOVE = """UPDATE threads
    SET cwd = :here, rollout_path = :here || substr(rollout_path, instr(rollout_path, '/.codex/sessions/'))"""


def read_event(event):
    is_item = event.get("type") in ("item.started", "item.completed") and event["item"]["type"] != "error"
    # A reply that is empty or cut off may make no item.
    has_ended = event.get("type") == "turn.completed" or "Incomplete response" in failure_in(event)
    return event.get("thread_id"), is_item or has_ended


def failure_in(event):
    return event["error"]["message"] if event.get("type") == "turn.failed" else ""


def compact(session, settings):
    """Has Codex compact a conversation. It would do so after an overflow, but forgets that when it exits."""
    requests = [
        ("initialize", {"clientInfo": {"name": "autoresearch-bench", "version": "1"}}),
        ("thread/resume", {"threadId": session, "cwd": str(Path.cwd()), "excludeTurns": True}),
        ("thread/compact/start", {"threadId": session}),
    ]
    command = [bundled_codex_path(), "app-server", *settings]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
        events = events_of(server)
        for method, params in requests:
            server.stdin.write(
                json.dumps({"id": method, "method": method, "params": params}).encode() + b"\n"
            )
            server.stdin.flush()
            if "result" not in next((event for event in events if event.get("id") == method), {}):
                break
        else:
            any(event.get("method") == "turn/completed" for event in events)
        server.communicate()


def as_toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json.dumps(key)} = {as_toml(each)}" for key, each in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(as_toml, value))}]"
    return json.dumps(value, ensure_ascii=False)


def main():
    run = read_run()
    gateway = {"name": "gateway", "base_url": run.url, "env_key": "OPENAI_API_KEY", "wire_api": "responses"}
    of_the_run = {
        "model": run.model,
        "model_provider": "gateway",
        "model_providers": {"gateway": {**gateway, "stream_idle_timeout_ms": NEVER_S * 1000}},
    }
    if run.context:
        of_the_run["model_context_window"] = run.context
        of_the_run["model_auto_compact_token_limit"] = int(COMPACT_AT * (run.context - run.max_tokens))
    options = ["--json", "--skip-git-repo-check", "--dangerously-bypass-approvals-and-sandbox"]
    options.append(f"--cd={Path.cwd()}")
    settings = [f"--config={key}={as_toml(value)}" for key, value in merged(of_the_run, run.config).items()]
    (home := Path.cwd() / ".codex").mkdir(exist_ok=True)
    tell_of_new_folder(".codex/state_*.sqlite", MOVE)

    def arguments(session):
        return [
            bundled_codex_path(),
            "exec",
            *options,
            *settings,
            *(["resume", session] if session else []),
            "-",
        ]

    def after_turn(session, last_event):
        if "context window" in failure_in(last_event):
            compact(session, settings)

    converse(run, arguments, {"CODEX_HOME": str(home)}, read_event, after_turn)


if __name__ == "__main__":
    main()
