"""The data that earlier releases stored. tests/fixtures/README.md describes it."""

import json
import subprocess
from pathlib import Path

FORMAT_1, FORMAT_2, FORMAT_3 = (Path(__file__).parents[1] / "fixtures" / f"format_{n}" for n in (1, 2, 3))


REVISED = {
    *("p_value", "p_adjusted", "seeds_needed", "margin_interval", "margin_low", "margin_high"),
    *("interval", "probability_low", "probability_high", "mean_interval", "mean_low", "mean_high"),
}


def recorded(path):
    return json.loads(path.read_text())


def unpack(archive, folder):
    subprocess.run(["tar", "-xf", archive, "-C", folder], check=True)


def without_revised(report):
    """Drops from a release's comparison what today's tests and intervals compute anew. Verdicts stay."""
    if isinstance(report, dict):
        return {key: without_revised(value) for key, value in report.items() if key not in REVISED}
    return list(map(without_revised, report)) if isinstance(report, list) else report


def differences(new, old, place=""):
    """Where a value that a release gave is gone or has changed. Keys may have been added."""
    if isinstance(old, dict) and isinstance(new, dict):
        pairs = [(key, new.get(key, "(missing)"), value) for key, value in old.items()]
    elif isinstance(old, list) and isinstance(new, list) and len(new) == len(old):
        pairs = zip(range(len(old)), new, old, strict=True)
    else:
        return [] if new == old else [f"{place}: {old!r} is now {new!r}"]
    return [found for key, *values in pairs for found in differences(*values, f"{place}/{key}")]
