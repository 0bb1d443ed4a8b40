"""A scripted model for Claude Code, Codex and opencode, which has a context and uses their shells."""

import json
import re

from tests.support.scripted_server import Answer, refusal

AGENTS = ["claude_code", "codex", "opencode"]
GO_ON = "The budget is not spent yet"
_SHELLS = {"Bash": "command", "bash": "command", "exec_command": "cmd"}
_ASKS_FOR_A_SUMMARY = re.compile(r"create a detailed summary|CONTEXT CHECKPOINT COMPACTION")


def texts_in(value):
    """The texts of messages, in any API."""
    if isinstance(value, list):
        return [text for each in value for text in texts_in(each)]
    if isinstance(value, dict):
        return texts_in([value.get(name) for name in ("content", "text", "output")])
    return [value] if isinstance(value, str) else []


def tools_of(request):
    return [tool.get("function", tool).get("name") for tool in request.get("tools", ())]


def is_tool_check(request):
    return tools_of(request) == ["ready"]


def passing_the_tool_check():
    return Answer(tool_calls=[("ready", {})])


def running(request, number, then="", **answer):
    """Has a program that returns this number scored."""
    command = f"printf 'def solve():\\n    return {number}\\n' > new.py && ./evaluate new.py{then}"
    return in_the_shell(request, command, **answer)


def in_the_shell(request, command, **answer):
    """Calls the agent's shell tool. A request without one is for a title."""
    calls = [(name, {_SHELLS[name]: command}) for name in tools_of(request) if name in _SHELLS]
    if calls and calls[0][0] == "exec_command":
        calls[0][1]["yield_time_ms"] = 30_000
    return Answer(**{"content": "Next.", **answer}, tool_calls=calls)


class Climber:
    """Returns one more than the best score in the conversation, so it gets far only if that is kept.

    It says that it is done at `done_at`, until it is asked to go on. Each reply has `words` of filler.
    """

    def __init__(self, context=10**6, words=0, done_at=None):
        self.context, self.words, self.done_at = context, words, done_at
        self.answers, self.summaries, self.overflows = [], 0, 0

    def __call__(self, request):
        prompt, limit = (
            len(json.dumps(request)) // 4,
            request.get("max_tokens") or request["max_output_tokens"],
        )
        if prompt + limit > self.context:
            self.overflows += 1
            return refusal(400, f"This model's maximum context length is {self.context} tokens.")
        answer = self._answer(request)
        answer.tokens, answer.cached_tokens = (prompt, len(answer.content or "") // 4 + 20), prompt // 2
        self.answers.append(answer)
        return answer

    def _answer(self, request):
        if is_tool_check(request):
            return passing_the_tool_check()
        text = "\n".join(texts_in(request.messages))
        best = max(map(int, re.findall(r"score: (\d+)\.0", text)), default=0)
        if best and (not request.get("tools") or _ASKS_FOR_A_SUMMARY.search(text)):
            self.summaries += 1
            return Answer(f"<summary>So far, score: {best}.0</summary>")
        if best == self.done_at and GO_ON not in text:
            return Answer("I am done.")
        return running(request, best + 1, content="Next." + " and" * self.words)
