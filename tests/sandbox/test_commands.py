"""Programs that are built and run by commands. Most are shell scripts, which cost no compiler."""

import resource
import shutil

import pytest

from autoresearch_bench.core.errors import BenchError
from autoresearch_bench.core.evaluators import Limits
from autoresearch_bench.core.languages import language_of
from tests.sandbox.support import ECHO, OPENEVOLVE, problem

EACH = """
import numpy as np
def inputs(): return ["2 3\\n", b"4 5", {"a": np.arange(2)}]
def evaluate(output): return {"valid": True, "score": 1, "metrics": {"output": output}}
"""
needs_gcc = pytest.mark.skipif(not shutil.which("gcc", path="/usr/bin"), reason="needs gcc")


def script(source=ECHO, **fields):
    return problem(source, **{"suffix": ".sh", "run": "sh candidate.sh", **fields})


def in_c(source=ECHO, **fields):
    c = language_of(".c")
    return problem(source, suffix=".c", build=c.build, run=c.run, **fields)


@pytest.fixture
def evaluate(sandbox):
    return lambda code, evaluator, **limits: sandbox.evaluate(evaluator, Limits(**limits), code, 0)


def test_a_program_reads_each_input_and_answers_on_standard_output(evaluate):
    result = evaluate("cat /dev/stdin; echo aside >&2", script(EACH, instances="inputs"))
    assert result.metrics["output"] == ["2 3\n", "4 5", '{"a": [0, 1]}\n']
    assert result.printed == "aside\n" * 3


def test_without_instances_it_reads_the_parameters(evaluate):
    assert evaluate("cat", script(parameters={"n": 3})).metrics["output"] == '{"n": 3}\n'


@pytest.mark.parametrize(
    ("code", "outcome", "error"),
    [
        ("echo 1; echo no way >&2; exit 3", "crashed", "The program exited with code 3: no way"),
        ("kill -SEGV $$", "crashed", "The program was ended by SIGSEGV"),
        ("echo 1; sleep 60", "timeout", "The program did not finish within 2 s."),
    ],
)
def test_an_answer_counts_only_from_a_program_that_ends_well(evaluate, code, outcome, error):
    result = evaluate(code, script(), timeout_s=2)
    assert result.outcome == outcome
    assert result.error.startswith(error)


def test_the_clock_runs_until_the_program_ends(evaluate):
    timed = (
        "def inputs(): return ['']\ndef evaluate(output, seconds): return {'valid': True, 'score': seconds}"
    )
    assert evaluate("echo 0; exec >&-; sleep 0.1", script(timed, instances="inputs")).score >= 0.1


def test_every_run_starts_from_what_the_build_left(evaluate):
    evaluator = script(EACH, instances="inputs", build="mkdir out && echo built > out/log")
    assert evaluate("cat out/log; echo ran >> out/log", evaluator).metrics["output"] == ["built\n"] * 3


def test_a_build_is_limited(evaluate):
    result = evaluate("", script(build="sleep 60"), evaluator_timeout_s=0.2)
    assert (result.outcome, result.error) == ("build_failed", "The build did not finish within 0.2 s.")


@needs_gcc
def test_c_is_built_once_and_run_on_each_input(sandbox, evaluate):
    source = EACH.replace(', {"a": np.arange(2)}', "")
    evaluator = in_c(source, instances="inputs", files={"op.h": "#define OP *"}, candidate_files=("op.h",))
    sandbox.check(evaluator, Limits())
    code = """
        #include <stdio.h>
        #include "op.h"
        int main() { int a, b; scanf("%d %d", &a, &b); printf("%d", a OP b); }
    """
    assert evaluate(code, evaluator).metrics["output"] == ["6", "20"]


@needs_gcc
def test_the_compilers_message_is_the_error_and_repeats(evaluate):
    result = evaluate("int main() {\n  return missing;\n}\n", in_c())
    assert result.outcome == "build_failed"
    assert "candidate.c:2:10: error:" in result.error
    first, second = (evaluate("int f(); int main() { return f(); }", in_c()).error for _ in range(2))
    assert "undefined reference" in first
    assert first == second


@needs_gcc
def test_a_build_cannot_read_the_users_files(evaluate, needs, tmp_path):
    needs("files")
    (tmp_path / "private.h").write_text("int main() {}")
    result = evaluate(f'#include "{tmp_path}/private.h"\n', in_c())
    assert result.outcome == "build_failed"
    assert "Permission denied" in result.error


