"""Starting, ending and failing, on this system and on lesser ones made with a seccomp filter."""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path

import psutil
import pytest

from autoresearch_bench.core.errors import InfrastructureError
from autoresearch_bench.core.evaluators import Limits
from autoresearch_bench.sandbox import Sandbox
from tests.sandbox.support import daemon_holding, is_locked, problem, program, wait_until

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs seccomp")


@pytest.fixture
def temp(tmp_path, monkeypatch):
    (folder := tmp_path / "temp").mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    return folder


@pytest.fixture
def lock(tmp_path):
    (path := tmp_path / "lock").touch()
    return path


def started_in(temp):
    children = psutil.Process().children(recursive=True)
    return [p for p in children if str(temp) in " ".join(p.as_dict(["cmdline"])["cmdline"] or ())]


def owner_command(script, without=()):
    """An owner of a sandbox, on a system that lacks those system calls."""
    prelude = f"""
        from autoresearch_bench.core.evaluators import Limits
        from autoresearch_bench.sandbox import Sandbox
        from autoresearch_bench.sandbox.inside.linux import seccomp
        from tests.sandbox.support import problem, program
        if {without!r}:
            seccomp.install([seccomp.Rule(name, 38) for name in {without!r}])
        sandbox = Sandbox(allow_unconfined=True)
        def run(code, **limits):
            return sandbox.evaluate(problem(), Limits(**limits), program(code), 0)
    """
    root = f"import sys; sys.path.insert(0, {str(Path(__file__).parents[2])!r})"
    return [sys.executable, "-c", root + textwrap.dedent(prelude) + textwrap.dedent(script)]


def test_importing_and_using_the_sandbox_loads_no_numpy():
    script = "assert run('return 1').score == 1 and 'numpy' not in sys.modules"
    subprocess.run(owner_command(script), check=True)


def test_the_same_seed_gives_the_same_result_in_any_sandbox(sandbox):
    draw = "[random.random(), numpy.random.rand()]"
    evaluator = problem(
        f"import random, numpy\ndef evaluate(x): return dict(score=1, valid=1, metrics=dict(x=x, own={draw}))"
    )
    code = f"import random, numpy\ndef solve(): return [*{draw}, hash('text'), hash(None)]"
    with Sandbox() as other:
        first, again = (box.evaluate(evaluator, Limits(), code, 1).metrics for box in (sandbox, other))
    second = sandbox.evaluate(evaluator, Limits(), code, 2).metrics
    assert first == again
    assert len({*first["x"][:2], *first["own"], *second["x"][:2], *second["own"]}) == 8


@pytest.mark.parametrize("used", [False, True])
def test_closing_leaves_no_process_file_or_descriptor(temp, used):
    descriptors = psutil.Process().num_fds()
    with Sandbox() as sandbox:
        sandbox.missing_guards()
        if used:
            sandbox.evaluate(problem(), Limits(), program("open('file', 'w')"), 0)
        wait_until(lambda: started_in(temp))
        processes = started_in(temp)
    assert not any(process.is_running() for process in processes)
    assert not list(temp.iterdir())
    assert psutil.Process().num_fds() == descriptors


@pytest.mark.parametrize("victim", [0, 1], ids=["supervisor", "server"])
def test_a_killed_server_is_a_fault_and_the_next_call_starts_another(temp, victim):
    arguments = problem(), Limits(), program("return 1"), 0
    with Sandbox() as sandbox:
        sandbox.evaluate(*arguments)
        processes = started_in(temp)
        processes[victim].kill()
        wait_until(lambda: not processes[1].is_running() or processes[1].status() == "zombie")
        with pytest.raises(InfrastructureError, match="killed"):
            sandbox.evaluate(*arguments)
        assert sandbox.evaluate(*arguments).outcome == "scored"
    assert not list(temp.iterdir())


def test_an_unusable_temporary_folder_is_a_fault(temp):
    temp.rmdir()
    with Sandbox() as sandbox:
        with pytest.raises(InfrastructureError, match="TMPDIR"):
            sandbox.evaluate(problem(), Limits(), program("return 1"), 0)
        temp.mkdir()
        assert sandbox.evaluate(problem(), Limits(), program("return 1"), 0).outcome == "scored"


def test_only_abandoned_folders_are_swept(temp):
    with Sandbox() as living, Sandbox() as later:
        living.missing_guards()
        (in_use,) = temp.iterdir()
        (abandoned := temp / "autoresearch-sandbox-old").mkdir()
        for folder in in_use, abandoned:
            os.utime(folder, (0, 0))
        later.missing_guards()
        assert in_use.exists()
        assert not abandoned.exists()


