"""From format 1 (release 0.1.0), in which every trial was a proposal to one model, to format 2.

Its lines lack `kind`, `key`, `model`, `parameters` and `inspirations`, and its evaluations have no `cpu_s`. A
`recheck` line holds the recheck's `index` and `scores`. Its runs keep the call that crossed their budget.
"""

from typing import Any

REVISIONS = {"metering": 1, "prompts": 1, "seeding": 1}


def journal_line(line: dict[str, Any]) -> dict[str, Any]:
    match line:
        case {"type": "launch"}:
            return {"format_version": 1, "revisions": REVISIONS, **line}
        case {"type": "outcome", "index": -1}:
            return {"kind": "candidate", **line}
        case {"type": "recheck"}:
            # Only the scores were kept, and not why one was missing.
            scores = [
                {"outcome": "invalid" if it is None else "scored", "score": it} for it in line["scores"]
            ]
            return {**line, "type": "reevaluation", "purpose": "recheck", "evaluations": scores}
    return line


def result(fields: dict[str, Any]) -> dict[str, Any]:
    return {"revisions": REVISIONS, **fields}


def manifest(fields: dict[str, Any]) -> dict[str, Any]:
    return {"revisions": REVISIONS, "starts": {}, **fields}
