"""What a command can reach. Every file and server that it tries is the test's own."""

import errno
import shutil
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from autoresearch_bench import BenchError
from autoresearch_bench.sandbox.inside.linux import landlock, seccomp
from tests.support.machine import without

pytestmark = pytest.mark.skipif(not landlock.abi(), reason="needs Landlock")


@pytest.mark.parametrize("lacks", ["", "landlock_create_ruleset"])
def test_it_reaches_only_the_gateway_and_its_own_folder(go, server, reported, tmp_path, monkeypatch, lacks):
    monkeypatch.setenv("OPENAI_API_KEY", "the-real-key")
    server.key = "the-real-key"
    for name in "private.txt", "granted.txt":
        (tmp_path / name).write_text("text")
    script = f"""
        import socket
        os.chdir({str(tmp_path)!r})
        attempts = {{
            "user's file": lambda: open("private.txt"),
            "evaluator": lambda: open("toy/evaluator.py"),
            "journal": lambda: open("sweep/run/journal.jsonl"),
            "write outside": lambda: open("sweep/run/new.txt", "w"),
            "write granted": lambda: open("granted.txt", "w"),
            "model server": lambda: socket.create_connection(("127.0.0.1", {server.port})),
            "unix socket": lambda: socket.socket(socket.AF_UNIX).connect("service"),
            "datagram": lambda: socket.socket(type=socket.SOCK_DGRAM),
            "read granted": lambda: open("granted.txt"),
            "write inside": lambda: open("sweep/run/workspace/new.txt", "w"),
            "gateway": lambda: ask("return 1"),
        }}
        worked = []
        for name, attempt in attempts.items():
            try:
                attempt()
                worked.append(name)
            except OSError:
                pass
        os.chdir(os.environ["HOME"])
        report(worked=worked, environment=dict(os.environ))
    """
    monkeypatch.chdir(tmp_path)
    with socket.create_server("service", family=socket.AF_UNIX):
        settings = "sampler.readable=granted.txt", "model.api_key_env=OPENAI_API_KEY", "sampler.agent=true"
        result = without(lacks, lambda: go(script, *settings))

    assert reported()["worked"] == ["read granted", "write inside", "gateway"]
    assert "the-real-key" not in str(reported()["environment"])
    assert {"files", "syscalls", "cleanup"} <= set(result["framework"]["guards"])


@pytest.mark.skipif(not shutil.which("gcc"), reason="needs gcc")
def test_it_can_run_what_it_compiles(go, reported):
    script = """
        Path("a.c").write_text("int main() { return 7; }")
        report(status=subprocess.run("gcc a.c && ./a.out", shell=True).returncode)
    """

    go(script)

    assert reported()["status"] == 7


@pytest.mark.parametrize(("is_agent", "consent"), [(True, "sampler"), (False, "evaluation")])
def test_without_the_files_guard_it_needs_consent(go, server, capsys, is_agent, consent):
    def on_an_old_kernel():
        # The filter binds only this thread, and the processes that it starts.
        seccomp.install([seccomp.Rule(name, errno.ENOSYS) for name in ("landlock_create_ruleset", "unshare")])
        script, agent = "leave_a_daemon()\nclimb()", [f"sampler.agent={is_agent}", "budget.calls=1"]
        with pytest.raises(BenchError, match=r"read and change your files.*sampler.allow_unconfined=true"):
            go(script, *agent)
        assert server.requests == []
        return go(script, *agent, f"{consent}.allow_unconfined=true")

    with ThreadPoolExecutor(1) as thread:
        result = thread.submit(on_an_old_kernel).result()

    assert (result["ended_by"], result["framework"]["guards"]) == ("calls", ["syscalls", "cleanup"])
    assert "cannot confine `command`" in capsys.readouterr().err


def test_without_namespaces_only_an_agent_needs_consent(go):
    def as_in_docker():
        seccomp.install([seccomp.Rule("unshare", errno.EPERM)])
        with pytest.raises(BenchError, match=r"reach other hosts.*allow_unconfined=true"):
            go("climb()", "budget.calls=1", "sampler.agent=true")
        return go("climb()", "budget.calls=1")

    with ThreadPoolExecutor(1) as thread:
        assert thread.submit(as_in_docker).result()["ended_by"] == "calls"
