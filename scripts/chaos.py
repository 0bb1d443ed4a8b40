"""Checks a sweep on a faulty machine and a faulty server against a calm one."""

from __future__ import annotations

import argparse
import itertools
import random
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import chaos_frameworks
import psutil

sys.path.insert(0, str(Path(__file__).parents[1]))  # The scripted server is the tests'.

from autoresearch_bench.core import derive_seed
from autoresearch_bench.engine.meter import request_seed
from tests.support.machine import crowded, suspended
from tests.support.processes import COMMAND, Launched, is_alive
from tests.support.scripted_server import Answer, ScriptedServer, is_probe, refusal
from tests.support.toy import climbing, journal_of, results_of, trials_in, write_toy
from tests.support.tracked import curve, tracked_runs

Request = tuple[float, int]
"""A temperature and a seed. Each sampler has a temperature of its own, so this tells every trial apart."""

SAMPLERS = {"random": 0.1, "iterative": 0.2, "sequential": 0.3, "islands": 0.4, "map_elites": 0.5}
TIME_LIMIT_S = 3
# One program in five needs 0.2 s of CPU, and takes a name by which the faults below find it at work.
HEAVY = """def solve():
    import ctypes, time
    ctypes.CDLL(None).prctl(15, b"heavy")
    while time.process_time() < 0.2: pass
"""
BUSY_LOOPS = 24
POISONS = {
    "400": refusal(400, "The content filter was triggered."),
    "500": refusal(500, "EngineCore failed."),
}
HICCUPS = {
    "429": refusal(429, "busy", retry_after=0.1),
    "503": refusal(503, "unwell"),
    "dropped": Answer(drop=True),
}


