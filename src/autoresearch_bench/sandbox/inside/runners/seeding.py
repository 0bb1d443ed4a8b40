"""Seeds the global generators. `numpy.random` makes forks slower, so it may not be loaded yet."""

import itertools
import os
import random
import sys
from collections.abc import Sequence
from contextlib import suppress
from importlib.machinery import ModuleSpec, PathFinder
from typing import Any

_NUMPY_RANDOM = "numpy.random"


class _SeedsOnImport:
    seed = 0

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name == _NUMPY_RANDOM else None
        if spec is not None:
            loader: Any = spec.loader
            load = loader.exec_module

            def load_and_seed(module: Any) -> None:
                load(module)
                module.seed(self.seed)

            loader.exec_module = load_and_seed
        return spec


_FINDER = _SeedsOnImport()


def seed_generators(seed: int) -> None:
    random.seed(seed)
    _FINDER.seed = seed % 2**32
    if _NUMPY_RANDOM in sys.modules:
        sys.modules[_NUMPY_RANDOM].seed(_FINDER.seed)
    elif _FINDER not in sys.meta_path:
        sys.meta_path.insert(0, _FINDER)


def next_seed(seed: int, folder: str) -> int:
    """The next of a sequence that several processes draw from. They count by making folders in `folder`."""
    for turn in itertools.count():
        with suppress(FileExistsError):
            os.mkdir(f"{folder}/{turn}")  # noqa: PTH102  # pathlib would slow each child's start
            break
    return child_seed(seed, turn)


def child_seed(seed: int, turn: int) -> int:
    return random.Random(f"{seed} {turn}").getrandbits(32)
