import re
from pathlib import Path

import pytest

from autoresearch_bench.core.errors import BenchError
from autoresearch_bench.problems import known_direction, library_ids, problem_ids
from autoresearch_bench.problems.library import INSTALL
from autoresearch_bench.sandbox import Sandbox
from autoresearch_bench.sweep import expand, plan_launch
from tests.problems.folders import by_id
from tests.support.stand_in_library import BROKEN, CAP_SET, KNAPSACK, UNSOUND

pytestmark = pytest.mark.usefixtures("with_library")


def test_its_ids_follow_the_built_in_ones():
    assert problem_ids()[-4:] == library_ids() == sorted([BROKEN, CAP_SET, KNAPSACK, UNSOUND])
    assert known_direction(KNAPSACK) is True


def test_its_problems_run_with_their_own_evaluators_parameters_and_variants():
    problems = [
        by_id(CAP_SET),
        by_id(CAP_SET, parameters={"n": 5}),
        by_id(CAP_SET, initial_program="double"),
        by_id(KNAPSACK),
    ]
    with Sandbox() as sandbox:
        results = [sandbox.evaluate(p.evaluator, p.limits, p.initial_program, 0) for p in problems]
    assert [result.score for result in results] == [3, 5, 6, 2]
    assert (problems[0].id, problems[0].limits.timeout_s) == (CAP_SET, 20)
    assert problems[0].evaluator.dependencies == ("numpy>=1.24",)


def test_prompts():
    assert by_id(CAP_SET).description == "Return a long list, of at least 3 items."
    assert by_id(CAP_SET, initial_prompt="terse").description == "A long list."
    assert by_id(KNAPSACK).description == "A stand-in."
    assert "n = 5" in by_id(CAP_SET, parameters={"n": 5}).description
    with pytest.raises(BenchError, match="Did you mean `terse`"):
        by_id(CAP_SET, initial_prompt="ters")


def test_the_record_is_withheld_from_a_prompt_and_other_figures_stay():
    problem = by_id(UNSOUND)
    assert problem.description == "Beat [withheld], or [withheld] for short. The older bound is 1.4581."
    assert (problem.reference, problem.maximize) == (1.4556427953745406, False)


def test_cautions():
    assert by_id(CAP_SET).cautions == ()
    assert "not the paper's" in by_id(UNSOUND).cautions[0]
    assert by_id(KNAPSACK).cautions == ()


def test_an_evaluator_that_accepts_nonsense_runs_only_by_name_and_with_consent(tmp_path):
    def planned(*overrides):
        configs = expand(["model=vllm", "model.name=m", f"output_dir={tmp_path}", *overrides], multirun=True)
        return {run.problem.id for run in plan_launch(configs).runs}

    assert {CAP_SET, UNSOUND} & planned("problem=all") == {CAP_SET}
    with pytest.raises(BenchError, match=r"accepts nonsense.*evaluation.allow_unsound=true"):
        planned(f"problem={UNSOUND}")
    assert planned(f"problem={UNSOUND}", "evaluation.allow_unsound=true") == {UNSOUND}


def test_a_listed_problem_that_cannot_load_is_named():
    with pytest.raises(BenchError, match=f"lists {BROKEN} but cannot load it"):
        by_id(BROKEN)


def test_a_misspelt_id_gets_the_nearest():
    with pytest.raises(BenchError, match=f"Did you mean `{KNAPSACK}`"):
        by_id("toys/knapsak")


def test_a_library_that_cannot_be_imported(tmp_path):
    (tmp_path / "site/autoresearch_problems/__init__.py").write_text("import missing_module")
    with pytest.raises(BenchError, match=r"cannot be imported .*missing_module"):
        library_ids()
    assert by_id("cap_set").id == "cap_set"


def test_the_install_command_names_the_pinned_commit():
    pinned = re.search(
        r'"autoresearch-problems @ .*"', (Path(__file__).parents[2] / "pyproject.toml").read_text()
    )
    assert INSTALL.endswith(pinned[0])
