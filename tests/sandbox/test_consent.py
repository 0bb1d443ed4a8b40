"""Without the `files` or `network` guard, nothing runs until the user has agreed to it."""

import errno
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from autoresearch_bench import BenchError, evaluate_program
from autoresearch_bench.cli.main import main
from autoresearch_bench.core.evaluators import Limits
from autoresearch_bench.sandbox import Sandbox
from autoresearch_bench.sandbox.inside.linux import seccomp
from tests.sandbox.support import problem, program

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs seccomp to take a guard away")

LANDLOCK = "landlock_create_ruleset"


def without(syscall, action):
    """Calls `action` on a system that lacks the call. The filter binds one thread, and what it starts."""

    def filtered():
        seccomp.install([seccomp.Rule(syscall, errno.ENOSYS)])
        return action()

    with ThreadPoolExecutor(1) as thread:
        return thread.submit(filtered).result()


@pytest.mark.parametrize(("syscall", "guard"), [(LANDLOCK, "files"), ("prctl", "network")])
def test_neither_a_program_nor_an_evaluator_runs(tmp_path, syscall, guard):
    touch = f"open({str(tmp_path / 'touched')!r}, 'w')"

    def attempt():
        with Sandbox() as sandbox:
            with pytest.raises(BenchError, match=rf"lacks {guard}.*evaluation.allow_unconfined=true"):
                sandbox.evaluate(problem(), Limits(), program(touch), 0)
            with pytest.raises(BenchError, match=f"lacks {guard}"):
                sandbox.check(problem(touch), Limits())

    without(syscall, attempt)

    assert not list(tmp_path.iterdir())


def test_evaluate_needs_its_flag(capsys):
    assert without(LANDLOCK, lambda: main(["evaluate", "cap_set"])) == 2
    assert "--allow-unconfined" in capsys.readouterr().err
    assert without(LANDLOCK, lambda: main(["evaluate", "cap_set", "--allow-unconfined"])) == 0


def test_evaluate_program_needs_its_keyword():
    code = "def solve(): return []"
    with pytest.raises(BenchError, match="allow_unconfined=True"):
        without(LANDLOCK, lambda: evaluate_program("cap_set", code))

    result = without(LANDLOCK, lambda: evaluate_program("cap_set", code, allow_unconfined=True))

    assert "network" in result.guards
    assert "files" not in result.guards


def test_a_system_without_namespaces_needs_no_consent(needs):
    needs("files", "network")

    assert without("unshare", lambda: main(["evaluate", "cap_set"])) == 0
