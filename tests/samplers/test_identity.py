"""A sampler's hash follows the code that it runs, and nothing else."""

import importlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import autoresearch_bench
from autoresearch_bench.config.settings import SamplerConfig
from autoresearch_bench.samplers.code_hash import source_hash
from autoresearch_bench.samplers.identity import sampler_hash
from tests.support.installed import install_package

OURS = "autoresearch_bench.samplers."
MINE = """\
from autoresearch_bench import Proposal, Sampler

class Mine(Sampler):
    def ask(self, rng):
        return Proposal([self.initial], instructions="Go on.")
"""
TIDIED = '''\
\ufeff"""A module's docstring."""
from autoresearch_bench import (Sampler,
    Proposal)  # A comment.
class Mine(Sampler):
  """A class's docstring."""
  def ask(self, rng,):
    'A method\\'s docstring.'
    return (Proposal([self.initial,], instructions='Go' " on."))
'''.replace("\n", "\r\n")


def hash_of(target="mine.Mine", **arguments):
    return sampler_hash(SamplerConfig(_target_=target, **arguments))


def hashes_in_a_new_process(*targets, path="", setup=""):
    script = (
        f"{setup}\nfrom autoresearch_bench.config.settings import SamplerConfig\n"
        "from autoresearch_bench.samplers.identity import sampler_hash\n"
        f"print(*(sampler_hash(SamplerConfig(_target_=target)) for target in {targets}))"
    )
    env = os.environ | {"PYTHONPATH": str(path), "PYTHONDONTWRITEBYTECODE": "1"}
    return subprocess.check_output([sys.executable, "-c", script], env=env, text=True).split()


def test_comments_docstrings_and_layout_do_not_count(write_module):
    def hash_with(source):
        write_module("mine", source)
        return hash_of()

    assert hash_with(MINE) == hash_with(TIDIED) != hash_with(MINE.replace("Go on", "Go  on"))


def test_code_that_differs_has_different_hashes():
    sources = [
        *("x = 1", "x = 1.0", "x = True", "x = '1'", "x = b'1'", "x = None", "x = 'None'", "y = 1", "x == 1"),
        *("x = [a, [b]]", "x = [[a], b]", "x = [a, b]", "x = [b, a]", "x = {**a}", "x = {None: a}"),
        *("x = a[b:]", "x = a[:b]", "x = f'{a}'", "x = f'{a!r}'", "x = f'{a:3}'", "x = f'{a}3'", "x = f'a'"),
        *("if a:\n b\n c", "if a:\n b\nc", "if a:\n b\nelse:\n c", "import a", "import a as b"),
        *("from a import b", "from .a import b", "from c import b", "broken(", "broken(("),
    ]
    assert len({source_hash(source.encode()) for source in sources}) == len(sources)


def test_the_hash_is_the_same_on_every_python():
    """These are the constructs whose syntax trees differ between 3.10 and 3.13."""
    source = """\
class A(B, metaclass=C):
    async def f(self, a, /, *, b, c=None) -> "é\U0001fae8":
        return f"{a=} {b!r:>{c}} {{{a:.3f}}}" "x" f"{a:{b}{c}}" f"{a:}"
"""
    assert source_hash(source.encode()) == "d729f7e415a9119f"


@pytest.mark.parametrize(
    ("statement", "helper"),
    [
        ("import helper", "helper"),
        ("from helper import *", "helper"),
        ("def later():\n    import helper", "helper"),
        ("import between", "helper"),
        ("from tools import helper", "tools.helper"),
        ("def later():\n    import tools.deep.helper", "tools.deep.helper"),
        ("def later():\n    from tools.relative import N", "tools.helper"),
    ],
)
def test_a_helper_module_counts_as_parsed(write_module, statement, helper):
    def hash_with(source):
        write_module(helper, source)
        return hash_of()

    write_module("mine", f"{MINE}{statement}\n")
    write_module("between", "import mine, helper")
    write_module("tools.relative", "from .helper import N")
    assert hash_with("N = 1") == hash_with("N = 1  # One.") != hash_with("N = 2")


