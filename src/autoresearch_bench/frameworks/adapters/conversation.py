"""Keeps a coding agent's command line in one conversation, across its own stops and across launches."""

import json
import os
import sqlite3
import subprocess
import sys
from contextlib import closing, suppress
from pathlib import Path

SESSION = Path(".tmp/session").absolute()
MAX_FRUITLESS_TURNS = 3

HOW_TO_WORK = """
{program} is the program to improve. `./evaluate FILE` scores a program, and prints its score or its error.
It may have to wait its turn, so allow it some minutes.
Your result is the best score that `./evaluate` has printed, so evaluate every program that may count.
You have no network, and nobody will answer questions.
Keep improving the program: you will be stopped when the budget is spent.
"""
GO_ON = "The budget is not spent yet. Go on improving the program, and score each version with `./evaluate`."


def converse(run, arguments, variables, read_event, after_turn=None):
    """Runs turn after turn, until the agent is killed or several turns in a row get no reply from the model.

    `arguments(session)` is a turn's command line. It reads its prompt from stdin, and prints JSON lines.
    `read_event(event)` returns the session that such a line names, if any, and whether it shows a reply.
    `after_turn(session, last_event)` may prepare a stored conversation for the next turn.
    """
    os.environ.update({"PATH": path_without_our_python(), "PWD": str(Path.cwd()), **variables})
    # A repository around the run's folder is the user's.
    os.environ["GIT_CEILING_DIRECTORIES"] = str(Path.cwd().parent)
    Path(".ignore").write_text(".*/\n")  # Or its searches would find its own logs.
    task = run.task + HOW_TO_WORK.format(program=run.program)
    session = SESSION.read_text() if SESSION.exists() else None
    fruitless = 0
    while fruitless < MAX_FRUITLESS_TURNS:
        fruitless += 1
        with start(arguments(session), GO_ON if session else task) as agent:
            named, event = session, {}
            for event in events_of(agent):
                in_event, is_reply = read_event(event)
                named = in_event or named
                if is_reply:
                    fruitless = 0
                    # Only now is the conversation sure to be stored, and worth more than a fresh start.
                    session = save(named)
        if session and after_turn:
            after_turn(session, event)
    sys.exit(agent.returncode if agent.returncode >= 0 else 128 - agent.returncode)


def tell_of_new_folder(databases, statement):
    """Runs SQL with this folder's path as `:here`.

    An agent stores absolute paths, and could not resume in a folder that was moved or copied to another node.
    """
    for database in Path.cwd().glob(databases) if SESSION.exists() else ():
        with closing(sqlite3.connect(database)) as connection, connection:
            connection.execute(statement, {"here": str(Path.cwd())})


def start(arguments, prompt):
    agent = subprocess.Popen(arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    with suppress(BrokenPipeError), agent.stdin:
        agent.stdin.write(prompt.encode())
    return agent


def events_of(agent):
    """Copies the agent's output to the log, and yields the lines that are JSON objects."""
    for line in agent.stdout:
        sys.stdout.buffer.write(line)
        with suppress(ValueError):
            if isinstance(event := json.loads(line), dict):
                yield event


def save(session):
    SESSION.parent.mkdir(exist_ok=True)
    draft = SESSION.with_suffix(".draft")
    draft.write_text(session)
    draft.replace(SESSION)
    return session


def path_without_our_python():
    """The agent's `python` is the one that its programs are scored with, not that of its own package."""
    folders = os.environ["PATH"].split(os.pathsep)
    return os.pathsep.join(folders[folders.index(str(Path.cwd() / ".bin")) :])
