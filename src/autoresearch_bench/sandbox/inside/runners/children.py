"""Seeds and guards the Pythons that an evaluator starts or forks, as many do to load the program.

Each child takes the next seed of one sequence. So an evaluation repeats, and an evaluator that averages over
several children still gets several draws.
"""

import os
import random
from pathlib import Path

from autoresearch_bench.sandbox.inside.jobs import Job
from autoresearch_bench.sandbox.inside.runners import seeding

_SEEDING = Path(seeding.__file__).read_text()  # Now, since a confined job cannot read this package.
_SITECUSTOMIZE = """\
import os, seeding_of_children as seeding
seeding.seed_generators(seeding.next_seed({seed}, os.path.dirname(__file__)))
"""
_GUARD = "import {module}\n{module}.guard({scratch!r})\n"


def prepare_children(job: Job) -> None:
    seed, folder = job.seed, Path(job.folder, ".seeding")
    folder.mkdir()
    (folder / "seeding_of_children.py").write_text(_SEEDING)
    startup, paths = _SITECUSTOMIZE.format(seed=seed), [str(folder)]
    if job.apart:
        from autoresearch_bench.sandbox.inside.apart import program_text, workplace

        startup += _GUARD.format(module=program_text.__name__, scratch=job.folder)
        paths.append(workplace.settings().library)
        os.environ["PYTHONDONTWRITEBYTECODE"] = "1"  # The guard must see each source that is run.
    # Python imports a module of this name when it starts.
    (folder / "sitecustomize.py").write_text(startup)
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [*paths, os.environ.get("PYTHONPATH")]))
    # After a fork, `random` seeds itself from the system. numpy goes on from its parent's state.
    os.register_at_fork(after_in_child=lambda: random.seed(seeding.next_seed(seed, str(folder))))
