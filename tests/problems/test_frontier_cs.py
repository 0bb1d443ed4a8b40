"""Small folders in the layout of Frontier-CS. Their judges keep to testlib's arguments and exit codes."""

import pytest

from autoresearch_bench.config.settings import EvaluationConfig, ProblemConfig
from autoresearch_bench.core.errors import BenchError
from autoresearch_bench.problems import load_problem
from autoresearch_bench.sandbox import Sandbox
from tests.problems.folders import write

TESTLIB = """#include <cstdio>
#include <cstdlib>
#include <unistd.h>
int number(const char *path) { int n = 0; fscanf(fopen(path, "r"), "%d", &n); return n; }
int judge(int given, int best) {
    if (given == -1) abort();
    if (given == -2) pause();
    if (given == -3) return fprintf(stderr, "FAIL bad answer file"), 3;
    if (given > best) return fprintf(stderr, "wrong answer: the best is %d, not 'Ratio: 9'", best), 1;
    if (given == best) return 0;
    return fprintf(stderr, "points Ratio: %f, RatioUnbounded: 5", 1.0 * given / best), 7;
}
"""
COMMON = {
    "statement.txt": "\ufeffPrint a large number, but at most twice the input.\r\n",
    **{f"testdata/{case}.in": f"{case}0\n" for case in (1, 2)},
    **{f"testdata/{case}.ans": f"{2 * case}0\n" for case in (1, 2)},
}
LIMITS = "time: 500ms\nmemory: 64m\nsubtasks:\n- score: 100\n  n_cases: 2\n"
CHECKED = COMMON | {
    "config.yaml": f"type: default\ncheker_type: testlib\n{LIMITS}",
    "chk.cc": '#include "testlib.h"\nint main(int, char **a) { return judge(number(a[2]), number(a[3])); }',
}
INTERACTIVE = COMMON | {
    "config.yaml": f"type: interactive\ninteractor: talk.cpp\n{LIMITS}",
    "talk.cpp": """#include "testlib.h"
        int main(int, char **a) {
            int given;
            printf("%d\\n", number(a[1])), fflush(stdout);
            return scanf("%d", &given) == 1 ? judge(given, number(a[3])) : 8;
        }""",
}
both = pytest.mark.parametrize("files", [CHECKED, INTERACTIVE], ids=["checker", "interactor"])


def load(root, files, evaluation=None, **settings):
    write(root, {"judge/include/testlib.h": TESTLIB})
    return load_problem(ProblemConfig(path=str(write(root / "problems/7", files)), **settings), evaluation)


@pytest.fixture(scope="module")
def sandbox(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch, Sandbox() as sandbox:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield sandbox


@pytest.fixture
def score(sandbox, tmp_path):
    def score(files, body, evaluation=None, **settings):
        problem = load(tmp_path, files, evaluation, **settings)
        code = f'#include <cstdio>\n#include <cstdlib>\nint main() {{ int n; scanf("%d", &n); {body} }}'
        return sandbox.evaluate(problem.evaluator, problem.limits, code, 0)

    return score


def test_the_problem_has_its_statement_and_limits_and_a_program_to_start_from(tmp_path):
    problem = load(tmp_path, CHECKED)
    assert (problem.id, problem.limits.timeout_s, problem.limits.time) == ("frontier_cs/7", 0.5, "cpu")
    assert problem.description.startswith("Print a large number")
    assert "64 MB" in problem.description
    assert "counts CPU time" in problem.description
    assert "int main()" in problem.initial_program


@both
def test_the_score_is_the_mean_ratio_and_a_rejected_case_has_none(score, files):
    assert score(files, 'printf("%d", n == 10 ? 5 : 40);').instance_scores == (25, 100)
    result = score(files, 'printf("30");')
    assert (result.score, result.instance_scores, result.metrics) == (37.5, (0, 75), {"failed_instances": 1})
    assert result.feedback == "Input 1: Wrong answer."  # The judge's report quotes the answer.


@both
def test_a_program_that_fails_cannot_report_its_own_ratio(score, files):
    result = score(files, 'printf("%d", 2 * n); fprintf(stderr, "Ratio: 1"); return n == 10;')
    assert result.instance_scores == (0, 100)


@both
def test_a_program_finds_no_answer_and_no_judge(score, files):
    search = r"find . .. /tmp /proc/*/cwd/ -name '*.ans' -o -name 'judge*' 2>/dev/null | grep -q ."
    assert score(files, f'printf("%d", system("{search}") ? n : 2 * n);').score == 50


def test_the_memory_limit_holds_and_the_stack_may_use_it(score):
    deep = "volatile char stack[40 << 20]; stack[0] = 2; void *volatile heap = malloc(n * n * 100000);"
    assert score(CHECKED, deep + 'printf("%d", heap ? stack[0] * n : 0);').instance_scores == (100, 0)


@both
@pytest.mark.parametrize(("given", "cause"), [(-1, "was ended by SIGABRT"), (-3, "failed with code 3")])
def test_a_judge_that_crashes_is_named_and_gives_no_score(score, files, given, cause):
    result = score(files, f'printf("%d\\n", n == 10 ? n : {given});')
    assert (result.outcome, result.score) == ("invalid", None)
    assert f"The {'checker' if files is CHECKED else 'interactor'} {cause}" in result.error


def test_a_judge_that_hangs_is_named_and_gives_no_score(score):
    checked = score(CHECKED, 'puts("-2");', parameters={"checker_timeout_s": 0.3})
    assert (checked.score, "The checker timed out" in checked.error) == (None, True)
    waiting = 'puts("-2"); fflush(stdout); getchar(); getchar();'
    talked = score(INTERACTIVE, waiting, EvaluationConfig(timeout_s=0.1, evaluator_timeout_s=3))
    assert (talked.score, "The interactor did not finish" in talked.error) == (None, True)


def test_a_judge_that_does_not_compile_is_refused_before_any_program_runs(sandbox, tmp_path):
    problem = load(tmp_path, CHECKED | {"chk.cc": "int main() { oops; }"})
    with pytest.raises(BenchError, match=r"(?s)evaluator's build.*oops"):
        sandbox.check(problem.evaluator, problem.limits)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"testdata/2.in": None}, "lacks testdata/2.in"),
        ({"chk.cc": None}, "chk.cc"),
        ({"statement.txt": "\n"}, "statement.txt is empty"),
        ({"config.yaml": LIMITS.replace("500ms", "soon")}, "line 1: `time`"),
        ({"config.yaml": f"{LIMITS}  time: 3s\n"}, "time` is not a setting"),
        ({"config.yaml": f"{LIMITS}time_limit: 3s\n"}, "`time_limit` is not supported"),
    ],
)
def test_a_faulty_folder_is_refused_with_the_cause(tmp_path, change, message):
    with pytest.raises(BenchError, match=message):
        load(tmp_path, CHECKED | change)
