"""What the machine does to a job is not the program's: load, suspension, signals and where libraries are."""

import os
import shlex
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import psutil
import pytest

from autoresearch_bench.core.evaluators import Limits, OpenEvolveFormat
from autoresearch_bench.sandbox import Sandbox
from autoresearch_bench.sandbox.inside.linux.wait_time import WaitMeter
from tests.sandbox.support import OPENEVOLVE, is_locked, problem, program, wait_until
from tests.support.machine import crowded, suspended

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")


class Gated:
    """A job that spins until `release`. The test can thus act while it runs, at any speed."""

    def __init__(self, sandbox, folder):
        self._sandbox, self._gate = sandbox, folder / "gate"
        self._gate.touch()
        self.spin = (
            f"import fcntl, os; gate = open({str(self._gate)!r}); fcntl.flock(gate, fcntl.LOCK_EX)\n"
            "while not gate.read(): pass\n"
        )
        self.watch_server_of(problem())

    def watch_server_of(self, evaluator):
        """Of the two servers of an evaluator that calls the program, its own is started first."""
        before = set(psutil.Process().children())
        self.evaluate("return 1", evaluator)
        self.supervisor = min(
            set(psutil.Process().children()) - before, key=lambda p: (p.create_time(), p.pid)
        )
        (self.server,) = self.supervisor.children()

    def evaluate(self, code, evaluator=None, **limits):
        limits = Limits(readable=(str(self._gate.parent),), **limits)
        return self._sandbox.evaluate(evaluator or problem(), limits, program(code), 0)

    @contextmanager
    def running(self, *arguments, **limits):
        with ThreadPoolExecutor(1) as thread:
            result = thread.submit(self.evaluate, *arguments, **limits)
            try:
                wait_until(lambda: is_locked(self._gate))
                yield result
            finally:
                self.release()

    def release(self):
        self._gate.write_text("open")

    def wait_for_another_try(self, first):
        wait_until(lambda: set(self.server.children()) - {first})


@pytest.fixture
def gated(tmp_path):
    with Sandbox() as sandbox:
        yield Gated(sandbox, tmp_path)


def test_a_program_that_was_suspended_past_its_limit_is_scored(gated):
    with (
        gated.running(gated.spin, timeout_s=2) as result,
        suspended([gated.supervisor, gated.server, *gated.server.children()]),
    ):
        time.sleep(2.2)

    assert (result.result().outcome, result.result().starved) == ("scored", False)


def test_a_program_that_was_starved_is_evaluated_again(gated):
    with crowded([gated.server], by=3), gated.running(gated.spin, timeout_s=1.5) as result:
        gated.wait_for_another_try(*gated.server.children())

    assert (result.result().outcome, result.result().starved) == ("scored", False)


def test_starvation_that_lasts_is_recorded_for_a_program_and_for_an_evaluator(gated):
    slow_evaluator = problem("def evaluate(output):\n    while True: pass")
    in_a_thread = (
        "import threading; t = threading.Thread(target=exec, args=('while True: pass',)); t.start(); t.join()"
    )
    with crowded([gated.server], by=3):
        slow_program = gated.evaluate(in_a_thread, timeout_s=0.4)
        unjudged = gated.evaluate("return 1", slow_evaluator, evaluator_timeout_s=0.4)

    assert (slow_program.outcome, slow_program.starved) == ("timeout", True)
    assert slow_program.waited_s > slow_program.seconds / 2
    assert (unjudged.outcome, unjudged.starved) == ("invalid", True)


def test_a_program_that_sleeps_past_its_limit_has_itself_to_blame_on_a_busy_machine_too(gated):
    with crowded([gated.server], by=1):
        result = gated.evaluate("time.sleep(60)", timeout_s=2)

    assert (result.outcome, result.starved) == ("timeout", False)


@pytest.mark.parametrize(
    ("cores", "ready", "cpu_s", "waited_s"),
    [(1, 1, 10, 0), (1, 1, 4, 6), (1, 0, 0, 0), (1, 8, 10, 0), (4, 1, 10, 0), (4, 1, 5, 5), (4, 8, 10, 7.5)],
)
def test_a_job_is_owed_a_core_for_each_ready_thread_up_to_those_reserved(
    monkeypatch, cores, ready, cpu_s, waited_s
):
    with monkeypatch.context() as patch:
        patch.setattr(time, "monotonic", iter(range(11)).__next__)
        meter = WaitMeter(cores)
        for _ in range(10):
            meter.sample(ready, interval_s=1)

    assert meter.waited_s(cpu_s) == pytest.approx(waited_s)


@pytest.mark.parametrize(
    ("number", "role"),
    [(signal.SIGKILL, "program"), (signal.SIGTERM, "program"), (signal.SIGKILL, "evaluator")],
)
def test_a_job_that_is_signalled_from_outside_is_evaluated_again(gated, number, role):
    evaluator = problem(f"{gated.spin}def evaluate(output): return dict(score=1, valid=True)")
    with gated.running(*([gated.spin] if role == "program" else ["return 1", evaluator])) as result:
        (job,) = gated.server.children()
        job.send_signal(number)

    assert result.result().outcome == "scored"


