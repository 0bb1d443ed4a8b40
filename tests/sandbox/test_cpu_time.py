"""`Evaluation.cpu_s`. The programs work until their own CPU clock says so, which no load can change."""

import textwrap

import pytest

from autoresearch_bench.core.evaluators import CallableFormat, OutputFormat
from tests.sandbox.support import problem

WORK_S = 0.3
WORK = f"""
import os, signal, subprocess, sys, threading, time

def work():
    until = time.thread_time() + {WORK_S}
    while time.thread_time() < until:
        sum(range(10_000))

def work_in_child(then):
    \"\"\"Returns when the work is done, without waiting for the child to end.\"\"\"
    done, tell = os.pipe()
    if os.fork() == 0:
        work()
        os.write(tell, b".")
        then()
        os._exit(0)
    os.read(done, 1)
"""
WORKING_EVALUATOR = f"{WORK}\ndef evaluate(output):\n    work()\n    return {{'score': 1, 'valid': True}}"


def solving(body):
    return f"{WORK}\ndef solve():\n{textwrap.indent(textwrap.dedent(body), '    ')}"


def assert_worked(result, times):
    # The margin is for the forks, and is too small to hide a piece of work that is counted twice.
    assert times * WORK_S <= result.cpu_s < (times + 0.9) * WORK_S


@pytest.mark.parametrize(
    ("body", "outcome", "times"),
    [
        ("work()", "scored", 1),
        ("time.sleep(0.5)", "scored", 0),
        ("thread = threading.Thread(target=work); thread.start(); work(); thread.join()", "scored", 2),
        ("work_in_child(then=int); os.wait(); work()", "scored", 2),
        ("work(); 1 / 0", "crashed", 1),
        ("work(); os.kill(os.getpid(), signal.SIGKILL)", "crashed", 1),
        ("work(); bytearray(2**40)", "memory", 1),
    ],
)
def test_it_is_the_work_done_however_the_program_ends(run, body, outcome, times):
    result = run(solving(body))

    assert result.outcome == outcome
    assert_worked(result, times)


def test_time_in_the_kernel_counts(run):
    result = run(f"while os.times().system < {WORK_S}:\n    os.urandom(2**20)")

    assert result.cpu_s >= WORK_S


def test_a_daemon_that_nobody_waits_for_counts(run, needs):
    needs("cleanup")

    assert_worked(run(solving("work_in_child(then=lambda: (os.setsid(), time.sleep(60)))")), 1)


def test_a_timeout_keeps_the_time_of_the_program_and_its_child(run, needs):
    needs("cleanup")
    result = run(solving("work_in_child(then=signal.pause); work(); signal.pause()"), timeout_s=5)

    assert result.outcome == "timeout"
    assert_worked(result, 2)


def test_a_child_counts_though_the_program_ignores_its_end(run, needs):
    needs("processes")
    # The kernel drops such a child's time. It lingers so that a sample sees all its work.
    body = """
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        work_in_child(then=lambda: time.sleep(1))
        try:
            os.wait()
        except ChildProcessError:
            return "the kernel reaped it"
    """
    result = run(solving(body))

    assert result.metrics == {"output": "the kernel reaped it"}
    assert result.cpu_s == pytest.approx(1.3 * WORK_S, abs=0.5 * WORK_S)  # samples are in whole ticks


@pytest.mark.parametrize("takes", ["output", "function"])
def test_the_evaluator_counts_too(run, takes):
    program = solving("work()" if takes == "output" else "pass")
    form = OutputFormat() if takes == "output" else CallableFormat()

    assert_worked(run(program, problem(WORKING_EVALUATOR, format=form)), 2 if takes == "output" else 1)


def test_a_program_that_replaces_its_clocks_changes_nothing(run):
    body = """
        work()
        import resource
        time.process_time = time.thread_time = os.times = resource.getrusage = lambda *_: 0
    """

    assert_worked(run(solving(body)), 1)


def test_an_evaluation_inherits_no_time_from_the_one_before(run):
    run(solving("work_in_child(then=signal.pause); work()"))

    assert_worked(run("pass"), 0)
