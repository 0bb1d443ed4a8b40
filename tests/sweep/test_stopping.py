"""A sweep that is stopped from outside says how to go on, records no outcome for it, and leaves nothing."""

import os
import signal
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from tests.support.processes import COMMAND, Launched, is_alive, wait_until
from tests.support.scripted_server import Answer, ScriptedServer, fenced, refusal
from tests.support.toy import journal_of, result_of, write_toy

SPINS = "import ctypes\ndef solve():\n    ctypes.CDLL(None).prctl(15, b'spinner')\n    while 1: pass"


def press_ctrl_c(job):
    os.killpg(job.process.pid, signal.SIGINT)


def end_as_slurm_does(job):
    """The driver stands still meanwhile, so that it finds Ray gone and its own signal together."""
    driver, everyone = psutil.Process(job.process.pid), [*job.called("spinner"), *job.descendants]
    raylet = job.called("raylet")[0]
    driver.suspend()
    for process in [*everyone, driver]:
        with suppress(psutil.NoSuchProcess):
            process.terminate()
    wait_until(lambda: not is_alive(raylet), "the raylet has shut down")
    driver.resume()


def shut_the_raylet_down(job):
    """Unlike one that is killed, it first tells the head, which tells the driver."""
    job.called("raylet")[0].terminate()


def kill_the_raylet(job):
    job.called("raylet")[0].kill()


def kill_the_head(job):
    job.called("gcs_server")[0].kill()


@pytest.mark.parametrize(
    ("stop", "status", "cause"),
    [
        (press_ctrl_c, 130, "Interrupted"),
        (end_as_slurm_does, 143, "Interrupted"),
        (shut_the_raylet_down, 1, "error: Ray's raylet on this machine"),
        (kill_the_raylet, 1, "error: Ray's raylet on this machine"),
        (kill_the_head, 1, "error: Ray's head"),
    ],
)
@pytest.mark.sweeps
def test_a_stop_while_a_candidate_spins_and_the_server_says_429(tmp_path, outputs, stop, status, cause):
    with ScriptedServer(
        lambda _: refusal(429, "busy") if server.requests[1:] else Answer(fenced(SPINS))
    ) as server:
        settings = ["evaluation.timeout_s=900", "sweep_name=s", "budget.calls=3", "model.outage_s=900"]
        command = [*COMMAND, "run", *server.overrides, *write_toy(tmp_path / "toy"), *settings]
        with Launched(command, cwd=tmp_path) as job:
            job.wait_until(lambda: server.requests[4:] and job.called("spinner"), "both are under way")
            rays_home = Path(job.called("raylet")[0].environ()["HOME"])
            stop(job)

            assert job.wait() == status, job.stderr
            job.assert_no_process_is_left()

    assert job.stderr.count(cause) == 1
    assert job.stderr.splitlines()[-1].endswith(" resume outputs/s")
    assert not any(dump in job.stdout + job.stderr for dump in ("Traceback", "(raylet)", ".cc:"))
    assert not rays_home.exists()
    run = outputs / "s" / "toy-random-seed0"
    assert result_of(run)["status"] == "interrupted"
    assert len(journal_of(run, "reply")) == 1
    assert [outcome["index"] for outcome in journal_of(run, "outcome")] == [-1]
