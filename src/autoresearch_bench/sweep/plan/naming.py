"""Names each run by the settings that tell it from the sweep's other runs."""

import json
import re
from collections import Counter
from pathlib import PurePath
from typing import Any

from autoresearch_bench.core import digest, grouped

Flat = dict[str, Any]

_IDENTITY = ("problem.id", "problem.path", "sampler.name", "model.name", "mode")
# Two samplers differ in their settings as a matter of course; that is not a sweep over those.
_VARIES_WITHIN = {
    "sampler": ("sampler.name",),
    "model": ("model.name",),
    "problem": ("problem.id", "problem.path"),
    "budget": ("sampler.name", "model.name"),
}
_LONGEST_VALUE = 32
_LONGEST_NAME = 150


def name_runs(variants: list[Flat]) -> list[tuple[str, Flat]]:
    """Returns, for each flattened config, a name without the seed and its swept settings."""
    swept = _swept_values(variants)
    varied = [key for key in ("model.name", "mode") if len({settings[key] for settings in variants}) > 1]
    names = []
    for settings, values in zip(variants, swept, strict=True):
        path = settings["problem.path"]
        problem = PurePath(path).name if path else settings["problem.id"]
        parts = [_safe(problem), _safe(settings["sampler.name"])]
        parts += [_short(settings[key]) for key in varied]
        parts += [f"{_safe(key.rpartition('.')[2])}={_short(value)}" for key, value in values.items()]
        names.append("-".join(parts))
    # Some file systems ignore case.
    uses = Counter(name.lower() for name in names)
    for position, name in enumerate(names):
        if uses[name.lower()] > 1 or len(name) > _LONGEST_NAME:
            names[position] = f"{name[:_LONGEST_NAME]}-{position}"
    return list(zip(names, swept, strict=True))


def _swept_values(variants: list[Flat]) -> list[Flat]:
    swept: list[Flat] = [{} for _ in variants]
    for key in dict.fromkeys(key for settings in variants for key in settings if key not in _IDENTITY):
        within = _VARIES_WITHIN.get(key.partition(".")[0], ())
        peers = [tuple(settings[by] for by in within) for settings in variants]
        for positions in grouped(range(len(variants)), peers.__getitem__).values():
            if len({json.dumps(variants[position].get(key)) for position in positions}) > 1:
                for position in positions:
                    swept[position][key] = variants[position].get(key)
    return swept


def _short(value: Any) -> str:
    text = _safe(str(value).rpartition("/")[2] if isinstance(value, str) else json.dumps(value))
    return text if 0 < len(text) <= _LONGEST_VALUE else digest(value)[:6]


def _safe(text: str) -> str:
    return re.sub(r"[^\w.+-]+", "_", text.replace("/", ".")).strip("._")