class Model:
    """The server's script. It always fails on the poisoned requests, and at `hiccup_rate` on any."""

    def __init__(self, requests: list[Request], rng: random.Random) -> None:
        chosen = rng.sample(requests, max(len(requests) // 50, len(POISONS)))
        self.poisoned = dict(zip(chosen, itertools.cycle(POISONS)))
        self.hiccup_rate = 0.0
        self.hiccups = Counter[str]()
        self.answered = 0
        self._rng = rng
        self._retried = {(t, derive_seed(seed, "retry")): kind for (t, seed), kind in self.poisoned.items()}

    def __call__(self, body: dict[str, Any]) -> Answer:
        if self._rng.random() < self.hiccup_rate:
            self.hiccups[kind := self._rng.choice(list(HICCUPS))] += 1
            return HICCUPS[kind]
        if is_probe(body):
            return climbing(body)
        if poison := (self.poisoned | self._retried).get((body["temperature"], body["seed"])):
            return POISONS[poison]
        self.answered += 1
        answer = climbing(body)
        if body["seed"] % 5 == 0:
            answer.content = answer.content.replace("def solve():\n", HEAVY)
        answer.delay_s = self._rng.uniform(0, 0.2)
        return answer


# Each fault raises IndexError or NoSuchProcess if it finds no victim, and is then tried again.


def kill_an_actor(job: Launched) -> None:
    job.named("ray::ClientActor")[0].kill()


def kill_a_worker(job: Launched) -> None:
    job.named("ray::evaluate_batch")[0].kill()


def kill_a_program(job: Launched) -> None:
    job.called("heavy")[0].kill()


def suspend_the_sweep(job: Launched) -> None:
    program = job.called("heavy")[0]
    with suspended([program, psutil.Process(job.process.pid), *job.descendants]):
        if not is_alive(program):
            raise psutil.NoSuchProcess(program.pid)
        time.sleep(TIME_LIMIT_S + 1)


def starve_a_program(job: Launched) -> None:
    """It is held while the load builds up, and has to last until its time limit to count."""
    program = job.called("heavy")[0]
    program.suspend()
    with crowded([program], by=BUSY_LOOPS):
        program.resume()
        while is_alive(program):
            needed_more = sum(program.cpu_times()[:2]) < 0.18
            time.sleep(0.05)
            if needed_more and not is_alive(program):
                return
    raise psutil.NoSuchProcess(program.pid)


def kill_the_driver(job: Launched) -> None:
    psutil.Process(job.process.pid).kill()
    job.wait()


def kill_the_raylet(job: Launched) -> None:
    job.called("raylet")[0].kill()
    job.wait()


def terminate_everything(job: Launched) -> None:
    for process in [job.called("heavy")[0], *job.descendants, psutil.Process(job.process.pid)]:
        with suppress(psutil.NoSuchProcess):
            process.terminate()
    job.wait()


Fault = Callable[[Launched], None]
SURVIVED: list[Fault] = [kill_an_actor, kill_a_worker, kill_a_program, suspend_the_sweep, starve_a_program]
EXIT_STATUS: dict[Fault, int] = {kill_the_driver: -9, kill_the_raylet: 1, terminate_everything: 143}


def deal_faults(rng: random.Random) -> Iterator[Fault]:
    """Between two faults that end the launch, every other kind comes once."""
    for fatal in itertools.cycle(rng.sample(list(EXIT_STATUS), len(EXIT_STATUS))):
        yield from rng.sample(SURVIVED, len(SURVIVED))
        yield fatal


def torment(
    job: Launched, server: ScriptedServer, faults: Iterator[Fault], rng: random.Random
) -> Iterator[Fault]:
    """Inflicts and yields a fault after every few requests, until the launch ends."""
    for fault in faults:
        due = len(server.requests) + rng.randrange(5, 30)
        while job.process.poll() is None:
            time.sleep(0.02)
            if len(server.requests) >= due:
                with suppress(psutil.NoSuchProcess, IndexError):
                    fault(job)
                    yield fault
                    break
        if job.process.poll() is not None:
            return


def write_configs(root: Path, seeds: int, calls: int) -> list[str]:
    (root / "conf" / "variant").mkdir(parents=True)
    for name, temperature in SAMPLERS.items():
        (root / "conf" / "variant" / f"{name}.yaml").write_text(
            f"# @package _global_\ndefaults:\n  - override /sampler: {name}\n"
            f"model:\n  temperature: {temperature}\n"
        )
    grid = [f"+variant={','.join(SAMPLERS)}", f"seed=range({seeds})", f"budget.calls={calls}"]
    settings = [f"evaluation.timeout_s={TIME_LIMIT_S}", "model.max_concurrency=8", "model.max_retries=2"]
    return [*COMMAND, "run", "-m", "--config-dir", "conf", *grid, *settings, *write_toy(root / "toy")]


def request_of(sampler: str, seed: int, index: int) -> Request:
    return SAMPLERS[sampler], request_seed(seed, "toy", {}, index)


def journalled(sweep: Path) -> dict[Request, dict[str, Any]]:
    replies = []
    for path in sweep.glob("*/journal.jsonl"):
        _, sampler, *_, seed = path.parent.name.split("-")
        for reply in journal_of(path.parent, "reply"):
            replies.append((request_of(sampler, int(seed.removeprefix("seed")), reply["index"]), reply))
    assert len(dict(replies)) == len(replies), "a trial has two replies"
    return dict(replies)


def run_to_the_end(launch: list[str], root: Path, server: ScriptedServer, rng: random.Random) -> Counter[str]:
    """Launches the sweep again after each fault that ends it. Returns the faults that were inflicted."""
    faults, inflicted, status = deal_faults(rng), Counter[str](), None
    safe: dict[Request, dict[str, Any]] = {}
    while status != 0:
        first = len(server.requests)
        with Launched([*launch, "sweep_name=chaos"], cwd=root) as job:
            suffered = list(torment(job, server, faults, rng))
            status = job.wait()
            assert status in (0, *(EXIT_STATUS.get(fault) for fault in suffered)), job.stderr[-3000:]
            job.assert_no_process_is_left()
        inflicted.update(fault.__name__.replace("_", " ") for fault in suffered)
        asked = {
            (body["temperature"], body["seed"]) for body in server.requests[first:] if not is_probe(body)
        }
        assert not asked & safe.keys(), "a journalled reply was bought again"
        before, safe = safe, journalled(root / "outputs" / "chaos")
        assert all(safe.get(request) == reply for request, reply in before.items()), "a reply was lost"
        print(f"A launch ended with status {status}, at {len(safe)} replies.", flush=True)
    return inflicted


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0, help="of the faults")
    parser.add_argument("--runs", type=int, default=2, help="of each of the five samplers")
    parser.add_argument("--calls", type=int, default=40, help="in each run")
    options = parser.parse_args()
    rng, trials = (
        random.Random(options.seed),
        itertools.product(SAMPLERS, range(options.runs), range(options.calls)),
    )
    requests = list(itertools.starmap(request_of, trials))
    model = Model(requests, rng)

    with tempfile.TemporaryDirectory() as folder, ScriptedServer(model) as server:
        root, outputs = Path(folder), Path(folder, "outputs")
        launch = [*write_configs(root, options.runs, options.calls), *server.overrides]
        with Launched([*launch, "sweep_name=calm"], cwd=root) as calm:
            assert calm.wait(1800) == 0, calm.stderr
        model.hiccup_rate, model.answered = 0.1, 0
        inflicted = run_to_the_end(launch, root, server, rng)

        replies = journalled(outputs / "chaos")
        assert replies.keys() == set(requests)
        refused = {
            request for request, call in replies.items() if call["reply"]["finish_reason"] == "refused"
        }
        assert refused == model.poisoned.keys(), "the refused trials are not the poisoned ones"
        for name, result in [*results_of(outputs / "calm").items(), *results_of(outputs / "chaos").items()]:
            assert not result["starved"]["trials"], f"{name} was starved for good: try a quieter machine"
        assert trials_in(outputs / "chaos") == trials_in(outputs / "calm"), "the trials differ"
        client, tracked = tracked_runs(outputs, filter_string="tags.sweep = 'chaos'")
        points = [len(curve(client, run, "valid_rate")) for run in tracked]
        assert points == [options.calls] * len(SAMPLERS) * options.runs

    print(f"{len(replies)} trials equal the calm sweep's. No journalled reply was lost or bought again.")
    print(f"Inflicted: {dict(inflicted)}. No process was left.")
    print(f"Passing server faults: {dict(model.hiccups)}.")
    print(f"Poisoned, and the only trials that were refused: {dict(Counter(model.poisoned.values()))}.")
    again = model.answered - (len(replies) - len(refused))
    print(f"{again} replies were on their way at a kill, and were requested again.")
    chaos_frameworks.check()


if __name__ == "__main__":
    main()
