"""Prints the median time of a call to OPENAI_BASE_URL, in ms, over one connection.

Usage: timed_calls.py API single|conversation COUNT. A single call has a prompt of 10 KB. A conversation is
streamed, has 40 KB of tools, and grows by two messages of 1 KB with each call.
"""

import http.client
import json
import os
import statistics
import sys
import time
from urllib.parse import urlsplit

api, kind, count = sys.argv[1:]
url = urlsplit(os.environ["OPENAI_BASE_URL"])
path = f"{url.path}/{'chat/completions' if api == 'chat' else api}"
connection = http.client.HTTPConnection(url.netloc)
headers = {"Authorization": f"Bearer {os.environ['OPENAI_API_KEY']}"}
functions = [{"name": f"tool_{n}", "description": "word " * 400} for n in range(20)]
tools = {
    "chat": [{"type": "function", "function": it} for it in functions],
    "responses": [{"type": "function", **it} for it in functions],
    "messages": functions,
}[api]
times, messages = [], []
for number in range(int(count)):
    request = {"model": os.environ["AUTORESEARCH_MODEL"]}
    if kind == "single":
        messages = [{"role": "user", "content": f"{number} " + "word " * 2000}]
    else:
        request |= {"tools": tools, "stream": True}
        roles = ("assistant", "user") if number else ("user",)
        messages += [{"role": role, "content": f"{number} " + "word " * 200} for role in roles]
    body = json.dumps({**request, "input" if api == "responses" else "messages": messages}).encode()
    started = time.perf_counter()
    connection.request("POST", path, body, headers)
    assert b"Fine" in connection.getresponse().read()
    times.append(time.perf_counter() - started)
print(1000 * statistics.median(times))