@needs_gcc
def test_an_evaluator_that_takes_a_path_can_compile_and_run_the_program_only_when_shared(evaluate):
    source = """
        import subprocess
        def evaluate(program_path):
            subprocess.run(["gcc", program_path, "-o", "a program"], check=True)
            return {"combined_score": subprocess.run(["./a program"]).returncode}
    """
    apart, shared = (
        evaluate("int main() { return 7; }", problem(source, format=OPENEVOLVE, suffix=".c", isolation=way))
        for way in ("apart", "shared")
    )
    assert shared.score == 7, shared.error
    assert (apart.outcome, "builds or runs the program" in apart.error) == ("invalid", True)


@pytest.mark.parametrize(
    "commands",
    [
        {"build": "no-such-tool -O2 candidate.sh"},
        {"build": "cd . && LEVEL=2 no-such-tool 'a && b'"},
        {"build": "echo 'a; absent' > made", "run": "./made | no-such-tool"},
    ],
)
def test_a_missing_tool_is_named_by_the_check(sandbox, commands):
    with pytest.raises(BenchError, match=r"needs `no-such-tool` for .* Install it"):
        sandbox.check(script(**commands), Limits())


def test_each_line_of_a_command_is_checked(sandbox):
    build = "set -e\necho \\\n  an-argument\n\ntrue &&\n  true\n{}\ncat <<END\nno-tool\nEND\n"
    sandbox.check(script(build=build.format("true")), Limits())
    with pytest.raises(BenchError, match="needs `no-such-tool`"):
        sandbox.check(script(build=build.format("no-such-tool")), Limits())


def test_a_tool_of_the_users_needs_a_grant(sandbox, evaluate, needs, tmp_path, monkeypatch):
    needs("files")
    (tmp_path / "mine").write_text("#!/bin/sh\necho found\n")
    (tmp_path / "mine").chmod(0o700)
    monkeypatch.setenv("PATH", f"{tmp_path}:/usr/bin:/bin")
    with pytest.raises(BenchError, match=r"`mine`.* `readable`"):
        sandbox.check(script(run="mine"), Limits(env=("PATH",)))
    result = evaluate("", script(run="mine"), env=("PATH",), readable=(str(tmp_path),))
    assert result.metrics["output"] == "found\n"


def test_an_input_that_has_no_text_is_named_by_the_check(sandbox):
    evaluator = script("def inputs(): return [{1}]\ndef evaluate(output): ...", instances="inputs")
    with pytest.raises(BenchError, match="an input that is not text: JSON has no form for a set"):
        sandbox.check(evaluator, Limits())


@pytest.mark.parametrize(
    ("code", "last"),
    [("echo 1; echo 2; echo; printf 3; sleep 60", "2"), ("seq 100000; printf 'no end'", "no end")],
)
def test_anytime_takes_the_last_line_that_was_not_cut_off(evaluate, code, last):
    assert evaluate(code, script(anytime=True), timeout_s=2).metrics["output"] == last


@needs_gcc
@pytest.mark.skipif(
    resource.getrlimit(resource.RLIMIT_STACK)[1] != resource.RLIM_INFINITY, reason="hard limit"
)
def test_the_stack_may_fill_the_memory_limit_and_threads_still_start(evaluate):
    code = """
        #include <pthread.h>
        #include <stdio.h>
        int down(int n) { volatile char pad[200]; pad[0] = 1; return n ? down(n - 1) + pad[0] : 0; }
        void *idle(void *_) { return 0; }
        int main() {
            pthread_t thread;
            for (int i = 0; i < 16; i++) if (pthread_create(&thread, 0, idle, 0)) return 1;
            printf("%d", down(500000));
        }
    """
    assert evaluate(code, in_c(), memory_mb=512).metrics["output"] == "500000"
    assert evaluate(code.replace("500000", "10000000"), in_c(), memory_mb=512).outcome != "scored"


JAVA = language_of(".java")


@pytest.mark.skipif(not shutil.which("javac", path="/usr/bin"), reason="needs a JDK")
@pytest.mark.parametrize(
    ("name", "build", "run", "memory_mb"),
    [("Best", JAVA.build, JAVA.run, 2048), ("Main", "javac candidate.java", "java Main", 4096)],
    ids=["default", "plain"],
)
def test_java_with_a_public_class(evaluate, name, build, run, memory_mb):
    body = "System.out.print(java.util.UUID.randomUUID().version());"  # It reads the JDK's settings.
    code = f"public class {name} {{ public static void main(String[] a) {{ {body} }} }}"
    result = evaluate(code, problem(ECHO, suffix=".java", build=build, run=run), memory_mb=memory_mb)
    assert result.metrics.get("output") == "4", result.error
