"""Where things go on this machine, and how our own child processes start."""

from __future__ import annotations

import os
import sys
from pathlib import Path


def cache_folder() -> Path:
    base = Path(os.environ.get("XDG_CACHE_HOME", ""))
    return (base if base.is_absolute() else Path.home() / ".cache") / "autoresearch-bench"


def python_calling(module: str, function: str) -> list[str]:
    """A command for a child process. It looks in the working folder last, where a `secrets.py` may lie."""
    code = f"import sys; sys.path.sort(key=''.__eq__); from {module} import {function}; {function}()"
    return [sys.executable, "-c", code]
