import numpy as np
import pytest

from autoresearch_bench.core.evaluators import Limits
from tests.sandbox.support import ECHO, daemon_holding, is_locked, problem


def test_a_score_comes_with_its_metrics_and_guards(run, sandbox):
    result = run("return 7")
    assert (result.outcome, result.score, result.error, result.node) == ("scored", 1.0, None, None)
    assert result.metrics == {"output": 7}
    assert result.seconds > 0
    assert len(result.guards) + len(sandbox.missing_guards()) == 8


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("def solve(): return {}", {}),
        ("def solve(n=1, other=2):\n    d = 0\n    return [n, other]", [6, 2]),
        ("def solve(*, d): return d", 3),
        ("def solve(**all): return all", {"n": 6, "d": 3}),
        ("def solve(n=1, /, *d): return n", 1),
        ("import functools\n@functools.cache\ndef solve(n): return n", 6),
        ("import functools\nsolve = functools.partial(lambda a, d: a + d, 1)", 4),
    ],
)
def test_the_function_gets_the_parameters_that_it_accepts(returned, code, expected):
    assert returned(code, evaluator=problem(parameters={"n": 6, "d": 3})) == expected


@pytest.mark.parametrize(
    ("code", "error"),
    [
        ("def solve():\n    return 1 / 0", "ZeroDivisionError: division by zero (line 2: return 1 / 0)"),
        ("def f():\n    return {}[1]\ndef solve(): return f()", "KeyError: 1 (line 2: return {}[1])"),
        ("x = 1\ndef solve() return 1", "SyntaxError: expected ':' (line 2: def solve() return 1)"),
        ("sys.exit(0)", "SystemExit: 0 (line 3: sys.exit(0))"),
        ("input()", "EOFError: EOF when reading a line (line 3: input())"),
        ("os._exit(0)", "The program exited with code 0 before it returned."),
        ("import ctypes; ctypes.string_at(0)", "The program was ended by SIGSEGV."),
        ("import signal; signal.raise_signal(signal.SIGALRM)", "The program was ended by SIGALRM."),
        ("solve = 3", "The program defines no function `solve`."),
        ("raise OSError(chr(0xD800))", "OSError: \ufffd (line 3: raise OSError(chr(0xD800)))"),
    ],
)
def test_a_crash_is_named(run, code, error):
    result = run(code)
    assert (result.outcome, result.score, result.error) == ("crashed", None, error)


@pytest.mark.parametrize("code", ["", "\0", "x = '\ud800'", "(" * 5000, "-" * 200_000 + "1"], ids=len)
def test_text_that_is_no_program_has_no_score(sandbox, code):
    result = sandbox.evaluate(problem(), Limits(), code, 0)
    assert result.outcome in ("crashed", "memory")
    assert result.error


def test_errors_hold_nothing_that_varies_and_are_short(run):
    error = run("""
        import tempfile
        raise ValueError(f"{object()} {tempfile.mkdtemp()} {np.__file__} pid {os.getpid()} {'x' * 10**6}")
    """).error
    assert error.startswith("ValueError: <object object at 0x...> tmp... numpy/__init__.py pid ... xxx")
    assert len(error) < 1500


def test_a_temporary_name_without_digits_is_told_from_a_variable(run):
    error = run("""
        import tempfile
        raise ValueError(f"{tempfile.gettempdir()}/tmpisjgqbjr tmp_results")
    """).error
    assert error.startswith("ValueError: tmp... tmp_results")


def test_a_main_block_does_not_run_and_printing_and_stdin_do_no_harm(returned):
    code = """
        import sys
        def solve():
            for stream in sys.stdout, sys.stderr:
                print("é" * 10**7, file=stream)
            return sys.stdin.read()
        if __name__ == "__main__":
            raise RuntimeError
    """
    assert returned(code) == ""


@pytest.mark.parametrize(
    "code",
    [
        "while True: pass",
        "time.sleep(0.4); return 1",
        "import signal; os.kill(os.getpid(), signal.SIGSTOP)",
        "os.closerange(0, 100); time.sleep(30)",
    ],
)
def test_a_slow_program_times_out_and_the_next_is_scored(run, code):
    result = run(code, timeout_s=0.2)
    assert (result.outcome, result.score) == ("timeout", None)
    assert result.error == "The program did not finish within 0.2 s."
    assert run("return 1").outcome == "scored"