@linux_only
@pytest.mark.parametrize("without", [(), ("unshare",)], ids=["namespaces", "no namespaces"])
@pytest.mark.parametrize("victim", ["owner", "interrupt", "server"])
def test_everything_ends_when_a_part_is_killed_during_an_evaluation(temp, lock, without, victim):
    code = daemon_holding(lock) + "time.sleep(30)"
    script = f"""
        import signal; signal.signal(signal.SIGINT, signal.default_int_handler)
        run({code!r}, readable=({str(lock)!r},))
    """
    with subprocess.Popen(owner_command(script, without), stderr=subprocess.PIPE, text=True) as owner:
        wait_until(lambda: is_locked(lock))
        if victim == "server":
            psutil.Process(owner.pid).children()[0].children()[0].kill()
        else:
            owner.send_signal(9 if victim == "owner" else 2)
        assert ("InfrastructureError" in owner.stderr.read()) == (victim == "server")
    wait_until(lambda: not is_locked(lock) and not list(temp.iterdir()))


def _what_remains(lock, secret, port):
    leave_daemon = daemon_holding(lock) + "return 1"
    crowd = """
        import threading
        for _ in range(300):
            threading.Thread(target=time.sleep, args=(10,)).start()
        time.sleep(10)
    """
    return f"""
        from pathlib import Path
        from tests.sandbox.support import is_locked
        missing, grant = sandbox.missing_guards(), dict(readable=({str(lock)!r},))
        result = run({leave_daemon!r}, **grant)
        assert result.score == 1 and not set(result.guards) & set(missing), result
        assert "cleanup" in missing or not is_locked(Path({str(lock)!r}))
        assert (run("open({str(secret)!r})").outcome == "scored") == ("files" in missing)
        if "network" not in missing:
            assert run("import socket; socket.socket().connect(('127.0.0.1', {port}))").outcome == "crashed"
            run("os.kill(os.getppid(), 9)")
        assert run("import multiprocessing as m; return m.Pool(2).map(abs, [-1])").score == 1
        assert run("while True: pass", timeout_s=0.1).outcome == "timeout"
        assert run("while time.process_time() < 0.05: pass").cpu_s >= 0.05
        assert run("bytearray(2**28)", memory_mb=64).outcome == "memory"
        assert run({crowd!r}).outcome == "crashed"
        print(*missing)
    """


@pytest.fixture
def what_remains(tmp_path, lock, sandbox):
    if sandbox.missing_guards():
        pytest.skip("starts from a system that has every guard")
    (secret := tmp_path / "secret").touch()
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield _what_remains(lock, secret, listener.getsockname()[1])


@pytest.mark.parametrize(
    ("without", "missing"),
    [
        (("unshare",), "private_shm"),
        (("landlock_create_ruleset",), ""),
        (("unshare", "landlock_create_ruleset"), "files signals private_shm"),
        (
            ("unshare", "landlock_create_ruleset", "prctl"),
            "files network syscalls signals cleanup private_shm",
        ),
    ],
)
def test_a_lesser_system_runs_with_the_guards_that_it_has(what_remains, lock, without, missing):
    if "cleanup" in missing:  # nothing would end that process
        what_remains = what_remains.replace("time.sleep(30)", "pass")
    assert subprocess.check_output(owner_command(what_remains, without), text=True).strip() == missing


@pytest.mark.skipif(not shutil.which("strace"), reason="strace stands in for an older kernel")
def test_the_first_version_of_landlock_is_enough_for_files(what_remains):
    older = ["strace", "-f", "--seccomp-bpf", "-o", os.devnull, "-e", "trace=landlock_create_ruleset"]
    older += ["-e", "inject=landlock_create_ruleset:retval=1:when=1"]
    missing = subprocess.check_output([*older, *owner_command(what_remains, ("unshare",))], text=True)
    assert missing.split() == ["signals", "private_shm"]


@pytest.mark.skipif(not shutil.which("strace"), reason="strace stands in for such a kernel")
def test_a_landlock_that_refuses_its_scope_for_signals_is_used_without_it(what_remains):
    rhel = ["strace", "-f", "--seccomp-bpf", "-o", os.devnull, "-e", "trace=landlock_create_ruleset"]
    rhel += ["-e", "inject=landlock_create_ruleset:error=EINVAL:when=2"]  # The first asks for the version.
    missing = subprocess.check_output([*rhel, *owner_command(what_remains, ("unshare",))], text=True)
    assert missing.split() == ["signals", "private_shm"]
