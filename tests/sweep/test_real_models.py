import os
import re

import pytest

from autoresearch_bench import compare_runs
from tests.support.processes import bench
from tests.support.toy import results_of

LIVE_URL = os.environ.get("AUTORESEARCH_LIVE_URL")


def check_sweep(tmp_path, outputs, *model):
    arguments = ["-m", "sampler=random,iterative", "budget.calls=3", "sweep_name=s"]
    bench("run", *model, *arguments, cwd=tmp_path)

    steps = [step for result in results_of(outputs / "s").values() for step in result["steps"]]
    assert len(steps) == 6
    assert all(step["prompt_tokens"] > 0 and step["completion_tokens"] > 0 for step in steps)
    assert any("priority" in (step["generated_code"] or step["raw_response"] or "") for step in steps)


def test_the_embedded_model_drives_a_sweep(tmp_path, outputs):
    check_sweep(tmp_path, outputs, "model.name=HuggingFaceTB/SmolLM2-135M-Instruct", "model.max_tokens=64")

    [weights] = {result["weights"]["default"] for result in results_of(outputs / "s").values()}
    assert re.fullmatch(r"[\d,]+ bytes with hash \w{12}", weights)
    assert "different weights" not in str(compare_runs(outputs / "s"))


@pytest.mark.skipif(not LIVE_URL, reason="opt in with AUTORESEARCH_LIVE_URL and AUTORESEARCH_LIVE_MODEL")
def test_a_live_server_drives_a_sweep(tmp_path, outputs):
    model = [
        "model=vllm",
        f"model.base_url={LIVE_URL}",
        f"model.name={os.environ['AUTORESEARCH_LIVE_MODEL']}",
    ]
    check_sweep(
        tmp_path, outputs, *model, f"model.max_tokens={os.environ.get('AUTORESEARCH_LIVE_TOKENS', 1024)}"
    )
