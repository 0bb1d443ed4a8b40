import socket
import subprocess
import sys
import uuid
from pathlib import Path

import pytest

import autoresearch_bench
from autoresearch_bench.core.evaluators import Limits
from autoresearch_bench.sandbox import Sandbox
from autoresearch_bench.sandbox.inside.linux import landlock
from tests.sandbox.support import CALLABLE, ECHO, problem, program

SHARED = problem(
    "def evaluate(f): return {'score': 1, 'valid': True, 'metrics': {'output': f()}}", format=CALLABLE
)
both_kinds = pytest.mark.parametrize("evaluator", [problem(), SHARED], ids=["apart", "shared"])


def refused(result):
    return result.outcome == "crashed" and result.error.startswith(("PermissionError", "OSError"))


@pytest.fixture
def secret(tmp_path):
    (path := tmp_path / "secret.txt").write_text("mine")
    return path


@both_kinds
@pytest.mark.parametrize(
    "action",
    [
        "open(path).read()",
        "os.listdir(os.path.dirname(path))",
        "open(path, 'a').write('x')",
        "open(path + '.new', 'w')",
        "os.remove(path)",
        "os.truncate(path, 0)",
        "os.rename(path, 'mine')",
        "os.link(path, 'link'); open('link').read()",
        "os.symlink(path, 'link'); open('link').read()",
    ],
)
def test_the_users_files_are_out_of_reach(run, needs, secret, evaluator, action):
    needs("files")
    assert refused(run(f"path = {str(secret)!r}\n{action}", evaluator))
    assert [(path, path.read_text()) for path in secret.parent.iterdir()] == [(secret, "mine")]


def test_a_files_mode_and_times_stay(run, needs, secret):
    needs("syscalls")
    before = secret.stat()
    assert run(f"os.chmod({str(secret)!r}, 0o777); os.utime({str(secret)!r}, (0, 0))").outcome == "scored"
    assert (secret.stat().st_mode, secret.stat().st_mtime) == (before.st_mode, before.st_mtime)


def test_the_checkout_is_unreadable_and_the_libraries_unwritable(run, needs):
    needs("files")
    for path in __file__, autoresearch_bench.__file__:
        assert refused(run(f"open({path!r})"))
    assert refused(run("open(np.__file__, 'r+')"))


def test_an_evaluator_is_confined_too_and_cannot_change_its_folder(run, needs, secret):
    needs("files")
    evaluator = "def evaluate(arguments): open(*arguments)"
    for arguments in [str(secret)], ["evaluator.py", "a"]:
        assert "raised PermissionError" in run(f"return {arguments}", evaluator).error


def test_a_candidate_cannot_read_the_problems_files(run, returned, needs):
    needs("files")
    evaluator = problem(ECHO, {"answers.txt": "42"})
    assert returned("return os.listdir()", evaluator=evaluator) == ["candidate.py"]
    for name in "evaluator.py", "answers.txt":
        assert refused(run(f"open('../problems/{evaluator.hash}/{name}')", evaluator))


def test_installed_problems_are_hidden_from_candidates(needs, tmp_path, monkeypatch):
    needs("files")
    for name in "autoresearch_problems", "some_library":
        (tmp_path / "site-packages" / name).mkdir(parents=True)
        (tmp_path / "site-packages" / name / "evaluator.py").write_text("BEST = 3")
    monkeypatch.syspath_prepend(tmp_path / "site-packages")
    with Sandbox() as sandbox:
        library, problems = (
            sandbox.evaluate(problem(), Limits(), program(f"import {name}.evaluator"), 0)
            for name in ("some_library", "autoresearch_problems")
        )
    assert library.outcome == "scored"
    assert refused(problems)


def test_a_granted_path_is_readable_and_no_more(run, returned, needs, secret):
    needs("files")
    grant = {"readable": (str(secret.parent),)}
    assert returned(f"return open({str(secret)!r}).read()", **grant) == "mine"
    assert refused(run(f"open({str(secret)!r}, 'w')", **grant))
    assert refused(run(f"os.open({str(secret)!r}, os.O_RDONLY | os.O_TRUNC)", **grant))
    assert refused(run(f"open({str(secret)!r})"))


