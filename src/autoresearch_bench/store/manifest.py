"""Reads and writes a sweep's `sweep.json`, which lists all its runs before any of them begins."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from autoresearch_bench.config import read_text
from autoresearch_bench.core import BenchError, Lock, revisions
from autoresearch_bench.runtime import replace_file
from autoresearch_bench.store.files import DAMAGE, FORMAT_VERSION, describe_damage, load_record, to_json
from autoresearch_bench.store.journal.records import Start
from autoresearch_bench.store.migrations.chain import migrate_file
from autoresearch_bench.store.stopping_rule import StoppingRule
from autoresearch_bench.version import __version__

MANIFEST = "sweep.json"
MAX_MANIFEST_MB = 512


@dataclass(frozen=True)
class PlannedRun:
    """One run of a sweep, with its settings."""

    name: str
    config: dict[str, Any]
    hashes: dict[str, str]
    """Its identity in reports, as of the first launch."""
    current_hashes: dict[str, str] | None = None
    """The same by today's rules, which a resume compares. None until today's rules have been applied."""
    swept: dict[str, Any] | None = None
    """Its values of the settings that varied when its row was added. Seeds that are added later take them."""


@dataclass(frozen=True)
class StoredStart:
    """The program that a `problem.start_from` named at the first launch, in case its source changes."""

    program: str
    start: Start


@dataclass(frozen=True)
class Manifest:
    """The content of `sweep.json`."""

    name: str
    sweep_id: str
    started_at: float
    runs: list[PlannedRun]
    default_template: str = ""
    """The built-in prompt template at the first launch, which a later version must go on using."""
    revisions: dict[str, int] = field(default_factory=revisions.CURRENT.copy)
    """The revisions of the first launch."""
    starts: dict[str, StoredStart] = field(default_factory=dict)
    stopping_rule: StoppingRule | None = None
    package_version: str = __version__
    """The release of the first launch."""
    locks: dict[str, Lock] = field(default_factory=dict)
    """The resolved requirements of its problems, by a hash of the requirements as they were written."""


def read_manifest(directory: Path) -> Manifest:
    """Reads a sweep's `sweep.json`. If the folder has none, the error suggests a sweep nearby."""
    path = directory / MANIFEST
    if not path.is_file():
        inside = sorted(directory.glob(f"*/{MANIFEST}"), key=lambda found: found.stat().st_mtime)
        nearby = directory.parent if (directory.parent / MANIFEST).is_file() else None
        guess = nearby or (inside[-1].parent if inside else None)
        hint = f" Did you mean {guess}?" if guess else ""
        raise BenchError(f"{directory} is not a sweep's folder: it has no {MANIFEST}.{hint}")
    try:
        fields = json.loads(read_text(path, MAX_MANIFEST_MB))
        return load_record(Manifest, migrate_file("manifest", fields, path))
    except DAMAGE as error:
        raise BenchError(f"{path} is damaged ({describe_damage(error)}). Restore it.") from error


def write_manifest(directory: Path, manifest: Manifest) -> None:
    """Writes `sweep.json` durably, with a line for each run."""
    head = {"format_version": FORMAT_VERSION, **vars(manifest)}
    if rule := manifest.stopping_rule:
        head["stopping_rule"] = TypeAdapter(StoppingRule).dump_python(rule, by_alias=True)
    runs = ",\n".join(map(to_json, head.pop("runs")))
    replace_file(directory / MANIFEST, [to_json(head)[:-1], ',"runs":[\n', runs, "\n]}\n"], durable=True)
