import fcntl
import textwrap
import time

from autoresearch_bench.core.evaluators import (
    CallableFormat,
    Evaluator,
    FunctionCall,
    OpenEvolveFormat,
    OutputFormat,
    ShellCommand,
)

ECHO = """
def evaluate(output, **parameters):
    return {"score": 1, "valid": True, "metrics": {"output": output}}
"""
CALLABLE, OPENEVOLVE = CallableFormat(), OpenEvolveFormat()


def problem(evaluator=ECHO, files=None, *, harness=None, run=None, instances=None, anytime=False, **fields):
    """The named keywords make an `OutputFormat`, unless `format` gives another."""
    how = ShellCommand(run) if run else FunctionCall(harness)
    fields.setdefault("format", OutputFormat(how, instances, anytime))
    sources = {"evaluator.py": evaluator, **(files or {})}
    return Evaluator({name: textwrap.dedent(text).encode() for name, text in sources.items()}, **fields)


def program(code):
    """Code that defines no `solve` is taken for its body."""
    code = textwrap.dedent(code).strip()
    if "def solve" in code or "solve =" in code:
        return code + "\n"
    return f"import os, sys, time, numpy as np\ndef solve():\n{textwrap.indent(code, '    ')}\n"


def daemon_holding(lock):
    """Lines that leave a process in a session of its own, which holds a lock for as long as it lives."""
    return textwrap.dedent(f"""
        import fcntl
        held = open({str(lock)!r})
        fcntl.flock(held, fcntl.LOCK_EX)
        if os.fork() == 0:
            os.setsid()
            if os.fork() == 0:
                time.sleep(30)
            os._exit(0)
        os.wait()
        held.close()
    """)


def is_locked(path):
    with path.open() as file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


def wait_until(condition):
    deadline = time.monotonic() + 20
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)
