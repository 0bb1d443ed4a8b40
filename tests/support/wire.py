"""A scripted answer as each API's servers write it, whole or as a stream. It uses no product code."""

import json

PATHS = {"/v1/chat/completions": "chat", "/v1/responses": "responses", "/v1/messages": "messages"}


def signature(reasoning):
    """What stands for the signature or the encrypted content of this reasoning."""
    return f"sealed+/{reasoning.encode().hex()}=="


def _halves(text):
    return text[: len(text) // 2], text[len(text) // 2 :]


def _calls(answer, request):
    """Each with an id that differs from turn to turn."""
    turn = len(request.messages)
    return [(f"call_{turn}_{n}", name, arguments) for n, (name, arguments) in enumerate(answer.tool_calls)]


def chat(answer, request):
    message = {"role": "assistant", "content": answer.content, "reasoning": answer.reasoning}
    finish_reason = answer.finish_reason
    if answer.tool_calls:
        finish_reason = "tool_calls" if finish_reason == "stop" else finish_reason
        message["tool_calls"] = [
            {"id": call, "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
            for call, name, arguments in _calls(answer, request)
        ]
    choice = {"index": 0, "message": message, "finish_reason": finish_reason}
    body = {"id": "chatcmpl-0", "object": "chat.completion", "model": request["model"], "choices": [choice]}
    if answer.tokens:
        prompt, completion = answer.tokens
        body["usage"] = {
            "prompt_tokens": prompt,
            "completion_tokens": completion,
            "total_tokens": prompt + completion,
            "completion_tokens_details": {"reasoning_tokens": len((answer.reasoning or "").split())},
        }
        if answer.cached_tokens:
            body["usage"]["prompt_tokens_details"] = {"cached_tokens": answer.cached_tokens}
    return body


def chat_events(body):
    [choice] = body["choices"]
    message, head = choice["message"], {**body, "object": "chat.completion.chunk", "usage": None}
    deltas = [{"role": "assistant"}]
    deltas += [
        {name: it} for name in ("reasoning", "content") if message[name] for it in _halves(message[name])
    ]
    for index, call in enumerate(message.get("tool_calls", ())):
        first, second = _halves(call["function"]["arguments"])
        deltas.append(
            {"tool_calls": [{**call, "index": index, "function": {**call["function"], "arguments": first}}]}
        )
        deltas.append({"tool_calls": [{"index": index, "function": {"arguments": second}}]})
    for delta in deltas:
        yield {**head, "choices": [{"index": 0, "delta": delta, "finish_reason": None}]}
    yield {**head, "choices": [{"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}]}
    yield {**head, "choices": [], "usage": body.get("usage")}
    yield "[DONE]"


def responses(answer, request):
    turn, output = len(request.messages), []
    if answer.reasoning:
        summary = [{"type": "summary_text", "text": answer.reasoning}]
        sealed = signature(answer.reasoning)
        output.append(
            {"type": "reasoning", "id": f"rs_{turn}", "summary": summary, "encrypted_content": sealed}
        )
    if answer.content:
        content = [{"type": "output_text", "text": answer.content, "annotations": []}]
        output.append(
            {
                "type": "message",
                "id": f"msg_{turn}",
                "role": "assistant",
                "status": "completed",
                "content": content,
            }
        )
    for call, name, given in _calls(answer, request):
        item = {"id": f"fc_{call}", "call_id": call, "name": name, "status": "completed"}
        if isinstance(given, str):
            output.append({**item, "type": "custom_tool_call", "input": given})
        else:
            output.append({**item, "type": "function_call", "arguments": json.dumps(given)})
    is_cut = answer.finish_reason == "length"
    body = {
        "id": f"resp_{turn}",
        "object": "response",
        "created_at": 1,
        "model": request["model"],
        "status": "incomplete" if is_cut else "completed",
        "error": None,
        "incomplete_details": {"reason": "max_output_tokens"} if is_cut else None,
        "output": output,
    }
    if answer.tokens:
        prompt, completion = answer.tokens
        body["usage"] = {
            "input_tokens": prompt,
            "input_tokens_details": {"cached_tokens": answer.cached_tokens},
            "output_tokens": completion,
            "output_tokens_details": {"reasoning_tokens": len((answer.reasoning or "").split())},
            "total_tokens": prompt + completion,
        }
    return body


def responses_events(body):
    yield {
        "type": "response.created",
        "response": {**body, "status": "in_progress", "output": [], "usage": None},
    }
    for index, item in enumerate(body["output"]):
        at = {"output_index": index, "item_id": item["id"], "content_index": 0}
        empty = {"content": []} if item["type"] == "message" else {}
        yield {"type": "response.output_item.added", "output_index": index, "item": {**item, **empty}}
        for part in item.get("content", ()):
            yield {"type": "response.content_part.added", **at, "part": {**part, "text": ""}}
            yield from (
                {"type": "response.output_text.delta", **at, "delta": it} for it in _halves(part["text"])
            )
        yield {"type": "response.output_item.done", "output_index": index, "item": item}
    yield {"type": f"response.{body['status']}", "response": body}


def messages(answer, request):
    content = []
    if answer.reasoning:
        content.append(
            {"type": "thinking", "thinking": answer.reasoning, "signature": signature(answer.reasoning)}
        )
    if answer.content:
        content.append({"type": "text", "text": answer.content})
    for call, name, arguments in _calls(answer, request):
        content.append({"type": "tool_use", "id": call, "name": name, "input": arguments})
    reasons = {"stop": "tool_use" if answer.tool_calls else "end_turn", "length": "max_tokens"}
    body = {
        "id": f"msg_{len(request.messages)}",
        "type": "message",
        "role": "assistant",
        "model": request["model"],
        "content": content,
        "stop_reason": reasons.get(answer.finish_reason, answer.finish_reason),
        "stop_sequence": None,
    }
    if answer.tokens:
        prompt, completion = answer.tokens
        body["usage"] = {
            "input_tokens": prompt - answer.cached_tokens - answer.cache_write_tokens,
            "cache_read_input_tokens": answer.cached_tokens,
            "cache_creation_input_tokens": answer.cache_write_tokens,
            "output_tokens": completion,
        }
    return body


def messages_events(body):
    usage = body.get("usage")
    start = {**body, "content": [], "stop_reason": None, "usage": usage and {**usage, "output_tokens": 1}}
    yield {"type": "message_start", "message": start}
    yield {"type": "ping"}
    for index, block in enumerate(body["content"]):
        if block["type"] == "tool_use":
            empty = {"input": {}}
            deltas = [
                {"type": "input_json_delta", "partial_json": it} for it in _halves(json.dumps(block["input"]))
            ]
        else:
            name = block["type"]
            empty = dict.fromkeys(block.keys() - {"type"}, "")
            deltas = [{"type": f"{name}_delta", name: it} for it in _halves(block[name])]
            deltas += (
                [{"type": "signature_delta", "signature": block["signature"]}] if name == "thinking" else []
            )
        yield {"type": "content_block_start", "index": index, "content_block": {**block, **empty}}
        yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
        yield {"type": "content_block_stop", "index": index}
    end = {"stop_reason": body["stop_reason"], "stop_sequence": None}
    yield {
        "type": "message_delta",
        "delta": end,
        "usage": usage and {"output_tokens": usage["output_tokens"]},
    }
    yield {"type": "message_stop"}


WHOLE = {"chat": chat, "responses": responses, "messages": messages}
EVENTS = {"chat": chat_events, "responses": responses_events, "messages": messages_events}


def as_stream(events):
    def text(event):
        name = f"event: {event['type']}\n" if isinstance(event, dict) and "type" in event else ""
        return f"{name}data: {event if isinstance(event, str) else json.dumps(event)}\n\n"

    return "".join(map(text, events)).encode()
