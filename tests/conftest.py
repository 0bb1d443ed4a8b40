import os

import pytest
from hypothesis import HealthCheck, settings

from autoresearch_bench.core.log import log_to_stderr
from tests.support.notes import collecting_notes

os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
os.environ["MLFLOW_MODEL_CATALOG_URI"] = ""
os.environ.pop("MLFLOW_TRACKING_URI", None)
os.environ.pop("MLFLOW_EXPERIMENT_NAME", None)
# Otherwise each of the many processes that the tests start would compile the package again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=50,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")
log_to_stderr()


@pytest.fixture
def notes():
    """What the package has logged so far in this test."""
    with collecting_notes([]) as collected:
        yield collected


@pytest.fixture
def outputs(tmp_path):
    """`outputs` under the test's folder, with a store that is made already: that takes seconds."""
    from tests.support.tracked_history import blank_store

    blank_store(tmp_path / "outputs")
    return tmp_path / "outputs"
