"""Runs Claude Code in print mode, from the copy that Anthropic's Python package bundles."""

import json
import os
from importlib.util import find_spec
from pathlib import Path

from conversation import converse
from presets import read_run

PROGRAM = Path(find_spec("claude_agent_sdk").origin).parent / "_bundled" / "claude"


def read_event(event):
    # It reports an error as a message of the model's.
    is_reply = event.get("type") == "assistant" and event["message"].get("model") != "<synthetic>"
    return event.get("session_id"), is_reply


def main():
    run = read_run()
    variables = {
        "CLAUDE_CONFIG_DIR": str(Path.cwd() / ".claude"),
        "CLAUDE_CODE_PROJECT_DIR_NAME": "run",  # By default it is the folder's path, which may change.
        "CLAUDE_CODE_TMPDIR": os.environ["TMPDIR"],
        "CLAUDE_CODE_MAX_OUTPUT_TOKENS": str(run.needs["reply_tokens"]),
    }
    if run.context:
        variables["CLAUDE_CODE_MAX_CONTEXT_TOKENS"] = str(run.context)
    options = ["--print", "--output-format=stream-json", "--verbose", f"--model={run.model}"]
    options += ["--dangerously-skip-permissions", "--strict-mcp-config", "--setting-sources="]
    options += ["--settings", json.dumps(run.config)]

    def arguments(session):
        return [PROGRAM, *options, *(["--resume", session] if session else [])]

    converse(run, arguments, variables, read_event)


if __name__ == "__main__":
    main()
