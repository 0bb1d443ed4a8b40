import shutil

import pytest

from autoresearch_bench.sweep.plan.resume import plan_resume
from autoresearch_bench.tracking import resolve_uri
from tests.support.one_run import Engine
from tests.support.scripted_server import ScriptedServer
from tests.support.toy import climbing, write_toy

pytestmark = pytest.mark.sweeps


def test_a_moved_sweep_resumes_into_the_store_that_moved_with_it(tmp_path, outputs):
    engine = Engine()
    with ScriptedServer(climbing) as server:
        named = [f"tracking.uri='{resolve_uri(None, outputs)}'", "budget.calls=1"]
        engine.run(outputs / "night", *server.overrides, *write_toy(tmp_path / "toy"), *named)
    engine.close()
    moved = shutil.move(outputs, tmp_path / "moved")

    assert plan_resume(moved / "night", []).shared.tracking.uri == resolve_uri(None, moved)
