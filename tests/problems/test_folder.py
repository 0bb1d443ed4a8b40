import shutil
from dataclasses import replace

import pytest

from autoresearch_bench.config.settings import EvaluationConfig
from autoresearch_bench.core.errors import BenchError
from autoresearch_bench.core.evaluators import Limits
from autoresearch_bench.problems.catalog import BUILT_IN
from autoresearch_bench.sandbox import Sandbox
from tests.problems.folders import LIBRARY_FORMAT, OPENEVOLVE_FORMAT, by_id, load


def test_both_formats_run_with_their_helpers_and_data(tmp_path):
    ours, theirs = load(tmp_path / "a", LIBRARY_FORMAT), load(tmp_path / "my search", OPENEVOLVE_FORMAT)
    with Sandbox() as sandbox:
        scores = [sandbox.evaluate(p.evaluator, p.limits, p.initial_program, 0).score for p in (ours, theirs)]
    assert scores == [18, 1.5]
    assert (ours.id, ours.maximize, ours.reference, ours.cautions) == ("guess", False, 0.001, ())
    assert (theirs.id, theirs.maximize, theirs.description) == ("my search", True, "Make f large.")
    assert theirs.limits.timeout_s == 45
    assert theirs.cautions == ()
    shared = load(tmp_path / "my search", {}, isolation="shared")
    assert (shared.evaluator.isolation, shared.cautions) == ("shared", ())


def test_loading_runs_none_of_the_problems_code(tmp_path):
    code = f"open({str(tmp_path / 'ran')!r}, 'w')\n"
    load(tmp_path, LIBRARY_FORMAT | {"evaluator.py": code, "initial_program.py": code})
    assert not (tmp_path / "ran").exists()


def test_a_copy_of_a_built_in_folder_works(tmp_path):
    shutil.copytree(BUILT_IN / "knapsack", tmp_path / "copy")
    assert load(tmp_path / "copy", {}) == replace(by_id("knapsack"), id="folder/knapsack")


@pytest.mark.parametrize("files", [LIBRARY_FORMAT, OPENEVOLVE_FORMAT])
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-32", "cp1252"])
def test_how_the_files_were_saved_does_not_matter(tmp_path, files, encoding):
    saved = {name: text.replace("\n", "\r\n").encode(encoding) for name, text in files.items()}
    saved |= {name: text for name, text in files.items() if name.startswith("data/")}
    assert load(tmp_path / "mes problèmes/p", saved) == load(tmp_path / "p", files)


def test_the_evaluator_reads_its_data_byte_for_byte(tmp_path):
    data = b"a\r\nb\rc\xe9"
    evaluator = (
        "from pathlib import Path\ndef evaluate(output, **_):\n"
        f"    same = (Path(__file__).parent / 'data/target.txt').read_bytes() == {data!r}\n"
        "    return {'score': int(same), 'valid': True}\n"
    )
    problem = load(tmp_path, LIBRARY_FORMAT | {"evaluator.py": evaluator, "data/target.txt": data})
    with Sandbox() as sandbox:
        assert sandbox.evaluate(problem.evaluator, problem.limits, problem.initial_program, 0).score == 1


@pytest.mark.parametrize("ending", ["", "\n\n  \n"])
def test_how_code_ends_does_not_matter(tmp_path, ending):
    code = {name: text.rstrip() + ending for name, text in LIBRARY_FORMAT.items() if name.endswith(".py")}
    assert load(tmp_path / "a", LIBRARY_FORMAT | code) == load(tmp_path / "b", LIBRARY_FORMAT)


def test_a_coding_line_is_honoured(tmp_path):
    program = "# -*- coding: koi8-r -*-\nname = 'Жук'\n"
    problem = load(tmp_path, LIBRARY_FORMAT | {"initial_program.py": program.encode("koi8-r")})
    assert problem.initial_program == program.replace("koi8-r", "utf-8")


@pytest.mark.parametrize(
    ("declared", "saved"), [("utf-8", "cp1252"), ("latin-1", "utf-16"), ("ascii", "utf-8"), ("none", "utf-8")]
)
def test_a_coding_line_that_cannot_be_true_is_passed_over(tmp_path, declared, saved):
    program = "# coding: {}\nname = 'é'\n"
    problem = load(tmp_path, LIBRARY_FORMAT | {"initial_program.py": program.format(declared).encode(saved)})
    assert problem.initial_program == program.format("utf-8")


def test_how_the_spec_is_spelt_does_not_matter(tmp_path):
    spec = (
        "name: guess\nmaximize: 'False'\ntimeout_seconds: '5'\nknown_best_score: 1e-3\ntags: one\nsource:\n"
        "parameters:\n  n: '3'\n  scale: '1e-3'\n  primes: ['3', 5]\n"
    )
    assert load(tmp_path / "a", LIBRARY_FORMAT | {"spec.yaml": spec}) == load(tmp_path / "b", LIBRARY_FORMAT)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"spec.yaml": "name: a\nmaximise: false"}, "spec.yaml, line 2: .*Did you mean `maximize`"),
        ({"spec.yaml": "timeout: 5"}, "Did you mean `timeout_seconds`"),
        ({"spec.yaml": "name: a\nname: b"}, "line 2: `name` is already set"),
        ({"spec.yaml": "parameters:\n\tn: 1"}, "line 2: .*tab"),
        ({"spec.yaml": "timeout_seconds: 0,8"}, "line 1: .*ambiguous"),
        ({"spec.yaml": "parameters:\n  n: 0,8"}, "line 2: the parameter `n` is 0,8, which is ambiguous"),
        ({"spec.yaml": "parameters:\n  day: 2024-01-01"}, "line 2: .*quotes"),
        ({"spec.yaml": "maximize:"}, "line 1: `maximize`"),
        ({"spec.yaml": ""}, "spec.yaml is empty"),
        ({"spec.yaml": "maximize: perhaps"}, "line 1: `maximize`"),
        ({"spec.yaml": "harness: run.py"}, "line 1: .*no file run.py"),
        ({"spec.yaml": "harness: ../run.py"}, "line 1: .*no file"),
        ({"evaluator.py": None}, "has no evaluator.py. Add one"),
        ({"evaluator.py": None, "inner/evaluator.py": ""}, "Did you mean .*inner"),
        (
            {"evaluator.py": None, "a/evaluator.py": "", "b/prob.py": "BaseProblem", "c/notes.txt": ""},
            r"holds 2. Name one, such as .*/a, or all of them as '.*/\*'",
        ),
        ({"evaluator.py": "x = 1\ndef evaluate(:"}, "evaluator.py, line 2: not valid Python"),
        ({"evaluator.py": b"\x7fELF\x02\x00\x00"}, "evaluator.py is not text"),
    ],
)
def test_a_fault_is_named_with_its_place(tmp_path, changes, message):
    with pytest.raises(BenchError, match=message):
        load(tmp_path, LIBRARY_FORMAT | changes)


