"""Reads the runs of a store that exists, and tags them."""

import time
from collections.abc import Iterable, Mapping

from autoresearch_bench.config import suggest
from autoresearch_bench.core import BenchError
from autoresearch_bench.tracking.backend.store import Store, TrackedRun, is_deleted
from autoresearch_bench.tracking.fields import finite_metrics, ms, new_points


class History:
    """The runs of one experiment, or of all that are not deleted."""

    def __init__(self, uri: str, experiment: str | None = None) -> None:
        self._store = Store(uri)
        self.name = self._store.name
        with self._store.wrap_errors():
            live = {it.experiment_id: it.name for it in self._store.experiments() if not is_deleted(it)}
        self.experiments = {id_: name for id_, name in live.items() if experiment in (None, name)}
        """Their names, by id."""
        if experiment is not None and not self.experiments:
            raise BenchError(
                f"{self.name} has no experiment `{experiment}`. {suggest(experiment, live.values())}"
            )

    def runs(self, tags: Mapping[str, str], status: str | None = None) -> list[TrackedRun]:
        """Returns the runs with these tags and that status, deleted ones too."""
        with self._store.wrap_errors():
            return self._store.search(list(self.experiments), tags, status)

    def tag(
        self, run_ids: Iterable[str], tags: Mapping[str, str | None], metrics: Mapping[str, float]
    ) -> None:
        """Sets tags and metrics on runs, where they differ from those stored. None removes a tag."""
        with self._store.wrap_errors():
            for stored in map(self._store.get, run_ids):
                changed = {key: value for key, value in tags.items() if stored.tags.get(key) != value}
                points = new_points(finite_metrics(metrics), stored, ms(time.time()), step=0)
                if changed or points:
                    with self._store.lock():
                        self._store.log(stored.id, points=points, tags=changed)

    def tag_experiment(self, experiment_id: str, key: str, value: str) -> None:
        with self._store.wrap_errors():
            self._store.client.set_experiment_tag(experiment_id, key, value)
