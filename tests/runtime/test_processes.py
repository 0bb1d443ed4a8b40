import asyncio
import os
import signal
import sys

import pytest

from autoresearch_bench.runtime.processes import (
    PIPE,
    ChildProcess,
    TimeoutExpired,
    python_calling,
    run_process,
)


def test_a_child_is_out_of_the_terminals_reach_and_ends_with_its_block():
    with ChildProcess(["sleep", "1000"]) as child, ChildProcess(["sleep", "1000"], detached=False) as near:
        assert (os.getsid(child.pid), os.getsid(near.pid)) == (child.pid, os.getsid(0))
    assert child.returncode == near.returncode == -signal.SIGKILL


@pytest.mark.parametrize(("trap", "ending"), [("", signal.SIGTERM), ("trap '' TERM;", signal.SIGKILL)])
def test_a_child_that_ignores_its_grace_is_killed(trap, ending):
    child = ChildProcess(["sh", "-c", f"{trap} echo ready; exec sleep 1000"], stdout=PIPE)
    child.stdout.readline()
    child.stop(grace_s=0.5)
    assert (child.returncode, child.stdout.closed) == (-ending, True)


def test_a_childs_pipes_serve_an_event_loop():
    async def main():
        with ChildProcess(["cat"], stdin=PIPE, stdout=PIPE) as child:
            reader, writer = await child.open_streams(2**20)
            writer.write(b"x" * 300_000 + b"\nend\n")
            writer.close()
            return [len(line) async for line in reader]

    assert asyncio.run(main()) == [300_001, 4]


def test_a_command_gives_its_status_and_text_and_reads_no_input():
    result = run_process(["sh", "-c", r"cat; printf 'a\377'; echo b >&2; exit 3"])
    assert (result.returncode, result.stdout, result.stderr) == (3, "a\ufffd", "b\n")
    with pytest.raises(TimeoutExpired):
        run_process([sys.executable, "-c", "import time; time.sleep(1000)"], timeout_s=0.1)


def test_a_users_file_does_not_shadow_a_module_in_the_child(tmp_path):
    (tmp_path / "secrets.py").write_text("raise SystemExit(9)")
    assert run_process(python_calling("secrets", "token_hex"), cwd=tmp_path).returncode == 0
