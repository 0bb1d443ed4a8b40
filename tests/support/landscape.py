"""A scripted model that answers each of the real frameworks in its own form."""

import json
import re

from tests.support.agents import is_tool_check, passing_the_tool_check, running, texts_in
from tests.support.scripted_server import Answer

PRESETS = ["openevolve", "shinka", "gepa", "mini_swe_agent"]
SIGNS = {
    "mini_swe_agent": "Please solve this issue",
    "gepa": "## Optimization Goal",
    "openevolve": "# Current Program Information",
    "shinka": "<DESCRIPTION>",
    "random": "Current program (",
}
DRAFT = "5000"
SIGNATURE = [{"type": "reasoning.encrypted", "data": "signed", "index": 0}]


def text_of(request):
    return "\n".join(texts_in(request.messages))


def sender_of(request):
    return next(name for name, sign in SIGNS.items() if sign in text_of(request))


def one_step_up(request):
    """The parent's number plus 1, in the form that is asked for. So only a search gets beyond 1."""
    text = text_of(request)
    if is_tool_check(request):
        return passing_the_tool_check()
    if request.get("tools"):
        # Once it hangs, and once it prints the time, so that no replay can succeed.
        return as_an_agent(request, mishaps={2: "; sleep 1000", 3: "; date +%N"})
    parent = int(re.findall(r"def solve\(\):\n    return (\d+)", text)[-1])
    if "<<<<<<< SEARCH" in text:
        edit = f"<<<<<<< SEARCH\n    return {parent}\n=======\n    return {parent + 1}\n>>>>>>> REPLACE"
        return Answer(f"<NAME>up</NAME>\n<DESCRIPTION>One more.</DESCRIPTION>\n<DIFF>\n{edit}\n</DIFF>")
    code = f"def solve():\n    return {parent + 1}"
    if sender_of(request) == "shinka":
        code = f"# EVOLVE-BLOCK-START\n{code}\n# EVOLVE-BLOCK-END"
    return Answer(f"<NAME>up</NAME>\n<DESCRIPTION>One more.</DESCRIPTION>\n```python\n{code}\n```")


def thinking_aloud(request):
    """The same, after reasoning that holds a draft of the answer. A tool call comes with signed reasoning.

    It gets beyond the initial program only once it has been shown the planted error.
    """
    if "./evaluate" in text_of(request) and SIGNS["mini_swe_agent"] not in text_of(request):
        step = len(set(re.findall(r"Step \d+", text_of(request))))
        return running(request, step, content=f"Step {step}", reasoning=f"Or return {DRAFT}?")
    if request.get("tools"):
        answer = as_an_agent(request, mishaps={})
        answer.body["choices"][0]["message"]["reasoning_details"] = SIGNATURE
        return answer
    content = one_step_up(request).content
    if re.findall(r"return (\d+)", content)[-1] == "1" and "planted error" not in text_of(request):
        content = content.replace("return 1", "return 0")
    draft = re.sub(r"(?s)(.*return )\d+", rf"\g<1>{DRAFT}", content)
    return Answer(f"<think>\n{draft}\n</think>\n\n{content}")


def as_an_agent(request, mishaps):
    step = sum(message["role"] == "assistant" for message in request["messages"])
    command = f"printf 'def solve():\\n    return {step}\\n' > new.py && ./evaluate new.py"
    command += mishaps.get(step, "")
    function = {"name": "bash", "arguments": json.dumps({"command": command})}
    message = {
        "content": "Next.",
        "tool_calls": [{"id": f"c{step}", "type": "function", "function": function}],
    }
    usage = {"prompt_tokens": 100, "completion_tokens": 20}
    return Answer(body={"choices": [{"message": message, "finish_reason": "tool_calls"}], "usage": usage})
