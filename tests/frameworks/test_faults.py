"""A fault of the machine fails a framework's run, and a resume goes on with it."""

import os
import signal
from types import SimpleNamespace

import pytest

from tests.support.commands import processes_in
from tests.support.toy import climbing, trials_of


def at_call(server, number, fault):
    def script(request):
        if len(server.requests) == number:
            fault()
        return climbing(request)

    server.script = script


def assert_it_resumes_whole(go, server, script, *settings):
    resumed = go(script, *settings)

    assert (resumed["status"], resumed["ended_by"], len(server.requests)) == ("finished", "calls", 4)
    assert trials_of(resumed) == trials_of(go(script, *settings, name="calm"))


@pytest.mark.parametrize(
    ("number", "call", "command"),
    [
        (signal.SIGKILL, 2, "python search.py"),
        (signal.SIGTERM, 4, "python search.py"),
        (signal.SIGKILL, 2, "sh -c 'python search.py; exit $?'"),
    ],
)
def test_a_signal_from_outside(go, server, tmp_path, number, call, command):
    def send():
        [python] = (each for each in processes_in(tmp_path / "sweep") if each.name().startswith("python"))
        python.send_signal(number)

    at_call(server, call, send)
    settings = ["budget.calls=4", f'sampler.command="{command}"']

    killed = go("climb()", *settings)

    assert killed["status"] == "failed" and f"ended by {number.name}" in killed["error"]
    assert_it_resumes_whole(go, server, "climb()", *settings)


def test_a_write_that_failed_although_the_disk_has_room_again(go, server, tmp_path):
    script = """
        def step(code, step=step):
            result = step(code)
            if Path("full").exists():
                raise OSError(28, os.strerror(28))
            return result
        climb()
    """
    at_call(server, 2, (tmp_path / "sweep/run/workspace/full").touch)

    failed = go(script, "budget.calls=4")

    assert failed["status"] == "failed" and "No space left on device" in failed["error"]
    assert_it_resumes_whole(go, server, script, "budget.calls=4")


def test_a_full_disk_of_which_the_command_says_nothing(go, server, monkeypatch):
    full = SimpleNamespace(f_blocks=100, f_bavail=0, f_frsize=4096)
    at_call(server, 2, lambda: monkeypatch.setattr(os, "statvfs", lambda _: full))
    script = "step(constant(0)), step(constant(0)), time.sleep(1), climb()"

    failed = go(script, "budget.calls=4")

    assert failed["status"] == "failed" and "is full" in failed["error"]
    monkeypatch.undo()
    assert_it_resumes_whole(go, server, script, "budget.calls=4")
