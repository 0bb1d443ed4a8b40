"""A sampler's model is told why the initial program fails, as a framework's is."""

import pytest

from autoresearch_bench.engine.ask_tell import AskTellLoop
from tests.support.scripted_server import Answer
from tests.support.toy import result_of, write_toy

BROKEN = "def solve():\n    return int('seven'[::-1])\n"
ERROR = "'neves'"
FROM_THE_INITIAL_PROGRAM = (
    "random iterative sequential epsilon_greedy halving islands map_elites puct ab_mcts reevo"
)


@pytest.fixture
def prompts(go, server, tmp_path):
    write_toy(tmp_path / "toy", initial=BROKEN)
    server.script = lambda request: Answer("No.")

    def prompts(*overrides):
        run = go("evaluation.rechecks=0", *overrides)
        assert run.status == "finished", run.error
        return [step["prompt_messages"][-1]["content"] for step in result_of(run.journal.directory)["steps"]]

    return prompts


@pytest.mark.parametrize("sampler", [*FROM_THE_INITIAL_PROGRAM.split(), "aide", "eoh"])
def test_a_prompt_that_shows_the_initial_program_shows_its_error(prompts, sampler):
    [prompt] = prompts(f"sampler={sampler}", "budget.calls=1")

    assert (ERROR in prompt) == (BROKEN in prompt) == (sampler in FROM_THE_INITIAL_PROGRAM)


def test_a_run_whose_prompts_lacked_it_resumes(prompts, server, monkeypatch):
    with monkeypatch.context() as earlier_release:
        earlier_release.setattr(AskTellLoop, "_with_initial_error", lambda _, request: request)
        prompts("sampler=iterative", "budget.calls=2")

    resumed = prompts("sampler=iterative", "budget.calls=3")

    assert [ERROR in prompt for prompt in resumed] == [False, False, True] and len(server.requests) == 3
