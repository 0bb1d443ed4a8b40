"""The recording process. It exchanges JSON lines with the driver, and writes the runs that changed."""

import gc
import json
import os
import pkgutil
import queue
import sys
import threading
import time
from dataclasses import replace
from pathlib import Path
from typing import Any, TextIO

from autoresearch_bench.config import TrendConfig
from autoresearch_bench.core import BenchError
from autoresearch_bench.store import RunFollower
from autoresearch_bench.tracking.backend.store import import_mlflow
from autoresearch_bench.tracking.writer import RunWriter

_ROUND_S = 2.0
_LONGEST_ROUND_S = 10.0
_CORE_SHARE = 0.05
"""The share of a core that recording may take from the evaluations."""
_RETRY_S = 10.0
_LAST_ATTEMPTS = 2


class _Recording:
    def __init__(self, setup: dict[str, Any], replies: TextIO) -> None:
        self._setup = setup
        self._replies = replies
        self._writer: RunWriter | None = None
        self._followers: dict[str, RunFollower] = {}
        self._pending: dict[str, bool] = {}
        """The run folders that the store lacks something of, and whether each has ended."""
        self._warned = False

    def follow(self, messages: queue.SimpleQueue[dict[str, Any]]) -> None:
        """Collects the driver's messages and writes their runs in rounds, until told to finish."""
        deadline = time.monotonic()
        while True:
            while (left := deadline - time.monotonic()) > 0 or not messages.empty():
                try:
                    message = messages.get(timeout=max(left, 0))
                except queue.Empty:
                    break
                if "finish" in message:
                    return self._finish(**message["finish"])
                self._pending[message.get("ended") or message["changed"]] = "ended" in message
            cpu_before = time.process_time()
            pause = _ROUND_S if self._write_pending() else _RETRY_S
            # A write costs nearly the same whatever it carries, so costly rounds come less often.
            rest = min((time.process_time() - cpu_before) / _CORE_SHARE, _LONGEST_ROUND_S)
            deadline = time.monotonic() + max(pause, rest)

    def _write_pending(self) -> bool:
        """Writes every changed run, and says whether that succeeded."""
        try:
            self._writer = self._writer or RunWriter(self._setup["uri"], self._setup["experiment"])
        except BenchError as error:
            return self._warn(error)
        for directory, ended in list(self._pending.items()):
            try:
                self._write(self._writer, directory, ended)
            except BenchError as error:
                # To the back, in case the fault is this run's alone.
                self._pending[directory] = self._pending.pop(directory)
                return self._warn(error)
        return True

    def _write(self, writer: RunWriter, directory: str, ended: bool) -> None:
        if directory not in self._followers:
            self._followers[directory] = RunFollower(Path(directory))
        follower = self._followers[directory]
        run = follower.poll()
        writer.write(run if ended else replace(run, ended_at=None), follower.journal)
        del self._pending[directory]
        if ended:
            del self._followers[directory]
        self._reply()

    def _finish(self, figures: dict[str, float], run_ids: list[str], review: bool) -> None:
        if not any(self._write_pending() for _ in range(_LAST_ATTEMPTS)) or self._writer is None:
            return
        self._reply(complete=True)
        for warning in self._writer.warnings.values():
            self._reply(warning=warning)
        try:
            for run_id in run_ids if figures else ():
                self._writer.annotate([run_id], figures)
                self._reply()  # The driver leaves a recorder that falls silent.
            if review:
                uri, experiment, sweep_id = (self._setup[key] for key in ("uri", "experiment", "sweep_id"))
                trend = TrendConfig(**self._setup["trend"])
                review_sweep = pkgutil.resolve_name(self._setup["reviewer"])
                self._reply(regressions=review_sweep(uri, experiment, sweep_id, trend))
        except BenchError as error:
            self._reply(warning=f"The trend was not fitted: {error}")

    def _warn(self, error: BenchError) -> bool:
        if not self._warned:
            self._warned = True
            self._reply(warning=f"{error} The runs go on, and MLflow is filled from their journals later.")
        return False

    def _reply(self, **message: object) -> None:
        print(json.dumps(message), file=self._replies, flush=True)


def _load_mlflow() -> None:
    import_mlflow()
    gc.freeze()  # Its modules stay for good, so no collection need ever scan them.
    gc.set_threshold(100_000)  # Each point is many objects, and most are gone once their batch is written.


def _read_messages(messages: queue.SimpleQueue[dict[str, Any]]) -> None:
    for line in sys.stdin:
        if line.endswith("\n"):
            messages.put(json.loads(line))
    # The driver was killed. Its resume fills the store, and must find no other writer there.
    os._exit(0)


def main() -> None:
    # MLflow prints links to standard output, which must carry our replies alone.
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    messages: queue.SimpleQueue[dict[str, Any]] = queue.SimpleQueue()
    threading.Thread(target=_read_messages, args=(messages,), daemon=True).start()
    try:
        _load_mlflow()
        _Recording(messages.get(), replies).follow(messages)
    except Exception as error:
        warning = f"Recording to MLflow stopped ({type(error).__name__}: {error})."
        print(json.dumps({"warning": warning}), file=replies, flush=True)
    os._exit(0)
