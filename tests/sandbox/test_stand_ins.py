"""What crosses between an evaluator and its program, and what becomes of a call that goes wrong."""

import textwrap

import pytest

from autoresearch_bench.core import Limits
from tests.sandbox.support import OPENEVOLVE, problem

PRELUDE = """
import collections, dataclasses, enum, importlib.util, runpy, signal, subprocess, sys, numpy as np
def load():
    spec = importlib.util.spec_from_file_location("program", "candidate.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
def raised(action):
    try:
        action()
    except Exception as error:
        return error
"""


@pytest.fixture
def evaluate(sandbox):
    """Scores the program by an evaluator that runs these statements, and then gives 1."""

    def evaluate(statements, code, files=None, **limits):
        body = textwrap.indent(textwrap.dedent(statements), "    ")
        source = f"{PRELUDE}def evaluate(path):\n{body}\n    return {{'combined_score': 1}}"
        evaluator = problem(source, files, format=OPENEVOLVE, candidate_files=tuple(files or ()))
        return sandbox.evaluate(evaluator, Limits(**limits), textwrap.dedent(code), 0)

    return evaluate


@pytest.fixture
def holds(evaluate):
    def holds(*arguments, **options):
        result = evaluate(*arguments, **options)
        assert result.outcome == "scored", (result.error, result.printed)
        return result

    return holds


def test_data_crosses_both_ways_with_its_types(holds):
    statements = """
        import decimal, fractions, pandas as pd
        echo, grid = load().echo, np.arange(12.0).reshape(3, 4)
        for value in [
            None, 2**70, float("nan"), 1j, "\\ud800", b"x", (1, [2]), {(1, 2): {3}}, range(3), [0.1] * 100,
            [*range(100)], [2**64] * 100, [True] * 100, fractions.Fraction(1, 3), decimal.Decimal("1.10"),
            grid, grid.T, grid[::2, 1], np.zeros((0, 2)), np.array(5), np.array(["ab"]), np.array([None, 1]),
            np.zeros(2, "i4,f8"), np.array(["2020"], "M8[Y]"), np.float32(0.1), np.uint64(2**63), np.True_,
            [1j] * 100, [np.float64(0.1)] * 100, [np.int32(7)] * 100, [np.complex64(1j)] * 100, [()] * 100,
            [np.timedelta64(1, "s"), np.timedelta64(1, "D")] * 50, [np.float64(1), None] * 50,
            [[*range(n % 5)] for n in range(100)], [(np.int32(1), 2.5)] * 100, [[(1, 2), (3,)]] * 100,
            np.arange(10**6), collections.namedtuple("Point", "x y")(1, 2),
            pd.DataFrame({"a": [1, 2], "b": ["x", "y"]}, index=[5, 6]), pd.Series([0.5], name="s"),
        ]:
            assert repr(echo(value)) == repr(value), value
        assert echo(grid.T).flags.f_contiguous and echo(grid).flags.writeable
        assert [*load().count()] == [0, 1]
    """
    holds(statements, "def echo(x): return x\ndef count(): yield from range(2)")


def test_a_sparse_matrix_returns_in_its_format_and_its_indices_are_checked(holds, evaluate):
    statements = """
        from scipy import sparse
        for kind in sparse.csc_matrix, sparse.csr_array, sparse.coo_array:
            back = load().echo(kind([[0, 1.5, 0], [2, 0, 0]]))
            assert type(back) is kind and back.toarray().tolist() == [[0, 1.5, 0], [2, 0, 0]]
        unsorted_and_repeated = [1, 2, 0, 5], [2, 0, 1, 1], [0, 2, 4, 4]
        for kind, shape in (sparse.csr_matrix, (3, 4)), (sparse.csc_array, (4, 3)):
            back = load().echo(kind(unsorted_and_repeated, shape))
            assert (back.data.tolist(), back.indices.tolist(), back.indptr.tolist()) == unsorted_and_repeated
    """
    holds(statements, "def echo(x): return x")
    outside = "def echo(x):\n    x = x.tocoo()\n    x.row[0] = 10**6\n    return x"
    assert evaluate(statements, outside).outcome == "crashed"


@pytest.mark.parametrize("size", [10**4, 10**6])
def test_an_array_that_is_passed_again_arrives_as_it_is_now(holds, size):
    statements = f"""
        total, arrays = load().total, [np.zeros({size}) for _ in range(10)]
        for turn in range(60):
            array = arrays[turn // 5 if turn < 50 else turn % 10]
            array[-1] += turn % 5 == 4
            assert total(array, array) == 2 * array[-1], turn
    """
    holds(statements, "def total(a, b):\n    found = a.sum() + b.sum()\n    a[:] = 9\n    return found")


