"""Adds to stored MLflow runs the tags that earlier releases did not write."""

from collections.abc import Iterator, Mapping, Sequence

from autoresearch_bench.store.migrations.sampler_hashes import migrate_sampler_hash
from autoresearch_bench.store.migrations.v1_to_v2 import REVISIONS

Tags = Mapping[str, str]

_FIRST_REVISIONS = {f"revision.{rule}": "1" for rule in REVISIONS}


def migrate_tags(oldest_first: Sequence[tuple[Tags, Tags]]) -> Iterator[dict[str, str]]:
    """Yields today's tags for each run's (tags, params).

    Release 0.1.0 did not hash granted data, so its runs get the hash of the first later run with that data.
    """

    def granted(tags: Tags, params: Tags) -> tuple[str | None, ...]:
        return tags.get("problem"), tags.get("hash.evaluator"), params.get("problem.readable")

    first_hash = {
        granted(tags, params): {"hash.data": tags["hash.data"]}
        for tags, params in reversed(oldest_first)
        if "hash.data" in tags
    }
    for tags, params in oldest_first:
        migrated = {**_FIRST_REVISIONS, **first_hash.get(granted(tags, params), {}), **tags}
        if "hash.sampler" in tags:
            migrated["hash.sampler"] = migrate_sampler_hash(tags["hash.sampler"])
        yield migrated


def predates_accepting(tags: Tags) -> bool:
    """Tells whether a run is of a release without `trend --accept`, which came with metering's revision 3."""
    return tags.get("revision.metering", "1") in ("1", "2")
