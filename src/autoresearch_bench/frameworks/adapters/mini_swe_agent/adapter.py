"""Runs mini-swe-agent's default agent, with its own mini.yaml, on the run's task."""

import fcntl
import json
import os
import signal
import threading
from contextlib import suppress
from pathlib import Path

from minisweagent.agents.default import DefaultAgent
from minisweagent.config import get_config_from_spec
from minisweagent.environments.local import LocalEnvironment
from minisweagent.models import get_model
from minisweagent.models.litellm_model import LitellmModel  # noqa: F401 (so that it has bytecode)
from presets import MODEL, NEVER_S, die_of_signals, merged, read_run

TRAJECTORY = Path(".tmp/trajectory.json").absolute()
SHELL_PID = Path(".tmp/shell.pid").absolute()
STUB = Path("evaluator.py").absolute()
TICK_S = 0.25

HOW_TO_WORK = """
{program} is the program to improve. `./evaluate FILE` scores a program, and prints its score or its error.
Your result is the best score that `./evaluate` has printed, so evaluate every program that may count.
Keep improving it, and do not submit: you will be stopped when the budget is spent.
"""


class ResumingAgent(DefaultAgent):
    """Saves its trajectory before each step, and goes on from one that an earlier launch left."""

    def step(self):
        if self.n_calls == 0 and TRAJECTORY.exists():
            self.messages = json.loads(TRAJECTORY.read_text())["messages"]
        draft = TRAJECTORY.with_suffix(".draft")
        self.save(draft)
        draft.replace(TRAJECTORY)
        return super().step()


class PatientEnvironment(LocalEnvironment):
    """Its time limit for a shell command leaves out the time spent waiting for an evaluation."""

    def execute(self, action, cwd="", **_):
        done, timed_out = threading.Event(), threading.Event()
        threading.Thread(target=self._keep_time, args=(done, timed_out), daemon=True).start()
        SHELL_PID.parent.mkdir(exist_ok=True)
        command = f'echo $$ > "$SHELL_PID_FILE"; {action.get("command", "")}'
        try:
            output = super().execute({**action, "command": command}, cwd, timeout=NEVER_S)
        finally:
            done.set()
        if timed_out.is_set():
            output["exception_info"] = f"The command timed out after {self.config.timeout} seconds."
        return output

    def _keep_time(self, done, timed_out):
        used_s = 0
        while not done.wait(TICK_S):
            used_s += 0 if is_waiting_for_an_evaluation() else TICK_S
            if used_s > self.config.timeout:
                timed_out.set()
                with suppress(OSError, ValueError):
                    os.killpg(int(SHELL_PID.read_text()), signal.SIGKILL)


def is_waiting_for_an_evaluation():
    try:
        with STUB.open() as stub:
            fcntl.flock(stub, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


def main():
    die_of_signals()
    run = read_run()
    # The agent's `python` is the one that its programs are scored with, not that of the framework.
    path = os.environ["PATH"].partition(os.pathsep)[2]
    of_the_run = {
        "model": {"model_kwargs": {"api_base": run.url}},
        "environment": {"env": {"PATH": path, "SHELL_PID_FILE": str(SHELL_PID)}},
    }
    config = merged(merged(get_config_from_spec("mini.yaml"), of_the_run), run.config)
    model = get_model(f"openai/{MODEL}", config["model"])
    agent = ResumingAgent(model, PatientEnvironment(**config["environment"]), **config["agent"])
    print(agent.run(run.task + HOW_TO_WORK.format(program=run.program)))


if __name__ == "__main__":
    main()