def test_enum_members_cross_by_name(holds):
    statements = """
        from env import Move
        program, Own = load(), enum.IntEnum("Own", "A B")
        assert program.opposite(Move.UP) is Move.DOWN
        assert program.second(Own.A) is Own.B
        assert program.Private.X.name == "X"
    """
    code = """
        import enum
        from env import Move
        Private = enum.Enum("Private", "X")
        def opposite(move): return Move.DOWN if move is Move.UP else None
        def second(member): return type(member)(member + 1)
    """
    holds(statements, code, {"env.py": "import enum\nMove = enum.Enum('Move', 'UP DOWN')"})


def test_an_object_of_the_evaluator_is_a_read_only_handle_that_returns_as_itself(holds):
    statements = """
        class Spent(Exception): ...
        @dataclasses.dataclass
        class Task:
            sizes: list
            _answer: int = 42
            calls: int = 0
            def __len__(self): return 7
            def cost(self, x):
                self.calls += 1
                if x < 0: raise Spent
                return x * x
        task, program = Task([1]), load()
        task.steps, task.module = (n for n in [1]), sys
        back, *seen = program.use(task, lambda x: x + 1, np.random.default_rng(1))
        assert back is task and seen == [0, 9, 1, 7, 5, np.random.default_rng(1).random()], seen
        for attempt in [
            "t._answer", "t.cost.__func__", "setattr(t, 'calls', 0)", "t.steps.gi_frame", "t.module.modules",
            "type(t).__mro__[1]._use(t._number, '_answer', (), {})",
            "type(t).__mro__[1]._use(t._number, '__getattribute__', ('_answer',), {})",
        ]:
            error = raised(lambda: program.attempt(task, attempt))
            assert type(error) in (AttributeError, TypeError), attempt
        items = type("Items", (list,), {"__module__": __name__})([1])
        assert program.attempt(items, "t.index(1), t[0]") == (0, 1)
        assert raised(lambda: program.attempt(items, "t.clear()")) and items == [1]
        assert "42" not in program.attempt(task, "repr(t)")
        assert type(raised(lambda: program.attempt(task, "t.cost(-1)"))) is Spent
        assert (task.sizes, task.calls) == ([1], 2)
    """
    code = """
        def use(task, function, generator):
            task.sizes.clear()
            return task, task.calls, task.cost(3), task.calls, len(task), function(4), generator.random()
        def attempt(t, expression): return eval(expression)
    """
    holds(statements, code)


def test_an_object_of_the_program_has_methods_and_copied_attributes_and_no_operators(holds):
    statements = """
        import inspect, pickle
        program = load()
        plan = program.make()
        assert program.READS == 1 and plan.shifty == plan.shifty == 1
        plan.add(5)
        assert plan.items == [5] and program.size(plan) == 1 and plan.adder()(2) == 3
        plan.label = "x"
        assert plan.get_label() == "x" and pickle.loads(pickle.dumps(plan)).items == [5]
        assert plan != 1 and isinstance(raised(lambda: len(plan)), TypeError) and not hasattr(plan, "absent")
        assert [*inspect.signature(program.size).parameters] == ["plan", "scale"]
    """
    code = """
        READS = 0
        class Plan:
            def __init__(self): self.items = []
            def __eq__(self, other): return True
            def __len__(self): return 9
            def add(self, item): self.items.append(item)
            def adder(self): return lambda x: x + 1
            def get_label(self): return self.label
            @property
            def shifty(self):
                global READS
                READS += 1
                return READS
        def make(): return Plan()
        def size(plan, scale=1): return len(plan.items)
    """
    holds(statements, code)


def test_an_exception_arrives_as_its_nearest_built_in_type_and_is_counted(holds, evaluate):
    statements = """
        program = load()
        kinds = [type(raised(lambda: program.fail(n))) for n in range(6)]
        assert kinds == [KeyError, UnicodeError, *[RuntimeError] * 4], kinds
        assert str(raised(lambda: program.fail(0))) == "'k'" and not hasattr(program, "absent")
    """
    code = """
        class Mine(KeyError): ...
        ERRORS = Mine("k"), UnicodeDecodeError("a", b"", 0, 1, ""), SystemExit(0), KeyboardInterrupt
        def fail(n): raise (*ERRORS, StopIteration, BaseException)[n]
    """
    assert holds(statements, code).raised_calls == 7
    uncaught = evaluate("load().fail(0)", code)
    assert (uncaught.outcome, uncaught.raised_calls) == ("crashed", 0)
    assert uncaught.error.startswith("Mine: 'k' (line 4: def fail(n)")


