"""The evaluator makes inputs, the program answers each, and the owner keeps the clock."""

import pytest

from autoresearch_bench.core.errors import BenchError
from autoresearch_bench.core.evaluators import Limits
from tests.sandbox.support import problem

ECHO_EACH = """
def inputs(): return ["first-" + "input", "second-" + "input", "third-" + "input"]
def evaluate(output, seconds): return {"valid": True, "score": seconds, "metrics": {"output": [output]}}
"""
SQUARES = """
def inputs(count): return list(range(1, count + 1))
def evaluate(output, instance, power):
    if output != instance**power:
        return {"valid": False, "error": f"not {instance} to the {power}", "feedback": "Multiply."}
    feedback = "even" if instance % 2 == 0 else None
    return {"valid": True, "score": output, "metrics": {"n": instance, "kind": "int"}, "feedback": feedback}
"""


def with_inputs(source, **fields):
    return problem(source, instances="inputs", **fields)


def squares(**fields):
    return with_inputs(SQUARES, parameters={"count": 4, "power": 2}, **fields)


def test_the_score_is_the_mean_over_the_inputs(run):
    # The first argument is the input, even where a parameter has its name.
    result = run("def solve(count, power): return count**power", squares())
    assert (result.score, result.instance_scores) == (7.5, (1, 4, 9, 16))
    assert result.metrics == {"n": 2.5, "kind": ["int"] * 4}
    assert result.feedback == "Input 2: even\nInput 4: even"


@pytest.mark.parametrize(
    ("at_three", "outcome", "error"),
    [
        ("0", "invalid", "Input 3 of 4: not 3 to the 2"),
        ("1 / 0", "crashed", "Input 3 of 4: ZeroDivisionError"),
        ("print", "invalid", "Input 3 of 4: The output holds"),
    ],
)
def test_one_failure_fails_the_program(run, at_three, outcome, error):
    result = run(f"def solve(n): return {at_three} if n == 3 else n * n", squares())
    assert (result.outcome, result.score, result.instance_scores) == (outcome, None, ())
    assert result.error.startswith(error)


def test_the_time_limit_is_for_each_input(run):
    many = with_inputs(SQUARES, parameters={"count": 11, "power": 1})
    result = run("import time\ndef solve(n): return time.sleep(0.2) or n", many, timeout_s=2)
    assert result.outcome == "scored"
    assert result.seconds > 2
    stuck = run("import time\ndef solve(n): return time.sleep(60 * (n == 2)) or n", many, timeout_s=1)
    assert (stuck.outcome, stuck.error) == (
        "timeout",
        "Input 2 of 11: The program did not finish within 1 s.",
    )


def test_a_harness_gets_the_input_after_the_function(run):
    harness = {"harness.py": "def run(times, n, power): return times(n, n) if power == 2 else 0"}
    assert run("solve = int.__mul__", squares(files=harness, harness="harness.py")).score == 7.5


@pytest.mark.parametrize(
    "code",
    [
        """
        import time
        def solve(text):
            time.sleep(0.1)
            time.monotonic = time.perf_counter = time.time = time.process_time = lambda: 0.0
            return {"seconds": 0.0}
        """,
        # Work that is done while the program loads counts too.
        "import time\ntime.sleep(0.1)\ndef solve(text): return 0",
        # So does work after an answer that was sent ahead.
        """
        import os, sys, time
        def solve(text):
            frame = sys._getframe()
            while "send" not in frame.f_locals:
                frame = frame.f_back
            frame.f_locals["send"](b"o0")
            os.close(frame.f_locals["channel"])
            time.sleep(0.1)
            os._exit(0)
        """,
    ],
    ids=["stopped clocks", "at import", "early answer"],
)
def test_a_program_cannot_forge_its_time(run, code):
    result = run(code, with_inputs(ECHO_EACH))
    assert len(result.instance_scores) == 3, result.error
    assert min(result.instance_scores) >= 0.1


def test_a_program_cannot_send_a_score_in_place_of_an_answer(run):
    code = """
        import os, sys
        def solve(text):
            frame = sys._getframe()
            while "send" not in frame.f_locals:
                frame = frame.f_back
            frame.f_locals["send"](b'v["scored", 0.0, null, {}, null, []]')
            os._exit(0)
    """
    assert run(code, with_inputs(ECHO_EACH)).outcome == "crashed"


def test_a_program_finds_no_input_but_its_own_in_its_memory_or_its_files(run, needs):
    needs("files", "private_shm")
    code = r"""
        import ctypes, glob, os, re
        def solve(text):
            pattern, found = re.compile(rb"(first|second|third)-input"), set()
            for line in open("/proc/self/maps").readlines():
                span, rights, *_ = line.split()
                start, end = (int(address, 16) for address in span.split("-"))
                if rights.startswith("rw") and "/" not in line and end - start < 2**25:
                    found.update(pattern.findall((ctypes.c_char * (end - start)).from_address(start)))
            paths = [*glob.glob("*"), *glob.glob("/dev/shm/*"), *glob.glob("../problems/*/*")]
            for path in "note", "/dev/shm/note":
                open(path, "w").write(text)
            return [sorted(word.decode() for word in found), paths]
    """
    seen = run(code, with_inputs(ECHO_EACH))
    assert seen.metrics["output"] == [[[[word], ["candidate.py"]]] for word in ("first", "second", "third")]


def test_random_inputs_follow_the_seed_and_differ_from_the_programs_draws(run):
    source = """
        import random
        def inputs(): return [random.random(), random.random()]
        def evaluate(output, instance): return {"valid": output != instance, "score": instance}
    """
    code = "import random\ndef solve(_): return random.random()"
    first, again, other = (run(code, with_inputs(source), seed=seed).instance_scores for seed in (1, 1, 2))
    assert first == again != other
    assert len(other) == 2


@pytest.mark.parametrize(
    ("definition", "message"),
    [
        ("", "evaluator.py defines no function `inputs`"),
        ("def inputs(): return []", "must return a list of 1 to 10,000 inputs"),
        ("def inputs(): return 'abc'", "must return a list"),
        ("def inputs(): return [print]", "returned an input that holds a value of type"),
        ("def inputs(size): return [size]", "`inputs` raised TypeError"),
    ],
)
def test_bad_inputs_are_named_by_the_check(sandbox, definition, message):
    with pytest.raises(BenchError, match=message):
        sandbox.check(with_inputs(f"{definition}\ndef evaluate(output): ..."), Limits())


def test_only_the_listed_files_lie_beside_the_program_and_its_harness(sandbox, run, needs):
    needs("files")
    files = {
        "lib/helper.py": "def read(): return open('train.txt').read()",
        "train.txt": "shown",
        "answers.txt": "hidden",
        "harness.py": "from lib import helper\ndef run(solve): return [helper.read(), solve()]",
    }
    evaluator = problem(files=files, harness="harness.py", candidate_files=("lib/helper.py", "train.txt"))
    sandbox.check(evaluator, Limits())
    result = run("open('train.txt', 'w').write('changed')\nreturn sorted(os.listdir())", evaluator)
    assert result.metrics["output"] == ["shown", ["candidate.py", "lib", "train.txt"]]
    assert run("return 0", evaluator).metrics["output"] == ["shown", 0]
