"""Notices files whose names miss the ones that are read, so that none is ignored in silence."""

from __future__ import annotations

import re
from pathlib import Path

from autoresearch_bench.core.errors import BenchError

_SPEC = ("spec.yaml", "spec.yml")
_READ = {
    "spec.yaml": r"specs?\.(ya?ml|json|toml)",
    "initial_program.py": r"initial.?program\.py",
    "initial_programs": r"initial.?programs",
    "initial_prompt.md": r"initial.?prompt(\.md|\.markdown)?",
    "initial_prompts": r"initial.?prompts",
    "config.yaml": r"config\.ya?ml",
}


def find_spec(folder: Path) -> Path | None:
    found = [path for path in sorted(folder.iterdir()) if path.name.lower() in _SPEC]
    if exact := next((path for path in found if path.name in _SPEC), None):
        return exact
    if len(found) > 1:
        raise BenchError(f"{folder} has both {found[0].name} and {found[1].name}. Keep one, as spec.yaml.")
    return next(iter(found), None)


def misnamed_files(folder: Path, has_config: bool) -> list[str]:
    """A caution for each. `has_config` says that the folder's format has a config.yaml."""
    spec, names = find_spec(folder), sorted(path.name for path in folder.iterdir())
    cautions = []
    for wanted, pattern in _READ.items():
        if wanted == "config.yaml" and (not has_config or "config.yml" in names):
            continue
        # Editors on Windows add `.txt`, and hide it.
        alike = [name for name in names if re.fullmatch(rf"{pattern}(\.txt)?", name, re.IGNORECASE)]
        if wanted == "spec.yaml" and spec:
            others = (name for name in alike if name.lower() in _SPEC and name != spec.name)
            cautions += [f"{name} is not read, since {spec.name} is. Keep one of them." for name in others]
        elif wanted not in names:
            cautions += [f"{name} is not read. To have it read, name it {wanted}." for name in alike]
    return cautions