@pytest.mark.parametrize("parent", ["a shell", "a pool", "a build"])
def test_a_job_whose_child_is_killed_from_outside_is_evaluated_again(gated, parent):
    command = f"{sys.executable} -S -c {shlex.quote(gated.spin)} && echo 1"
    in_a_pool = (
        "from concurrent.futures import ProcessPoolExecutor\n"
        f"return ProcessPoolExecutor(1).submit(exec, {gated.spin!r}, {{}}).result()"
    )
    arguments = {
        "a shell": ("", problem(run=command)),
        "a pool": (in_a_pool,),
        "a build": ("", problem(build=command, run="echo 1")),
    }
    with gated.running(*arguments[parent]) as result:
        gated.server.children(recursive=True)[-1].kill()

    assert result.result().outcome == "scored", result.result().error


def test_an_evaluator_whose_own_limit_passed_in_a_suspension_is_run_again(gated):
    command = [sys.executable, "-S", "-c", gated.spin]
    evaluator = problem(
        f"import subprocess\ndef evaluate(path):\n    subprocess.run({command!r}, timeout=2)\n"
        "    return {'combined_score': 1}",
        format=OPENEVOLVE,
    )
    gated.watch_server_of(problem("def evaluate(path): ...", format=OPENEVOLVE))
    with gated.running("pass", evaluator) as result:
        (job,) = gated.server.children()
        with suspended([gated.server, job, *job.children()]):
            time.sleep(2.2)
        gated.wait_for_another_try(job)

    assert result.result().outcome == "scored", result.result().error


@pytest.mark.parametrize(("argument", "starved"), [("seconds", True), ("instance", False)])
def test_a_time_that_goes_into_the_score_is_in_doubt_on_a_starved_machine(gated, argument, starved):
    source = f"def inputs(): return [0]\ndef evaluate(output, {argument}): return dict(score=1, valid=True)"
    code = "import time\ndef solve(instance):\n    while time.process_time() < 0.1: pass"
    with crowded([gated.server], by=3):
        result = gated.evaluate(code, problem(source, instances="inputs"))

    assert (result.outcome, result.starved) == ("scored", starved)


@pytest.mark.parametrize("failure", ["raise TimeoutError", "return {'error': 'Timed out'}"])
def test_partial_credit_after_a_starved_stage_is_in_doubt(gated, failure):
    source = f"""
        import time
        def evaluate_stage1(path): return dict(combined_score=0.5)
        def evaluate_stage2(path):
            while time.process_time() < 0.1: pass
            {failure}
        evaluate = evaluate_stage2
    """
    gated.watch_server_of(problem("def evaluate(path): ...", format=OPENEVOLVE))
    with crowded([gated.server], by=3):
        result = gated.evaluate("pass", problem(source, format=OpenEvolveFormat(thresholds=(0,))))

    assert (result.score, result.starved) == (0.5, True)


def test_a_problem_that_reserves_part_of_a_core_is_owed_no_more(gated):
    with crowded([gated.server], by=1):
        result = gated.evaluate("while True: pass", timeout_s=1, cpus=0.01)

    assert (result.outcome, result.starved) == ("timeout", False)


def test_a_program_that_kills_itself_has_crashed(run):
    result = run("os.kill(os.getpid(), 9)")

    assert (result.outcome, result.error) == ("crashed", "The program was ended by SIGKILL.")


@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
def test_libraries_on_the_library_path_load_and_their_neighbours_stay_hidden(tmp_path, monkeypatch, needs):
    needs("files")
    (tmp_path / "secret.txt").touch()
    command = ["cc", "-shared", "-x", "c", "-o", tmp_path / "libanswer.so.1", "-"]
    subprocess.run(command, input=b"int answer(void) { return 42; }", check=True)
    monkeypatch.setenv("LD_LIBRARY_PATH", f"{os.getenv('LD_LIBRARY_PATH', '')}:/missing:{tmp_path}")
    load = "import ctypes; answer = ctypes.CDLL('libanswer.so.1').answer()"
    in_child = f"subprocess.check_output([sys.executable, '-c', {load + '; print(answer)'!r}])"
    with Sandbox() as sandbox:
        loaded, spy = (
            sandbox.evaluate(problem(), Limits(), program(code), 0)
            for code in (
                f"import subprocess; {load}; return [answer, int({in_child})]",
                f"open({str(tmp_path / 'secret.txt')!r})",
            )
        )

    assert loaded.metrics == {"output": [42, 42]}
    assert spy.error.startswith("PermissionError")


def test_jax_is_told_the_reserved_cores(returned):
    assert returned("return os.environ['PJRT_NPROC']") == "1"


def test_a_gpu_grant_lets_threads_be_named_as_cuda_does_and_opens_no_more_of_proc(
    run, returned, needs, monkeypatch
):
    needs("files")
    monkeypatch.setenv("HIP_VISIBLE_DEVICES", "3")
    code = """
        import threading
        thread = threading.Thread(target=time.sleep, args=(30,), daemon=True)
        thread.start()
        name = f"/proc/self/task/{thread.native_id}/comm"
        with open(name, "w") as file:
            file.write("cuda-EvtHandlr")
        return [open(name).read(), os.environ["HIP_VISIBLE_DEVICES"]]
    """
    for _ in range(2):
        assert returned(code, gpus=1) == ["cuda-EvtHandlr\n", "3"]
    assert run(code).error.startswith("PermissionError")
    assert run("open(f'/proc/{os.getppid()}/comm', 'w')", gpus=1).error.startswith("PermissionError")
