"""What the presets' adapters share. It runs in the framework's environment, in the run's folder."""

import itertools
import json
import os
import random
import signal
import uuid
from pathlib import Path
from types import SimpleNamespace

MODEL = "default"
"""The gateway puts the run's model in its place. A name that a framework knows changes its calls."""
NEVER_S = 10**6


def read_run():
    """What settings.json holds, with the task, the initial program, the seed, the model and the gateway."""
    run = SimpleNamespace(**json.loads(Path("settings.json").read_text()))
    run.task = Path("task.md").read_text(encoding="utf-8")
    run.code = Path(run.initial_program).read_bytes().decode()
    run.seed = int(os.environ["AUTORESEARCH_SEED"]) % 2**32
    run.model, run.context = os.environ["AUTORESEARCH_MODEL"], int(os.environ["AUTORESEARCH_CONTEXT"] or 0)
    run.url, run.key = os.environ["OPENAI_BASE_URL"], os.environ["OPENAI_API_KEY"]
    return run


def die_of_signals():
    """Keeps a framework from catching a request to stop. It would exit with 0, as if its search were over."""
    stops, set_handler = (signal.SIGTERM, signal.SIGINT), signal.signal
    for number in stops:
        set_handler(number, signal.SIG_DFL)
    signal.signal = lambda number, handler: (
        signal.SIG_DFL if number in stops else set_handler(number, handler)
    )


def merged(base, changes):
    result = dict(base)
    for key, value in changes.items():
        both_are_mappings = isinstance(value, dict) and isinstance(base.get(key), dict)
        result[key] = merged(base[key], value) if both_are_mappings else value
    return result


def pin(sources, label):
    """Seeds the sources of randomness that a framework leaves unseeded, here and in every fork."""
    forks = itertools.count()
    forking = None

    def seed(name):
        if "random" in sources:
            random.seed(f"random {name}")
        if "numpy" in sources:
            import numpy

            numpy.random.seed(random.Random(f"numpy {name}").getrandbits(32))
        if "uuid4" in sources:
            ids = random.Random(f"uuid4 {name}")
            uuid.uuid4 = lambda: uuid.UUID(int=ids.getrandbits(128), version=4)

    def before_fork():
        nonlocal forking
        forking = next(forks)

    seed(label)
    os.register_at_fork(before=before_fork, after_in_child=lambda: seed(f"{label} fork {forking}"))
