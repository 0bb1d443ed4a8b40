"""The hash leaves installed packages out, so each launch records those that the evaluator declares."""

from importlib.metadata import version

import pytest

from tests.support.processes import bench
from tests.support.scripted_server import ScriptedServer
from tests.support.toy import climbing, journal_of, write_toy


@pytest.mark.sweeps
def test_a_launch_records_their_versions(outputs, tmp_path):
    toy = write_toy(tmp_path / "toy", spec="evaluator_dependencies: [numpy>=1]\n")
    with ScriptedServer(climbing) as server:
        bench("run", *server.overrides, *toy, "budget.calls=1", "sweep_name=one", cwd=tmp_path)
    [journal] = outputs.glob("one/*/journal.jsonl")
    [launch] = journal_of(journal.parent, "launch")
    assert launch["packages"] == {"numpy": version("numpy")}
