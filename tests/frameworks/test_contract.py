"""What every preset's model must be shown, as read from the requests that reach the server.

A new preset joins by its name in `Preset`, and by an answer in its own form from `one_step_up`.
`iterative` takes the same test, so the contract asks for nothing that our own samplers lack.
"""

import re
from typing import get_args

import pytest

from autoresearch_bench.frameworks import Preset
from autoresearch_bench.frameworks.command import NativeAgent
from tests.support import wire
from tests.support.landscape import DRAFT, SIGNATURE, text_of, thinking_aloud
from tests.support.toy import result_of, write_toy

pytestmark = pytest.mark.frameworks

CALLS = 7  # OpenEvolve shows a child only once each of its five islands has had a call.
# The initial program fails. No text here can reach a prompt from the evaluator's source.
EVALUATOR = """\
def evaluate(output):
    if output == 0:
        return {"valid": False, "error": "planted" + " error"}
    return {"score": 7.123456789 - output, "valid": True, "feedback": "planted" + " feedback"}
"""


def numbers_in(text):
    return [float(number) for number in re.findall(r"-?\d+\.\d+", text)]


@pytest.mark.parametrize("name", ["iterative", *get_args(Preset)])
def test_every_contestant_gets_the_same_game(name, engine, server, tmp_path):
    server.script = thinking_aloud
    toy = write_toy(
        tmp_path / "toy", maximize=False, initial="def solve():\n    return 0\n", evaluator=EVALUATOR
    )
    model = ["model.temperature=null", "model.top_p=0.35", "model.max_tokens=9000", "prompt.system=Be bold."]
    limits = [f"budget.calls={CALLS}", "evaluation.timeout_s=77"]
    limits += ["sampler.samples_per_step=1"] if name == "iterative" else []

    engine.run(tmp_path / "sweep", f"sampler={name}", *server.overrides, *toy, *model, *limits)

    result, requests = result_of(tmp_path / "sweep/run"), server.requests
    texts = list(map(text_of, requests))
    assert (result["error"], result["ended_by"], len(requests)) == (None, "calls", CALLS)
    for text in texts:
        assert "Be bold." in text and "Return a good number." in text
        assert "The time limit is 77 s, on 1 CPU core." in text
        assert re.search("lower (score )?is better", text)
    for request in requests:
        assert "temperature" not in request
        assert request.get("top_p") == (None if "thinking" in request else 0.35)  # Anthropic refuses both.
        assert request["max_output_tokens" if request.api == "responses" else "max_tokens"] == 9000
    assert any("planted error" in text for text in texts)
    assert any("planted feedback" in text for text in texts)
    assert any(pytest.approx(6.123456789, abs=1e-9) in numbers_in(text) for text in texts)
    programs = [step["generated_code"] for step in result["steps"] if step["generated_code"]]
    assert result["best_score"] < 6 and not any(DRAFT in program for program in programs)
    if name in get_args(NativeAgent):
        reasoning = f"Or return {DRAFT}?"
        assert (reasoning if requests[-1].api == "chat" else wire.signature(reasoning)) in str(requests[-1])
    for message in (message for request in requests for message in request.messages):
        if message.get("tool_calls") and name == "mini_swe_agent":
            assert message.get("reasoning_details") == SIGNATURE
