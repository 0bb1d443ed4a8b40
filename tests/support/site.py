"""Serves a study in this process, and writes runs that go on or hold an agent's conversation."""

import asyncio
import json
import os
import threading
import urllib.request
from contextlib import contextmanager
from urllib.parse import urlencode

from aiohttp import web

from autoresearch_bench.core.records import Evaluation, Reply
from autoresearch_bench.reports.viewer import SiteServer, Study
from autoresearch_bench.store.journal.journal import JOURNAL, Journal
from autoresearch_bench.store.journal.records import Call, End, EvaluationRecord
from autoresearch_bench.store.lock import LOCK, take_lock
from tests.support.stored_runs import store_run

DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


@contextmanager
def served(path, port=0):
    """Yields the site's address."""
    server = SiteServer(Study(path, lambda _: True), port)
    loop, runner = asyncio.new_event_loop(), web.AppRunner(server.application, shutdown_timeout=1)
    thread = threading.Thread(target=loop.run_forever)  # Playwright's loop runs in this thread.
    thread.start()
    try:
        asyncio.run_coroutine_threadsafe(runner.setup(), loop).result()
        asyncio.run_coroutine_threadsafe(web.SockSite(runner, server.socket).start(), loop).result()
        yield server.url
    finally:
        asyncio.run_coroutine_threadsafe(runner.cleanup(), loop).result()
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()


def fetch(url):
    with DIRECT.open(url) as response:
        return json.load(response)


def resource(url, *key):
    return fetch(f"{url}resource?{urlencode([('key', part) for part in key])}")


@contextmanager
def being_run(sweep):
    lock = os.open(sweep / LOCK, os.O_RDWR | os.O_CREAT)
    take_lock(lock, sweep)
    try:
        yield
    finally:
        os.close(lock)


class Replay:
    """Takes a stored run back to its start, and writes its journal again a few trials at a time."""

    def __init__(self, run):
        self.path = run / JOURNAL
        lines = self.path.read_bytes().splitlines(keepends=True)
        self.path.write_bytes(b"".join(lines[:3]))
        self.lines = lines[3:]

    def advance(self, trials):
        with self.path.open("ab") as file:
            file.writelines(self.lines[: 2 * trials])
        del self.lines[: 2 * trials]

    def finish(self):
        self.advance(len(self.lines))


def store_agent(sweep, turns, said="Turn {turn}.", printed="printed {turn}", **options):
    """Stores one growing conversation, in which every third turn hands in a program."""
    run = store_run(sweep, [], sampler="agent", settings={"budget": {"calls": turns}}, **options)
    Replay(run)
    journal, index = Journal(run), 0
    history = [{"role": "system", "content": "The rules."}, {"role": "user", "content": "The task."}]
    for turn in range(turns):
        call = {"id": str(turn), "function": {"name": "bash", "arguments": '{"cmd": "ls"}'}}
        reply = Reply(said.format(turn=turn), prompt_tokens=9, completion_tokens=1, tool_calls=[call])
        journal.append(Call(index=index, at=index, kind="question", messages=history, reply=reply, usd=None))
        answer = {"role": "assistant", "content": reply.content, "tool_calls": [call]}
        history = [*history, answer, {"role": "tool", "content": printed.format(turn=turn)}]
        index += 1
        if turn % 3 == 2:
            code, scored = f"def solve():\n    return {turn}\n", Evaluation("scored", float(turn))
            journal.append(
                EvaluationRecord(index=index, at=index, kind="candidate", code=code, evaluation=scored)
            )
            index += 1
    journal.append(End(index, "finished", None, index, "calls"))
    return run
