"""All that we rely on in Ray beyond its public interface.

tests/cluster/test_ray_internals.py has a test for each item, and pyproject.toml admits only the versions
of Ray that have passed them. Importing this module does not import Ray.
"""

from __future__ import annotations

import os
import sys
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING
from unittest.mock import DEFAULT, patch

if TYPE_CHECKING:
    from ray.job_config import JobConfig

# For every Ray that we start or join.
COMMON_VARIABLES = {
    "RAY_USAGE_STATS_ENABLED": "0",
    # Ray may report that reports are off, unless it has no address for that.
    "RAY_USAGE_STATS_REPORT_URL": "",
    # Under `uv run`, Ray would ship the working folder and start its workers through uv.
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
    # The driver handles SIGTERM itself, and wants no stack dump from Ray.
    "RAY_DISABLE_FAILURE_SIGNAL_HANDLER": "1",
}
PRIVATE_VARIABLES = {
    # Ray's workers would otherwise yield to every other process, and time limits with them.
    "RAY_worker_niceness": "0",
    # Nothing reads a private cluster's metrics or task events, and both cost CPU on every task.
    "RAY_enable_metrics_collection": "0",
    "RAY_task_events_report_interval_ms": "0",
}
# Despite its name, this keeps every listener on loopback, on Linux too. Ray reads it as it is imported.
LOOPBACK_VARIABLES = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}


def prevent_cloud_lookup(home: Path) -> None:
    """Writes the file in HOME without which the dashboard's server queries cloud metadata addresses.

    No setting stops that. We do not start that server, so this guards against a Ray that does all the same.
    """
    (home / "ray_bootstrap_config.yaml").write_text("{}")


def without_unused_services() -> AbstractContextManager[object]:
    """Keeps `ray.init` from starting the dashboard's server and the log monitor, which no setting does.

    A private Ray has no use for them, and waits for the dashboard's server before it starts a worker.
    """
    return patch.multiple("ray._private.node.Node", start_api_server=DEFAULT, start_log_monitor=DEFAULT)


def usable_cpus() -> int:
    """Returns the cores that this process may use. Ray heeds a container's quota, but not the affinity."""
    from ray._private.utils import get_num_cpus

    cpus = max(1, int(get_num_cpus()))
    return min(cpus, len(os.sched_getaffinity(0))) if sys.platform == "linux" else cpus


def is_in_job_folder(path: Path) -> bool:
    """Whether the path lies in the copy of a job's `--working-dir`, which Ray deletes after the job."""
    return "/runtime_resources/working_dir_files/" in f"{path.resolve()}/"


def driver_on_loopback() -> AbstractContextManager[object]:
    """Applies `LOOPBACK_VARIABLES` to a process that may have imported Ray without them."""
    return patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False)


def without_printed_errors() -> AbstractContextManager[object]:
    """Silences the logs of lost processes and waiting tasks, which Ray prints without `log_to_driver` too."""
    return patch("ray._private.worker._worker_logs_enabled", False)


def cluster_of_this_job() -> str | None:
    """Returns the address of the cluster whose `ray job submit` started this process, if one did."""
    return os.environ.get("RAY_ADDRESS", "auto") if "RAY_JOB_CONFIG_JSON_ENV_VAR" in os.environ else None


def reread_variables() -> None:
    """Reloads Ray's settings, since it may have been imported without our RAY_AUTH_MODE."""
    from ray._raylet import Config  # type: ignore[attr-defined]

    Config.initialize("")


def job_without_working_folder() -> JobConfig:
    """Keeps the driver's working folder, where an `openai.py` may lie, off the workers' import path."""
    from ray.job_config import JobConfig

    return JobConfig(_client_job=True)
