"""Reads the runs of a store that exists, and tags them."""

from __future__ import annotations

import time
from collections.abc import Iterable, Mapping

from autoresearch_bench.config.validation import suggest
from autoresearch_bench.core.errors import BenchError
from autoresearch_bench.tracking.backend.opening import open_store
from autoresearch_bench.tracking.backend.records import TrackedRun
from autoresearch_bench.tracking.fields import ms, new_points, numbers_in


class History:
    """One experiment, or else all that are not deleted."""

    def __init__(self, uri: str, experiment: str | None = None) -> None:
        self._store = open_store(uri)
        self.name = self._store.name
        with self._store.faults():
            live = {found.id: found.name for found in self._store.experiments() if not found.is_deleted}
        self.experiments = {id_: name for id_, name in live.items() if experiment in (None, name)}
        """Their names, by id."""
        if experiment is not None and not self.experiments:
            raise BenchError(
                f"{self.name} has no experiment `{experiment}`. {suggest(experiment, live.values())}"
            )

    def runs(self, tags: Mapping[str, str]) -> list[TrackedRun]:
        """Those with these tags, deleted ones too."""
        with self._store.faults():
            return self._store.search(list(self.experiments), tags)

    def running(self) -> list[TrackedRun]:
        with self._store.faults():
            return self._store.search(list(self.experiments), {}, status="RUNNING")

    def tag(
        self, run_ids: Iterable[str], tags: Mapping[str, str | None], metrics: Mapping[str, float]
    ) -> None:
        """None removes a tag. Nothing is written where nothing changes."""
        with self._store.faults():
            for stored in map(self._store.get, run_ids):
                changed = {key: value for key, value in tags.items() if stored.tags.get(key) != value}
                points = new_points(numbers_in(metrics), stored, ms(time.time()), step=0)
                if changed or points:
                    with self._store.exclusive():
                        self._store.log(stored.id, points=points, tags=changed)
