"""The evaluator of a problem with `printed_score`. The reader copies this text, and adds `NAME`."""

import math
import re
from typing import Any

NAME: str
_NUMBER = r"[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?|(?i:nan|inf))(?!\w|[.,]\d)"
_COLOUR = re.compile(r"\x1b\[[\d;]*m")


def evaluate(output: str, **parameters: Any) -> dict[str, Any]:
    """Scores the last `NAME: number`. Other lines that hold only a name and a number become metrics."""
    output = _COLOUR.sub("", output)
    found = re.findall(rf"(?<![\w/-]){re.escape(NAME)}[ \t]*:[ \t]*({_NUMBER})", output)  # noqa: F821
    if not found or not math.isfinite(float(found[-1])):
        fault = f"`{NAME}: {found[-1]}` last" if found else f"no `{NAME}: number` to standard output"  # noqa: F821
        return {"valid": False, "error": f"The program printed {fault}."}
    lines = re.findall(rf"^(\w+):[ \t]*({_NUMBER})[ \t]*$", output[-10_000:], re.MULTILINE)
    return {"valid": True, "score": float(found[-1]), "metrics": {name: float(text) for name, text in lines}}
