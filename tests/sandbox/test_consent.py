"""Without the `files` or `network` guard, nothing runs until the user has agreed to it."""

import os
import sys
from contextlib import suppress

import pytest

from autoresearch_bench import BenchError, evaluate_program
from autoresearch_bench.cli.main import main
from autoresearch_bench.core.evaluators import Limits
from autoresearch_bench.sandbox import Sandbox, guards
from tests.sandbox.support import problem, program
from tests.support.machine import without

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs seccomp to take a guard away")

FILES = "landlock_create_ruleset unshare"


@pytest.fixture(autouse=True)
def own_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))


@pytest.fixture
def at_terminal(monkeypatch):
    """Runs a command at a terminal where that was typed. Returns its status and what the terminal showed."""

    def at_terminal(typed, *arguments):
        ours, theirs = os.openpty()
        with os.fdopen(ours, "r+b", buffering=0) as user, monkeypatch.context() as patch:
            with os.fdopen(theirs) as stdin, os.fdopen(os.dup(theirs), "w") as stderr:
                patch.setattr(sys, "stdin", stdin)
                patch.setattr(sys, "stderr", stderr)
                user.write(typed.encode())
                status = without(FILES, lambda: main(arguments))
            shown = b""
            with suppress(OSError):
                while chunk := user.read(4096):
                    shown += chunk
        return status, shown.decode()

    return at_terminal


@pytest.mark.parametrize(("syscall", "guard"), [(FILES, "files"), ("prctl", "network")])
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
    assert without(FILES, lambda: main(["evaluate", "cap_set"])) == 2
    assert "--allow-unconfined" in capsys.readouterr().err
    assert without(FILES, lambda: main(["evaluate", "cap_set", "--allow-unconfined"])) == 0


def test_evaluate_program_needs_its_keyword():
    code = "def solve(): return []"
    with pytest.raises(BenchError, match="allow_unconfined=True"):
        without(FILES, lambda: evaluate_program("cap_set", code))

    result = without(FILES, lambda: evaluate_program("cap_set", code, allow_unconfined=True))

    assert "network" in result.guards
    assert "files" not in result.guards


def test_a_system_without_namespaces_needs_no_consent(needs):
    needs("files", "network")

    assert without("unshare", lambda: main(["evaluate", "cap_set"])) == 0


@pytest.mark.parametrize(("typed", "status"), [("y\n", 0), ("No\n", 2)])
def test_a_terminal_asks_once(at_terminal, typed, status):
    first, second = (at_terminal(text, "evaluate", "cap_set") for text in (typed, "\n"))

    assert (first[0], first[1].count("[y/N]")) == (status, 1)
    assert "could read, change or delete your files" in first[1]
    assert (second[0], second[1].count("[y/N]")) == (status, 0)
    assert "To be asked again, delete" in second[1]


def test_a_launch_asks_before_it_downloads_or_writes(at_terminal, tmp_path, monkeypatch):
    def download(name):
        [manifest] = tmp_path.glob("outputs/*/sweep.json")
        assert '"allow_unconfined":true' in manifest.read_text()
        raise BenchError("The download began.")

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("autoresearch_bench.sweep.execute.driver.model_file", download)

    status, shown = at_terminal("\n", "run")
    assert (status, shown.count("[y/N]"), list(tmp_path.iterdir())) == (2, 1, [])
    assert "evaluation.allow_unconfined=true" in shown
    assert "The download began" in at_terminal("y\n", "run")[1]


def test_a_refusal_names_the_setting_of_ubuntu(tmp_path, monkeypatch, capsys):
    (tmp_path / "kernel").mkdir()
    (tmp_path / "kernel/apparmor_restrict_unprivileged_userns").write_text("1\n")
    monkeypatch.setattr(guards, "_KERNEL_SETTINGS", tmp_path)
    monkeypatch.chdir(tmp_path)
    agent = ["run", "sampler=command", "sampler.command=sh", "sampler.agent=true"]

    assert without("unshare", lambda: main(agent)) == 2
    assert "sysctl -w kernel.apparmor_restrict_unprivileged_userns=0" in capsys.readouterr().err
