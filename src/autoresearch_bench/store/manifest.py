"""A sweep's `sweep.json`: every run it is to have, written before any of them begins."""

from __future__ import annotations

import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from autoresearch_bench.config.text import read_text
from autoresearch_bench.core import revisions
from autoresearch_bench.core.errors import BenchError
from autoresearch_bench.store.files import FORMAT_VERSION, check_version, replace_file, to_json
from autoresearch_bench.store.journal.records import Start
from autoresearch_bench.store.stopping_rule import StoppingRule

MANIFEST = "sweep.json"
MAX_MANIFEST_MB = 512


@dataclass(frozen=True)
class PlannedRun:
    name: str
    config: dict[str, Any]
    hashes: dict[str, str]


@dataclass(frozen=True)
class StoredStart:
    """What a `problem.start_from` named at the first launch. It may have changed or gone since."""

    program: str
    start: Start


@dataclass(frozen=True)
class Manifest:
    name: str
    sweep_id: str
    started_at: float
    runs: list[PlannedRun]
    default_template: str = ""
    """The built-in prompt template at the first launch, which a later version must go on using."""
    revisions: dict[str, int] = field(default_factory=revisions.FIRST.copy)
    """Those of the first launch."""
    starts: dict[str, StoredStart] = field(default_factory=dict)
    stopping_rule: StoppingRule | None = None


def read_manifest(directory: Path) -> Manifest:
    path = directory / MANIFEST
    if not path.is_file():
        inside = sorted(directory.glob(f"*/{MANIFEST}"), key=lambda found: found.stat().st_mtime)
        nearby = directory.parent if (directory.parent / MANIFEST).is_file() else None
        guess = nearby or (inside[-1].parent if inside else None)
        hint = f" Did you mean {guess}?" if guess else ""
        raise BenchError(f"{directory} is not a sweep's folder: it has no {MANIFEST}.{hint}")
    try:
        fields = json.loads(read_text(path, MAX_MANIFEST_MB))
        check_version(fields.get("format_version"), path)
        rule = fields.get("stopping_rule")
        return Manifest(
            name=fields["name"],
            sweep_id=fields["sweep_id"],
            started_at=fields["started_at"],
            runs=[PlannedRun(run["name"], run["config"], run["hashes"]) for run in fields["runs"]],
            default_template=fields.get("default_template", ""),
            # Format 1 has none of these.
            revisions={**revisions.FIRST, **fields.get("revisions", {})},
            starts={
                path: StoredStart(stored["program"], Start(stored["source"], stored["spend"]))
                for path, stored in fields.get("starts", {}).items()
            },
            stopping_rule=TypeAdapter(StoppingRule).validate_python(rule) if rule else None,
        )
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise BenchError(f"{path} is damaged ({type(error).__name__}: {error}). Restore it.") from error


def write_manifest(directory: Path, manifest: Manifest) -> None:
    head = {
        "name": manifest.name,
        "sweep_id": manifest.sweep_id,
        "started_at": manifest.started_at,
        "format_version": FORMAT_VERSION,
        "default_template": manifest.default_template,
        "revisions": manifest.revisions,
        "starts": {
            path: {"program": stored.program, "source": stored.start.source, "spend": stored.start.spend}
            for path, stored in manifest.starts.items()
        },
        "stopping_rule": manifest.stopping_rule and asdict(manifest.stopping_rule),
    }

    def chunks() -> Iterator[str]:
        yield to_json(head)[:-1] + ',"runs":['
        for position, run in enumerate(manifest.runs):
            entry = {"name": run.name, "config": run.config, "hashes": run.hashes}
            yield (",\n" if position else "\n") + to_json(entry)
        yield "\n]}\n"

    replace_file(directory / MANIFEST, chunks(), durable=True)
