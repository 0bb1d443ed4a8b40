"""Formats a trial's prompt and reply for people, whichever API they were in."""

import json
from collections.abc import Mapping
from typing import Any

from autoresearch_bench.store.journal.conversations import changes
from autoresearch_bench.store.results.transcript import Entry, continuation_of

SYSTEM_FIELDS = ("system", "instructions")
"""The fields in which Messages and Responses take a system prompt."""


def prompt_text(entry: Entry) -> str:
    """Formats the messages of a request, each under its role. Empty for a trial without a call."""
    return "\n\n".join(
        f"[{message['role']}]\n{message['content']}" if message["role"] else message["content"]
        for message in readable_messages(entry)
    )


def readable_messages(entry: Entry) -> list[dict[str, str]]:
    """Returns a request as roles and texts. Of a long conversation, it has only what is new."""
    messages, parameters = entry.get("prompt_messages") or [], entry.get("parameters") or {}
    note = []
    if continues := continuation_of(entry):
        total = len(messages)
        messages, parameters = changes((messages, parameters), continues)
        text = (
            f"{total - len(messages)} of its {total} messages are as in trial {continues.index}. The others:"
        )
        note.append({"role": "conversation", "content": text})
    system = [{"role": "system", "content": parameters[it]} for it in SYSTEM_FIELDS if parameters.get(it)]
    return note + list(map(_readable, [*system, *(messages if isinstance(messages, list) else [messages])]))


def reply_text(entry: Entry) -> str:
    """Formats the reply with its tool calls, without its reasoning."""
    return _joined(entry.get("raw_response"), entry.get("tool_calls"))


def tool_names(tools: Any) -> list[str]:
    def name(tool: Any) -> str:
        match tool:
            case {"name": name} | {"function": {"name": name}} | {"type": name}:
                return str(name)
        return _text(tool)

    return list(map(name, tools if isinstance(tools, list) else [tools]))


def _readable(message: Any) -> dict[str, str]:
    match message:
        case {"type": "additional_tools", "tools": tools}:
            role, text = "developer", f"[tools] {', '.join(tool_names(tools))}"
        case {"role": role}:
            text = _joined(message.get("content"), message.get("tool_calls"))
        case {"type": _, "output": output}:
            role, text = "tool", _joined(output)
        case {"type": _}:
            role, text = "assistant", _text(message)
        case _:
            role, text = "", _text(message)
    return {"role": str(role), "content": text}


def _joined(content: Any, tool_calls: Any = None) -> str:
    parts = content if isinstance(content, list) else [content]
    calls = (_call_text(call) or f"[tool call] {_text(call)}" for call in tool_calls or ())
    return "\n".join([*(_text(part) for part in parts if part), *calls])


def _text(part: Any) -> str:
    """Returns the text of a part of a message, without signatures, encrypted reasoning or a file's bytes."""
    match part:
        case str(text) | {"text": str(text)}:
            return text
        case {"type": "thinking" | "redacted_thinking" | "reasoning"}:
            thought = _joined(part.get("thinking") or part.get("content") or part.get("summary"))
            return f"[reasoning] {thought or '(encrypted)'}"
        case {"type": "tool_result"}:
            return f"[tool {'error' if part.get('is_error') else 'result'}] {_joined(part.get('content'))}"
        case {"type": "image" | "image_url" | "input_image"}:
            return "[image]"
        case {"type": "document" | "file" | "input_file" | "input_audio" | "compaction" as kind}:
            return f"[{kind}]"
    return _call_text(part) or _json(part)


def _call_text(call: Any) -> str | None:
    match call.get("function", call) if isinstance(call, Mapping) else None:
        case {"name": name, "arguments": given} | {"name": name, "input": given}:
            return f"[tool call] {name}({given if isinstance(given, str) else _json(given)})"
    return None


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