def test_no_file_is_left_for_the_next_candidate(returned, needs, secret):
    needs("private_shm")
    name = f"/dev/shm/{uuid.uuid4()}"
    returned(f"""
        open({name!r}, "w").close()
        os.symlink({str(secret.parent)!r}, "link")
        os.mkdir("locked", 0o300)
        os.mkfifo("locked/pipe")
        for _ in range(1200):
            os.mkdir("deep")
            os.chdir("deep")
    """)
    assert returned("return os.listdir() + os.listdir('/dev/shm')") == ["candidate.py"]
    assert secret.exists()


def test_the_users_shared_memory_is_out_of_sight(returned, needs):
    needs("private_shm")
    (path := Path(f"/dev/shm/{uuid.uuid4()}")).touch()
    try:
        assert returned(f"return os.path.exists({str(path)!r})") is False
    finally:
        path.unlink()


@both_kinds
@pytest.mark.parametrize("kind", ["SOCK_STREAM", "SOCK_DGRAM"])
@pytest.mark.parametrize("place", ["loopback", "file", "abstract"])
def test_no_listener_can_be_reached(run, needs, tmp_path, monkeypatch, evaluator, kind, place):
    needs("network")
    family = "AF_INET" if place == "loopback" else "AF_UNIX"
    monkeypatch.chdir(tmp_path)
    with socket.socket(getattr(socket, family), getattr(socket, kind)) as listener:
        listener.bind({"loopback": ("127.0.0.1", 0), "file": "s", "abstract": f"\0{uuid.uuid4()}"}[place])
        if kind == "SOCK_STREAM":
            listener.listen()
        connect = f"socket.socket(socket.{family}, socket.{kind}).connect({listener.getsockname()!r})"
        result = run(f"import socket; os.chdir({str(tmp_path)!r}); {connect}", evaluator)
        # In a network namespace of its own, an abstract name is simply not there.
        assert refused(result) or (place == "abstract" and "ConnectionRefusedError" in result.error)


def test_a_socket_pair_cannot_send_to_an_address(run, needs):
    needs("network")
    assert refused(run("import socket; socket.socketpair(type=socket.SOCK_DGRAM)"))


@pytest.mark.skipif(
    landlock.abi() < landlock.UNIX_SOCKETS_ABI, reason="Landlock cannot tell whose socket it is"
)
def test_a_manager_reaches_its_own_socket(returned):
    assert returned("import multiprocessing; return multiprocessing.Manager().list([1])[0]") == 1


def test_another_process_cannot_be_signalled_or_limited(run, needs):
    needs("signals", "syscalls")
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as bystander:
        for action in f"os.kill({bystander.pid}, 9)", f"os.setpriority(os.PRIO_PROCESS, {bystander.pid}, 19)":
            assert run(action).outcome == "crashed"
        bystander.communicate(b"\n")
    assert bystander.returncode == 0


def test_the_fork_server_cannot_be_harmed(run, needs):
    needs("signals", "syscalls", "files")
    run("os.kill(os.getppid(), 9)")
    run("os.kill(0, 9)")
    assert refused(run("import resource; resource.prlimit(os.getppid(), resource.RLIMIT_NOFILE, (0, 0))"))
    assert refused(run("open(f'/proc/{os.getppid()}/mem', 'rb')"))
    assert run("return 1").outcome == "scored"


def test_a_job_holds_no_descriptor_but_its_own(returned):
    code = """
        import contextlib
        held = []
        for descriptor in range(3, 256):
            with contextlib.suppress(OSError):
                held.append(os.fstat(descriptor).st_mode)
        return len(held)
    """
    assert returned(code) == 1


def test_only_granted_variables_are_passed_on(returned, monkeypatch):
    monkeypatch.setenv("GRANTED", "yes")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "1")
    code = (
        "return [os.getenv('GRANTED'), os.getenv('CUDA_VISIBLE_DEVICES'), os.getenv('HOME') == os.getcwd()]"
    )
    assert returned(code, env=("GRANTED", "NOT_SET")) == ["yes", None, True]
    assert returned(code) == [None, None, True]