COUNTER = """
    import os, random, time
    n, STEP = 0, 1
    def count():
        global n
        n += STEP
        return n
    def rights(): return os.path.exists("evaluator.py")
    def draw(): return random.random()
    class Solver:
        def __init__(self, factor): self.factor = factor
        def solve(self, x): return time.sleep(x) or self.factor
"""


def test_each_load_is_a_fresh_module_whose_state_lasts(holds):
    statements = """
        import candidate, multiprocessing, random
        from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
        other, names = load(), runpy.run_path(path)
        other.STEP = 10
        assert [candidate.count(), candidate.count(), other.count(), names["count"]()] == [1, 2, 10, 1]
        assert (candidate.n, names["STEP"], candidate.rights()) == (2, 1, False)
        assert importlib.reload(candidate).count() == 1
        assert sorted(ThreadPoolExecutor(4).map(lambda _: other.count(), range(99))) == [*range(20, 1001, 10)]
        for method in "fork", "spawn":
            with ProcessPoolExecutor(1, multiprocessing.get_context(method)) as pool:
                assert pool.submit(other.Solver(3).solve, 0).result() == 3
        script = "from candidate import *; print(rights(), draw())"
        ask = lambda: subprocess.check_output([sys.executable, "-c", script], env={}, text=True).split()
        first, second = ask(), ask()
        assert first[0] == "False"
        assert len({first[1], second[1], str(other.draw()), str(random.random())}) == 4
        print(first, second, other.draw(), random.random())
    """
    assert holds(statements, COUNTER).printed == holds(statements, COUNTER).printed


def test_an_interrupted_call_restarts_the_program(holds):
    statements = """
        def ring(*_): raise TimeoutError
        program = load()
        solver = program.Solver(3)
        assert [program.count(), program.count()] == [1, 2]
        signal.signal(signal.SIGALRM, ring)
        signal.setitimer(signal.ITIMER_REAL, 0.1)
        assert isinstance(raised(lambda: solver.solve(100)), TimeoutError)
        assert (solver.solve(0), program.count()) == (3, 1)
    """
    assert holds(statements, COUNTER).raised_calls == 1


SEND = """
    import contextlib, os, struct, time
    def send(data):
        for descriptor in range(3, 64):
            with contextlib.suppress(OSError):
                os.write(descriptor, data)
        time.sleep(100)
    def message(body, buffers=b"", count=0):
        send(struct.pack("<4sII", b"call", len(body), count) + body + buffers)
    def f(): BODY
"""


@pytest.mark.parametrize(
    ("body", "outcome", "error"),
    [
        ("time.sleep(100)", "timeout", "within 1 s"),
        ("send(b'call')", "timeout", "within 1 s"),
        ("os._exit(0)", "crashed", "exited with code 0"),
        ("os.kill(os.getpid(), 11)", "crashed", "SIGSEGV"),
        ("os.fork() and os._exit(3); time.sleep(100)", "crashed", "exited with code 3"),
        ("send(os.urandom(999))", "crashed", "file descriptor"),
        ("message(b'cos\\nsystem\\n(Vtrue\\ntR.')", "crashed", "file descriptor"),
        ("message(b'[' * 10**4)", "crashed", "file descriptor"),
        ("""message(b'["return",{"handle":0}]')""", "crashed", "file descriptor"),
        ("""message(b'["raise","exit","","","scored","",null]')""", "crashed", "file descriptor"),
        ("""message(b'["return",0]', struct.pack("<Q", 2**62), 1)""", "crashed", "file descriptor"),
        (
            """message(b'["return",{"buffer":[0,[1],"O","C"]}]', struct.pack("<QQ", 8, 1), 1)""",
            "crashed",
            "file descriptor",
        ),
    ],
)
def test_a_call_that_breaks_off_is_an_outcome_though_the_evaluator_goes_on(evaluate, body, outcome, error):
    statements = "for _ in range(3): raised(lambda: load().f())"
    result = evaluate(statements, SEND.replace("BODY", body), timeout_s=1 if outcome == "timeout" else 20)
    assert (result.outcome, error in result.error) == (outcome, True), result.error


def test_the_memory_limit_is_the_programs_own(evaluate, needs):
    needs("memory")
    result = evaluate("held = bytearray(300 * 2**20); load().f()", "def f(): bytearray(2**28)", memory_mb=200)
    assert (result.outcome, result.error.partition(" (")[0]) == (
        "memory",
        "The program needed more than 200 MB of memory",
    )


def test_a_program_can_hand_a_recording_to_the_host(sandbox):
    evaluator = problem(
        f"{PRELUDE}def evaluate(path): return {{'combined_score': load().X}}", format=OPENEVOLVE
    )
    evaluation, recorded = sandbox.record(evaluator, Limits(), "X = open('.recorded', 'w').write('abc')", 0)
    assert (evaluation.score, recorded) == (3, [b"abc"])
