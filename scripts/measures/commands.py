"""What it costs to run other frameworks behind the gateway."""

from __future__ import annotations

import itertools
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import psutil

from scripts.measures.harness import BASELINES, BENCH, Figure, timed
from tests.support.landscape import PRESETS, one_step_up
from tests.support.processes import Launched
from tests.support.scripted_server import MODEL, Answer, ScriptedServer
from tests.support.toy import journal_of, write_toy

CLIENT = BASELINES / "timed_calls.py"
APIS = ("chat", "responses", "messages")


def _metered(folder: Path, server: ScriptedServer, api: str, kind: str, calls: int, *overrides: str) -> Path:
    """Runs the client as a framework, in a new folder with its own MLflow store. Returns the run's folder."""
    folder.mkdir()
    command = [f"sampler.command=python {CLIENT.name} {api} {kind} {calls}", f"sampler.files='{CLIENT}'"]
    settings = [*server.overrides, "sampler=command", *command, f"budget.calls={calls}", "sweep_name=s"]
    timed([*BENCH, "run", *settings, *overrides], folder)
    [log] = folder.glob("outputs/s/*/command.log")
    if len(journal_of(log.parent, "reply")) != calls:
        sys.exit(f"The sweep did not do its work:\n{log.read_text()[-3000:]}")
    return log.parent


def gateway(folder: Path) -> Iterator[Figure]:
    """All that a framework's call passes through: the gateway, the meter, the journal and a client actor."""
    for (kind, calls), api in itertools.product((("single", 1000), ("conversation", 200)), APIS):
        with ScriptedServer(lambda _: Answer("Fine, as it is.")) as server:
            variables = {"OPENAI_BASE_URL": server.url, "OPENAI_API_KEY": "none", "AUTORESEARCH_MODEL": MODEL}
            direct = timed([sys.executable, CLIENT, api, kind, calls], folder, **variables)
            run = _metered(folder / f"{api}-{kind}", server, api, kind, calls)
        ours = float((run / "command.log").read_text())
        yield Figure(
            f"{api}, {kind}: a call through the gateway vs a direct one", ours, float(direct.output), " ms"
        )


def conversation(folder: Path) -> Iterator[Figure]:
    """What an agent's conversation leaves on disk. Whole requests would give a ratio near four."""

    def megabytes(turns: int) -> dict[str, float]:
        with ScriptedServer(lambda _: Answer("Fine, as it is.")) as server:
            run = _metered(
                folder / str(turns), server, "messages", "conversation", turns, "tracking.traces=all"
            )
        sweep = run.parent
        tracked = [it for it in sweep.parent.rglob("*") if it.is_file() and sweep not in it.parents]
        files = {
            "the journal": [run / "journal.jsonl"],
            "result.json": [run / "result.json"],
            "MLflow": tracked,
        }
        return {name: sum(path.stat().st_size for path in paths) / 2**20 for name, paths in files.items()}

    long, short = megabytes(200), megabytes(100)
    for name, size in long.items():
        yield Figure(f"{name} after 200 turns vs after 100", size, short[name], " MB")


def frameworks(folder: Path) -> Iterator[Figure]:
    """The peak of the whole sweep's proportional set size, until each of 24 runs has made three calls."""
    grid = [f"sampler={','.join(PRESETS)}", "seed=range(6)", "budget.calls=1000", "sweep_name=s"]
    toy, peak = write_toy(folder / "toy", initial="def solve():\n    return 0\n"), 0

    def have_all_begun() -> bool:
        nonlocal peak
        time.sleep(2)
        launched.look()
        used = 0
        for process in [psutil.Process(launched.process.pid), *list(launched.descendants)]:
            with suppress(psutil.Error):
                used += process.memory_full_info().pss
        peak = max(peak, used)
        journals = folder.glob("outputs/s/*/journal.jsonl")
        return sum(len(journal_of(journal.parent, "reply")) >= 3 for journal in journals) == 24

    with (
        ScriptedServer(lambda request: replace(one_step_up(request), delay_s=20)) as server,
        Launched([*BENCH, "run", "-m", *server.overrides, *toy, *grid], cwd=folder) as launched,
    ):
        while not have_all_begun():
            if launched.process.poll() is not None or "failed" in launched.stderr:
                sys.exit(f"The sweep did not do its work:\n{launched.stderr[-3000:]}")
        launched.process.terminate()
        launched.wait()
    yield Figure("memory of 24 frameworks' runs at once vs the target", peak / 2**30, 12, " GB")
