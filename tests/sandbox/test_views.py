"""On a kernel without Landlock, a mount namespace keeps programs from the user's files."""

import shutil
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from autoresearch_bench.core.evaluators import Limits
from autoresearch_bench.sandbox import Sandbox
from autoresearch_bench.sandbox.inside.linux import seccomp
from tests.sandbox.support import ECHO, OPENEVOLVE, problem, program

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs seccomp to take Landlock away")


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = tmp_path_factory.mktemp("a home")
    for name in "private", "granted", "site-packages/autoresearch_problems":
        (home / name).mkdir(parents=True)
        (home / name / "file.txt").write_text(name)
    (home / "link").symlink_to("private/../granted")
    return home


@pytest.fixture(scope="module")
def run(sandbox, home):
    if "private_shm" in sandbox.missing_guards():
        pytest.skip("needs namespaces")
    rules = [seccomp.Rule("landlock_create_ruleset", 38)]
    with (
        ThreadPoolExecutor(1, initializer=seccomp.install, initargs=[rules]) as thread,
        Sandbox() as older,
        pytest.MonkeyPatch.context() as patch,
    ):
        patch.syspath_prepend(home / "site-packages")

        def run(code, evaluator=None, **limits):
            limits = Limits(readable=(str(home / "link"),), **limits)
            code = program(code.replace("HOME", str(home)))
            return thread.submit(older.evaluate, evaluator or problem(), limits, code, 0).result()

        yield run


@pytest.mark.parametrize(
    "action",
    [
        "os.remove('HOME/private/file.txt')",
        "open('HOME/private/file.txt')",
        "open('/../..HOME/private/file.txt')",
        "open('/proc/1/rootHOME/private/file.txt')",
        "open('HOME/new.txt', 'w')",
        "open('HOME/granted/file.txt', 'a')",
        "os.remove('HOME/link/file.txt')",
        "open('HOME/site-packages/autoresearch_problems/file.txt')",
        "open(np.__file__, 'r+')",
        "open('/proc/self/comm', 'w')",
        "os.listdir('../problems')",
        "os.chroot('.')",
    ],
)
def test_only_permitted_files_can_be_reached(run, home, action):
    result = run(action)

    assert result.error.startswith(("PermissionError", "FileNotFoundError", "OSError"))
    assert "files" in result.guards
    assert len(list(home.glob("*/file.txt"))) == 3


def test_a_program_and_its_children_have_no_capability_to_leave_with(run):
    code = (
        "import subprocess; return subprocess.check_output(['grep', 'CapPrm', '/proc/self/status']).decode()"
    )

    assert int(run(code).metrics["output"].split()[1], 16) & ~4 == 0  # Root may still read.


def test_an_honest_program_and_its_evaluator_find_what_they_need(run):
    evaluator = problem(f"assert open('data.txt').read() == '42'\n{ECHO}", {"data.txt": "42"})
    code = """
        import multiprocessing, subprocess, scipy.linalg
        open("mine.txt", "w").write(open("HOME/link/file.txt").read())
        child = subprocess.check_output("python3 -c 'import numpy' && cat /dev/stdin < mine.txt", shell=True)
        return [child.decode(), multiprocessing.Pool(1).map(abs, [-1])]
    """

    assert run(code, evaluator).metrics == {"output": ["granted", [1]]}


def test_a_program_that_its_evaluator_calls_cannot_read_the_evaluators_files(run):
    source = "import runpy\ndef evaluate(path): return {'combined_score': runpy.run_path(path)['solve']()}"
    evaluator = problem(source, {"expected.json": "7"}, format=OPENEVOLVE)
    search = (
        "import glob; return 1 + len(glob.glob('/proc/*/cwd/expected.json') + glob.glob('../../*/*/exp*'))"
    )

    assert run(search, evaluator).score == 1


@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
def test_a_compiler_works(run):
    source = {"a.c": '#include <stdio.h>\nint main() { puts("7"); }'}
    evaluator = problem(ECHO, source, build="cc a.c", run="./a.out", candidate_files=("a.c",))

    assert run("", evaluator).metrics == {"output": "7\n"}


def test_a_gpu_grant_lets_threads_be_named_and_leaves_the_kernels_settings_read_only(run):
    code = "open('/proc/self/comm', 'w').write('cuda'); return os.statvfs('/proc/sys').f_flag & os.ST_RDONLY"

    assert run(code, gpus=1).metrics == {"output": 1}