def test_a_path_that_is_no_folder(tmp_path):
    (tmp_path / "file").touch()
    for name, message in [
        ("file", "is a file"),
        ("none", "does not exist"),
        ("x" * 5000, "too long|not exist"),
    ]:
        with pytest.raises(BenchError, match=message):
            load(tmp_path / name, {})


@pytest.mark.parametrize(
    ("key", "advice"),
    [
        ("minimise: true", "`maximize: false`"),
        ("minimize: true", "`maximize: false`"),
        ("direction: min", "`maximize: false`"),
        ("time_limit: 5", "Did you mean `timeout_seconds`"),
        ("test_parameter: {n: 4}", "Did you mean `test_parameters`"),
        ("instance: inputs", "Did you mean `instances`"),
        ("author: me", "must begin with `x-`"),
        ("5: five", "must begin with `x-`"),
    ],
)
def test_an_unknown_key_is_refused(tmp_path, key, advice):
    with pytest.raises(BenchError, match=f"line 2: `{key.partition(':')[0]}` is not a setting.*{advice}"):
        load(tmp_path, LIBRARY_FORMAT | {"spec.yaml": f"name: a\n{key}"})


def test_a_folders_own_keys_and_the_librarys_change_nothing(tmp_path):
    spec = LIBRARY_FORMAT["spec.yaml"] + "x-author: me\nevaluator_path: ../evaluator.py\n"
    assert load(tmp_path / "a", LIBRARY_FORMAT | {"spec.yaml": spec}) == load(tmp_path / "b", LIBRARY_FORMAT)


def test_the_program_and_the_prompt_are_optional(tmp_path):
    files = {"evaluator.py": "", "spec.yaml": "description: Be brief.\nparameters: {n: 2}"}
    problem = load(tmp_path / "bare", files)
    assert (problem.id, problem.description) == ("bare", "Be brief.")
    assert problem.initial_program.startswith("def solve(n):")


def test_named_variants(tmp_path):
    files = LIBRARY_FORMAT | {"initial_programs/fast.py": "x = 1\n", "initial_prompts/short.md": "Go."}
    problem = load(tmp_path, files, initial_program="fast.py", initial_prompt="Short")
    assert (problem.initial_program, problem.description) == ("x = 1\n", "Go.")
    with pytest.raises(BenchError, match=r"no initial_program named `slow`\. Choose from: default, fast"):
        load(tmp_path, files, initial_program="slow")


@pytest.mark.parametrize(
    ("spec", "argument", "takes"),
    [
        (None, "file", "openevolve"),
        (None, "output", "output"),
        ("cpus: 2", "program_path", "openevolve"),
        ("cpus: 2", "path", "output"),
        ("output_type: Callable", "output", "callable"),
    ],
)
def test_what_the_evaluator_takes(tmp_path, spec, argument, takes):
    files = {
        "spec.yaml": spec,
        "evaluator.py": f"def evaluate({argument}): ...",
        "initial_program.py": "pass",
    }
    assert load(tmp_path, files).evaluator.format.kind == takes


def test_the_format_can_be_named(tmp_path):
    files = OPENEVOLVE_FORMAT | {"spec.yaml": "cpus: 2", "evaluator.py": "def evaluate(path): ..."}
    assert load(tmp_path, files, format="openevolve").description == "Make f large."
    with pytest.raises(BenchError, match=r"no problem format `other`.*autoresearch, .*openevolve, shinka"):
        load(tmp_path, files, format="other")
    with pytest.raises(BenchError, match=r"problem\.format is set"):
        by_id("knapsack", format="openevolve")


def test_limits_come_from_the_spec_and_yield_to_the_settings(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    spec = (
        "timeout_seconds: 7\nevaluator_timeout_seconds: 8\ncpus: 2\ngpus: 1\nresources: {a: 1}\n"
        "readable: ../weights\nenv: A\n"
    )
    files, weights = LIBRARY_FORMAT | {"spec.yaml": spec}, str(tmp_path / "weights")
    assert load(tmp_path / "p", files).limits == Limits(7, 8, 4096, 2, 1, {"a": 1}, (weights,), ("A",))
    evaluation = EvaluationConfig(timeout_s=1, evaluator_timeout_s=2, memory_mb=99)
    changed = load(
        tmp_path / "p", files, evaluation, cpus=3, gpus=0, resources={"b": 2}, readable="x", env="B"
    )
    assert changed.limits == Limits(1, 2, 99, 3, 0, {"a": 1, "b": 2}, (weights, f"{tmp_path}/x"), ("A", "B"))
