"""Infers the hash of the granted data for runs of format 1, which did not record one."""

from collections.abc import Sequence
from dataclasses import replace

from autoresearch_bench.core import digest
from autoresearch_bench.store.results.run_result import RunResult

_CAUTION = "Some runs have no record of their granted data. They are taken to have had the same as the rest."


def with_inferred_data_hashes(runs: Sequence[RunResult]) -> list[RunResult]:
    """Gives each run without the hash that of the oldest run with the same grants, and a caution."""

    def grants(run: RunResult) -> str:
        return digest(run.problem, run.hashes.get("evaluator"), run.config.get("problem", {}).get("readable"))

    hashed = sorted((run for run in runs if "data" in run.hashes), key=lambda run: -run.started_at)
    oldest = {grants(run): run.hashes["data"] for run in hashed}
    return [
        replace(run, hashes={**run.hashes, "data": oldest[grants(run)]}, cautions=[*run.cautions, _CAUTION])
        if "data" not in run.hashes and grants(run) in oldest
        else run
        for run in runs
    ]