def test_a_helper_counts_the_same_before_it_is_imported(write_module):
    write_module("tools.helper", "N = 1")
    write_module("mine", f"{MINE}def later():\n    from tools import helper\n")
    before = hash_of()
    assert "tools" not in sys.modules
    sys.modules["mine"].later()
    assert hash_of() == before


def test_modules_that_are_not_imported_and_libraries_do_not_count(write_module, tmp_path, monkeypatch):
    def hash_with(source):
        monkeypatch.syspath_prepend(install_package(tmp_path, "library", {"library.py": source}, {}))
        write_module("unrelated", source)
        return hash_of()

    write_module("mine", f"{MINE}def later():\n    import library, absent, json\n")
    assert hash_with("N = 1") == hash_with("N = 2")


@pytest.mark.parametrize("helper", ["plug/helper.py", "helper.py"])
def test_an_installed_samplers_own_modules_count(tmp_path, helper):
    def hash_with(source):
        files = {"plug/__init__.py": f"{MINE}import {helper[:-3].replace('/', '.')}\n", helper: source}
        return hashes_in_a_new_process("plug.Mine", path=install_package(tmp_path, "plug", files, {}))

    assert hash_with("N = 1") != hash_with("N = 2")


def test_the_hash_is_of_the_code_that_was_imported(write_module):
    write_module("helper", "N = 1")
    write_module("mine", f"import helper\n{MINE}")
    before = hash_of()
    Path("helper.py").write_text("N = 22")
    assert hash_of() == before
    importlib.reload(sys.modules["helper"])
    assert hash_of() != before


def test_the_sampler_inside_another_counts(write_module):
    def hash_with(source):
        write_module("mine", source)
        return hash_of(f"{OURS}HalvingSampler", inner={"_target_": "mine.Mine"})

    assert hash_with(MINE) == hash_with(TIDIED) != hash_with(MINE.replace("Go", "Carry"))
    assert hash_of(optimiser={"_target_": "absent.Adam"}) == hash_of()


def test_an_edit_to_this_package_changes_only_the_samplers_that_run_it(tmp_path):
    package = tmp_path / "autoresearch_bench"
    shutil.copytree(Path(autoresearch_bench.__file__).parent, package)
    (tmp_path / "mine.py").write_text(MINE)
    (tmp_path / "child.py").write_text(f"from {OURS[:-1]} import IslandsSampler as B\nclass Child(B): pass\n")
    (tmp_path / "driver.py").write_text(f"{MINE}INNER = {{'_target_': '{OURS}IterativeSampler'}}\n")
    targets = [f"{OURS}IterativeSampler", f"{OURS}IslandsSampler", "mine.Mine", "child.Child", "driver.Mine"]
    history = [hashes_in_a_new_process(*targets, path=tmp_path)]

    def changed_by(edit, *files):
        for file in files:
            (package / file).write_text(edit((package / file).read_text()))
        history.append(hashes_in_a_new_process(*targets, path=tmp_path))
        return [name for name, old, new in zip(targets, *history[-2:], strict=True) if old != new]

    def downhill(text):
        return text.replace("trial.fitness >", "trial.fitness <")

    def extended(text):
        return f"{text}\nUNUSED = 1\n"

    elsewhere = ["__init__.py", "core/trials.py", "config/settings.py", "samplers/builtin/eoh.py", "api.py"]
    assert changed_by(extended, *elsewhere) == []
    assert changed_by(downhill, "samplers/builtin/iterative.py") == [targets[0], "driver.Mine"]
    assert changed_by(extended, "samplers/builtin/open_trials.py") == [targets[1], "child.Child"]


def test_a_class_without_a_file_is_hashed_with_the_functions_and_modules_that_it_uses(tmp_path):
    def hash_with(source, helper="N = 1"):
        (tmp_path / "helper.py").write_text(helper)
        return hashes_in_a_new_process("__main__.Mine", path=tmp_path, setup=source)

    source = "import helper\ndef text():\n    return 'a' * helper.N\n" + MINE.replace('"Go on."', "text()")
    documented = source.replace("rng):\n", 'rng):\n        """Asks."""\n        # A comment.\n')
    first = hash_with(source)
    assert hash_with(documented) == first
    assert first not in (hash_with(source.replace("'a'", "'b'")), hash_with(source, helper="N = 2"))
