"""Seeds the Pythons that an evaluator starts or forks, as many do to run the candidate.

Each child takes the next seed of one sequence. So an evaluation repeats, and an evaluator that averages over
several children still gets several draws.
"""

import os
import random
from pathlib import Path

from autoresearch_bench.sandbox.inside.runners import seeding

_SEEDING = Path(seeding.__file__).read_text()  # Now, since a confined job cannot read this package.
_SITECUSTOMIZE = """\
import os, seeding_of_children as seeding
seeding.seed_generators(seeding.next_seed({seed}, os.path.dirname(__file__)))
"""


def seed_children(seed: int, scratch: str) -> None:
    folder = Path(scratch, ".seeding")
    folder.mkdir()
    (folder / "seeding_of_children.py").write_text(_SEEDING)
    # Python imports a module of this name when it starts.
    (folder / "sitecustomize.py").write_text(_SITECUSTOMIZE.format(seed=seed))
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(folder), os.environ.get("PYTHONPATH")]))
    # After a fork, `random` seeds itself from the system. numpy goes on from its parent's state.
    os.register_at_fork(after_in_child=lambda: random.seed(seeding.next_seed(seed, str(folder))))
