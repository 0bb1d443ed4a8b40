"""Runs llama.cpp's server. This script imports none of the package, so that it starts quickly.

Settings arrive as one line on standard input, where no other process can read the key. The parent keeps
that pipe open, so the end of input means that the parent has exited or was killed.
"""

import json
import os
import socket
import sys
import threading
from typing import Any


def main() -> None:
    settings = json.loads(sys.stdin.readline())
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    try:
        with socket.socket(fileno=settings["reservation"]) as reservation:
            _server = _start(settings, *reservation.getsockname())  # It serves while it is referenced.
    except Exception as error:
        print(error, file=sys.stderr, flush=True)
        os._exit(1)
    print("ready", flush=True)
    threading.Event().wait()


def _exit_with_parent() -> None:
    """Exits at the end of input. llama.cpp holds the GIL while it loads, so a load ends first."""
    sys.stdin.read()
    os._exit(0)


def _start(settings: dict[str, Any], host: str, port: int) -> object:
    import xllamacpp

    params = xllamacpp.CommonParams()
    params.model.path = settings["file"]
    params.model_alias = {settings["name"]}
    params.api_keys = [settings["key"]]
    params.hostnames, params.port, params.reuse_port = [host], port, True
    params.n_parallel = settings["slots"]
    params.n_ctx = settings["context"] * settings["slots"]
    params.cpuparams.n_threads = params.cpuparams_batch.n_threads = settings["threads"]
    # With the default float16, a seed's reply depends on what is cached and on what shares its batch.
    params.cache_type_k = params.cache_type_v = xllamacpp.ggml_type.GGML_TYPE_BF16
    params.cache_ram_mib = 512  # For prompts of the past; the default is 8 GB.
    params.ui = params.endpoint_slots = False
    params.verbosity = 1  # Errors only.
    return xllamacpp.Server(params)


if __name__ == "__main__":
    main()