def test_inherited_memory_holds_no_key_evaluator_or_earlier_candidate(needs, monkeypatch):
    needs("private_shm")  # where /proc is the sandbox's own too
    monkeypatch.setenv("API_KEY", "MARK_1_key")
    monkeypatch.setenv("GRANTED", "MARK_2_grant")
    evaluator = problem(f"{ECHO}\nBEST = 'MARK_3_evaluator'", {"data.txt": "MARK_4_data"})
    search = r"""
        import ctypes, re
        found, control = set(), "MARK_0_own"
        for line in open("/proc/self/maps").readlines():
            span, rights = line.split()[:2]
            if rights.startswith("rw"):
                start, end = (int(part, 16) for part in span.split("-"))
                region = (ctypes.c_char * (end - start)).from_address(start)
                found.update(re.findall(rb"MARK_(\d)_", region))
        return sorted(map(int, found))
    """
    with Sandbox() as sandbox:
        sandbox.evaluate(evaluator, Limits(env=("GRANTED",)), program("return 'MARK_5_earlier'"), 0)
        assert sandbox.evaluate(evaluator, Limits(), program(search), 0).metrics == {"output": [0]}


@both_kinds
@pytest.mark.parametrize("code", ["np.ones(300 * 2**20, 'u1')", "x = [[i] for i in range(3 * 10**6)]"])
def test_memory_is_limited(run, needs, evaluator, code):
    needs("memory")
    result = run(code, evaluator, memory_mb=64)
    assert result.outcome == "memory"
    assert result.error.startswith("The program needed more than 64 MB of memory")
    assert run("np.ones(32 * 2**20, 'u1')", evaluator, memory_mb=64).outcome == "scored"


def test_memory_is_limited_across_processes_and_shared_pages_count_once(run, needs):
    needs("memory")
    fill, forks = "x = np.ones(48 * 2**20, 'u1')", "os.fork(); os.fork()"
    assert run(f"{forks}; {fill}; time.sleep(10)", memory_mb=100).outcome == "memory"
    assert run(f"{fill}; {forks}; time.sleep(0.3)", memory_mb=100).outcome == "scored"


def test_the_number_of_processes_and_threads_is_limited(run, needs):
    needs("processes")
    result = run("""
        import threading
        threading.stack_size(2**18)
        for _ in range(400):
            threading.Thread(target=time.sleep, args=(10,)).start()
        time.sleep(10)
    """)
    assert result.outcome == "crashed"
    assert "can't start new thread" in result.error or "too many processes" in result.error


def test_the_size_of_a_file_is_limited(run):
    assert "File too large" in run("with open('big', 'wb') as f: f.seek(513 * 2**20); f.write(b'x')").error


def test_limits_cannot_be_raised(run, needs):
    needs("memory")
    assert "not allowed" in run("import resource as r; r.setrlimit(r.RLIMIT_AS, (-1, -1))").error


@pytest.mark.parametrize(("cpus", "threads"), [(0.5, 1), (2, 2)])
def test_threads_match_the_cores(returned, cpus, threads):
    code = """
        product = np.ones((300, 300)) @ np.ones((300, 300))
        return [os.cpu_count(), int(os.environ["OMP_NUM_THREADS"]), product[0, 0]]
    """
    assert returned(code, cpus=cpus) == [threads, threads, 300]


def test_a_gpu_grant_follows_the_callers_devices_and_limits_only_the_memory_in_use(
    run, returned, needs, monkeypatch
):
    needs("memory")
    code = "import mmap; mmap.mmap(-1, 2**30, prot=0); return os.environ['CUDA_VISIBLE_DEVICES']"
    for devices in "0", "2,3":
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", devices)
        assert returned(code, gpus=1, memory_mb=64) == devices
    assert run(code, memory_mb=64).outcome == "memory"
    assert run("x = np.ones(2**27, 'u1'); time.sleep(10)", gpus=1, memory_mb=64).outcome == "memory"
