"""Runs `opencode run`, from its makers' npm package for this platform."""

import json
import os
from pathlib import Path

from conversation import converse, path_without_our_python, tell_of_new_folder
from presets import merged, read_run

PROVIDERS = {
    "chat": "@ai-sdk/openai-compatible",
    "responses": "@ai-sdk/openai",
    "messages": "@ai-sdk/anthropic",
}
"""By API. All three are built into it."""
USUAL_CONTEXT = 128_000
"""For a server that states none. Without a figure, it would not compact until a request fails."""
MOVE = "UPDATE session SET directory = :here, path = ltrim(:here, '/')"


def read_event(event):
    return event.get("sessionID"), event.get("type") in ("step_finish", "tool_use", "text")


def main():
    run = read_run()
    packages = Path(os.environ["NODE_PATH"])
    [program], [ripgrep] = packages.glob("opencode-*/bin/opencode"), packages.glob("@vscode/*/bin/rg")
    limit = {"context": run.context or USUAL_CONTEXT, "output": run.needs["reply_tokens"]}
    gateway = {
        "npm": PROVIDERS[run.needs["api"]],
        "options": {"baseURL": run.url, "apiKey": "{env:OPENAI_API_KEY}", "headerTimeout": False},
        "models": {run.model: {"limit": limit}},
    }
    model = f"gateway/{run.model}"
    of_the_run = {"provider": {"gateway": gateway}, "enabled_providers": ["gateway"], "model": model}
    variables = {
        "OPENCODE_CONFIG_CONTENT": json.dumps(merged(of_the_run, run.config)),
        "OPENCODE_EXPERIMENTAL_OUTPUT_TOKEN_MAX": str(limit["output"]),
        "PATH": f"{ripgrep.parent}{os.pathsep}{path_without_our_python()}",  # It would download one.
    }
    tell_of_new_folder(".local/share/opencode/opencode.db", MOVE)

    def arguments(session):
        return [program, "run", "--format=json", "--auto", *(["--session", session] if session else [])]

    converse(run, arguments, variables, read_event)


if __name__ == "__main__":
    main()
