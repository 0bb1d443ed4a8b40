"""Starts and stops the process that serves the embedded model."""

from __future__ import annotations

import json
import os
import re
import secrets
import signal
import socket
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from autoresearch_bench.config import ModelConfig
from autoresearch_bench.core import BenchError
from autoresearch_bench.llm.embedded.files import fingerprint, model_file
from autoresearch_bench.runtime import PIPE, ChildProcess

_SCRIPT = Path(__file__).with_name("llama_server.py")


class EmbeddedServer:
    """An OpenAI-compatible server at `url` that requires `key`. It loads in the background: see `wait`."""

    def __init__(self, config: ModelConfig) -> None:
        if not config.name:
            raise BenchError("The embedded model needs model.name: a hub repository or a GGUF file.")
        self._file = model_file(config.name)
        self.weights = fingerprint(self._file)
        self._ready = False
        self._log = tempfile.TemporaryFile()  # noqa: SIM115 (open until `close`)
        self.key = secrets.token_hex(24)
        # The child inherits this socket and holds it until llama.cpp has bound the same port,
        # so the port is known at once and is never free for another launch to take.
        with socket.socket() as reservation:
            reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
            reservation.bind(("127.0.0.1", 0))
            self.url = f"http://127.0.0.1:{reservation.getsockname()[1]}/v1"
            settings = {
                "file": str(self._file),
                "name": config.name,
                "key": self.key,
                "reservation": reservation.fileno(),
                "context": config.context,
                "slots": config.max_concurrency,
                "threads": config.threads or _default_threads(),
            }
            self._process = ChildProcess(
                [sys.executable, _SCRIPT],
                stdin=PIPE,
                stdout=PIPE,
                stderr=self._log,
                pass_fds=[reservation.fileno()],
            )
        assert self._process.stdin
        with suppress(BrokenPipeError):  # `wait` says why the child is gone.
            self._process.stdin.write(json.dumps(settings).encode() + b"\n")
            self._process.stdin.flush()

    def wait(self) -> None:
        """Blocks until the server answers requests. Raises BenchError if it has died."""
        assert self._process.stdout
        self._ready = self._ready or b"ready\n" in self._process.stdout
        if self._ready and self._process.poll() is None:
            return
        raise BenchError(
            f"llama.cpp could not serve {self._file}:\n{self._exit_reason()}\n"
            "If the file is damaged, delete it and fetch it again. "
            "If memory ran out, lower model.context or model.max_concurrency."
        )

    def close(self) -> None:
        self._process.stop()
        self._log.close()

    def __enter__(self) -> EmbeddedServer:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _exit_reason(self) -> str:
        status = self._process.wait()
        self._log.seek(0)
        text = self._log.read().decode(errors="replace")
        lines = [re.sub(r"^[\d.]+ E ", "", line) for line in text.splitlines() if line.strip()]
        # In a failed load the cause comes first; later, old lines are about old requests.
        lines = lines[-3:] if self._ready else lines[:3]
        if status < 0:
            lines.append(f"ended by a signal: {signal.strsignal(-status)}")
        return "\n".join(f"  {line}" for line in lines)


def _default_threads() -> int:
    """All cores but one: llama.cpp's threads spin as they wait, so one that shares a core stalls them all."""
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    return max(1, cores - 1)