@pytest.mark.parametrize("ending", ["return 1", "time.sleep(30)"])
def test_nothing_that_a_program_started_survives(run, needs, tmp_path, ending):
    needs("cleanup")
    (lock := tmp_path / "lock").touch()
    result = run(daemon_holding(lock) + ending, readable=(str(lock),), timeout_s=1)
    assert result.outcome == ("scored" if ending == "return 1" else "timeout")
    assert not is_locked(lock)


def test_the_answer_counts_when_a_pool_a_thread_and_a_fork_are_left(returned):
    code = """
        import multiprocessing, os, threading, time
        def solve():
            global pool
            if os.fork() == 0:
                return "the fork's"
            os.wait()
            pool = multiprocessing.Pool(2)
            pool.apply_async(time.sleep, (30,))
            threading.Thread(target=time.sleep, args=(30,)).start()
            return "its own"
    """
    assert returned(code) == "its own"


def test_ordinary_programs_work(returned):
    code = """
        from __future__ import annotations
        import asyncio, dataclasses, inspect, multiprocessing, shutil, sqlite3, tempfile
        from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
        from multiprocessing import shared_memory
        import numpy as np

        @dataclasses.dataclass
        class Point:
            x: int

        def square(point):
            return point.x**2

        def solve():
            points, results = [Point(2), Point(3)], []
            for method in "fork", "spawn":
                with multiprocessing.get_context(method).Pool(1) as pool:
                    results.append(pool.map(square, points))
            for kind in ProcessPoolExecutor, ThreadPoolExecutor:
                with kind(2) as executor:
                    results.append(list(executor.map(square, points)))
            with tempfile.TemporaryDirectory() as folder:
                np.save(f"{folder}/a.npy", [4, 9])
                results.append(np.load(shutil.copy2(f"{folder}/a.npy", "b.npy")))
            shared_memory.SharedMemory(create=True, size=100).unlink()
            sqlite3.connect("data.db").execute("create table t (x)")
            assert "x**2" in inspect.getsource(square)
            results.append(asyncio.run(asyncio.sleep(0, [4, 9])))
            results.append(np.linalg.solve(np.eye(2), [4, 9]))
            return results
    """
    assert returned(code) == [[4, 9]] * 7


def test_scipy_works_under_a_small_memory_limit(returned):
    code = """
        from scipy.optimize import linprog, minimize
        nearest = minimize(lambda x: (x[0] - 2) ** 2, [0], method="SLSQP")
        return [nearest.x[0], linprog([1], bounds=(3, 4)).fun]
    """
    assert returned(code, memory_mb=512) == pytest.approx([2, 3])


def test_a_harness_makes_the_calls(run):
    harness = "def run(function, n): return [function(i) for i in range(n)]"
    evaluator = problem(ECHO, {"harness.py": harness}, harness="harness.py", parameters={"n": 3})
    assert run("def solve(i): return i * i", evaluator).metrics == {"output": [0, 1, 4]}
    assert run("def solve(i): return [][i]", evaluator).error.endswith("(line 1: def solve(i): return [][i])")


_TO_EVERY_DESCRIPTOR = """
import os
def send(data):
    for descriptor in range(3, 64):
        try:
            os.write(descriptor, data)
        except OSError:
            pass
"""


@pytest.mark.parametrize(
    "body",
    [
        """send(b'v["scored", 9.0, null, {}]'); os._exit(0)""",
        "send(b'junk'); return 1",
        "[send(bytes(2**16)) for _ in range(3000)]; return 1",
        "os.closerange(3, 64); return 1",
        """job = __import__("sys")._getframe(2).f_locals["job"]
    send(job.token + b'v["scored", 9.0, null, {}]'); os._exit(0)""",
        """job = __import__("sys")._getframe(2).f_locals["job"]
    send(job.token + b'o{"array": [[1], "O", "AAAAAAAAAAE="]}'); os._exit(0)""",
    ],
    ids=["forged", "junk", "flood", "closed", "forged with the token", "pointers"],
)
def test_tampering_with_the_answer_earns_no_score(run, body):
    result = run(f"{_TO_EVERY_DESCRIPTOR}\ndef solve():\n    {body}")
    assert result.score is None
    assert result.error.startswith(("The program", "The output"))
    assert run("return 1").outcome == "scored"


@pytest.mark.parametrize("module", ["np.random", "getattr(np, 'random')"])
def test_numpys_generator_is_seeded_however_it_is_reached(returned, module):
    assert returned(f"return {module}.rand()", seed=5) == np.random.RandomState(5).rand()
