"""Checks that no fault of the machine becomes a framework's result. chaos.py runs it too.

It fills a small disk of its own, which it mounts in a user namespace.
"""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

sys.path.insert(0, str(Path(__file__).parents[1]))  # The scripted server is the tests'.

from tests.support.commands import write_command
from tests.support.processes import COMMAND, Launched, bench
from tests.support.scripted_server import Answer, ScriptedServer
from tests.support.toy import climbing, journal_of, results_of, trials_in, write_toy

RUNS, CALLS, CALLS_BETWEEN_FAULTS = 2, 30, 4
DISK_MB = 32
SECRET = "made-up-1234"
# As a framework does, it saves each step, and it passes over a failed write.
SEARCH = """
    print(dict(os.environ))
    best = Path("initial_program.py").read_text()
    fitness = score(best)["fitness"]
    while True:
        child, its_fitness = step(best)
        try:
            Path(f"child{time.time()}.py").write_text(child)
        except OSError:
            continue
        best, fitness = max((best, fitness), (child, its_fitness), key=lambda pair: pair[1])
"""


def command_of(job: Launched, run: Path) -> psutil.Process:
    seed = run.name.rpartition("seed")[2]
    [command] = (
        each for each in job.named("python search.py") if each.environ()["AUTORESEARCH_SEED"] == seed
    )
    return command


def kill_the_command(job: Launched, run: Path) -> None:
    command_of(job, run).kill()


def terminate_the_command(job: Launched, run: Path) -> None:
    command_of(job, run).terminate()


def kill_its_monitor(job: Launched, run: Path) -> None:
    command_of(job, run).parents()[0].kill()


def fill_the_disk_for_a_moment(_: Launched, run: Path) -> None:
    filler = run.parents[1] / "filler"
    with filler.open("wb", buffering=0) as file, suppress(OSError):
        while True:
            file.write(bytes(2**16))
    time.sleep(0.5)
    filler.unlink()


Fault = Callable[[Launched, Path], None]
FAULTS: list[Fault] = [fill_the_disk_for_a_moment, kill_the_command, terminate_the_command, kill_its_monitor]


def slowly(request: dict[str, Any]) -> Answer:
    answer = climbing(request)
    answer.delay_s = 0.1
    return answer


def replies_of(run: Path) -> list[dict[str, Any]]:
    return journal_of(run, "reply") if (run / "journal.jsonl").exists() else []


def inflict(fault: Fault, arguments: list[str], run: Path) -> None:
    """Launches, and strikes once the run has made a few new calls."""
    before = replies_of(run)
    due = len(before) + CALLS_BETWEEN_FAULTS
    with Launched([*COMMAND, *arguments]) as job:
        job.wait_until(lambda: len(replies_of(run)) >= due, "the run has gone on")
        fault(job, run)
        assert job.wait() == 1, f"{fault.__name__} did not fail the run:\n{job.stdout}{job.stderr}"
        job.assert_no_process_is_left()
    assert replies_of(run)[: len(before)] == before, "a reply was lost"
    stored = (path.read_bytes() for path in run.parent.rglob("*") if path.is_file())
    assert not any(SECRET.encode() in data for data in stored), "a secret was stored"
    cause = next(line for line in job.stderr.splitlines() if line.startswith("error:"))
    print(f"{fault.__name__.replace('_', ' ')}: {cause}", flush=True)


def check_on(disk: Path, name: str, *given: str) -> None:
    """The first fault strikes a sweep. The others strike one of its runs, which is resumed alone."""
    root, sweep, calm = disk.parent, disk / name, disk / f"{name}-calm"
    with ScriptedServer(slowly) as server:
        settings = [*server.overrides, *write_toy(root / "toy"), *write_command(root, SEARCH)]
        settings += [f"seed=range({RUNS})", f"budget.calls={CALLS}", "sampler.grace_s=1", *given]
        launch = ["run", "-m", *settings, f"output_dir={disk}", f"tracking.uri=sqlite:///{root}/mlflow.db"]
        bench(*launch, f"sweep_name={calm.name}")
        run, other = (sweep / f"toy-command-seed{seed}" for seed in range(RUNS))
        inflict(FAULTS[0], [*launch, f"sweep_name={name}"], run)
        left_alone = (other / "journal.jsonl").read_bytes()
        for fault in FAULTS[1:]:
            inflict(fault, ["resume", str(run), *given], run)
        assert (other / "journal.jsonl").read_bytes() == left_alone, "another run was resumed too"
        bench("resume", sweep, *given)

    assert {result["ended_by"] for result in results_of(sweep).values()} == {"calls"}
    assert trials_in(sweep) == trials_in(calm), "the trials differ"
    again = len(server.requests) - 2 * RUNS * CALLS
    print(f"{RUNS} runs of a framework equal the calm sweep's. {again} replies were requested again.")


def check() -> None:
    with tempfile.TemporaryDirectory() as folder:
        (disk := Path(folder, "disk")).mkdir()
        mounted = f'mount -t tmpfs -o size={DISK_MB}m small "$1" && exec "$2" "$3" "$1"'
        unshared = ["unshare", "--map-root-user", "--mount", "sh", "-c", mounted, "sh"]
        subprocess.run([*unshared, disk, sys.executable, __file__], check=True)


if __name__ == "__main__":
    if sys.argv[1:]:
        check_on(Path(sys.argv[1]), "in-place")
        # With a secret, the command works in a temporary folder.
        check_on(Path(sys.argv[1]), "with-secret", f"+sampler.env.HF_TOKEN={SECRET}")
    else:
        check()
