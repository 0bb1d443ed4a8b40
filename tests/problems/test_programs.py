"""The keys of spec.yaml that say how a program is run."""

import pytest

from autoresearch_bench.core.errors import BenchError
from tests.problems.folders import OPENEVOLVE_FORMAT, by_id, load

CPP = {
    "spec.yaml": "instances: inputs\n",
    "evaluator.py": "def inputs(): return ['1']\ndef evaluate(output): ...\n",
    "initial_program.cpp": "int main() {}\n",
    "initial_programs/fast.cpp": "int main() { return 0; }\n",
    "lib/util.h": "#pragma once\n",
}
PYTHON = CPP | {"initial_program.py": "def solve(text): ...\n", "helper.py": "K = 1\n"}


def with_keys(files, keys):
    return files | {"spec.yaml": f"{files['spec.yaml']}{keys}\n"}


def test_the_suffix_gives_the_language_and_its_commands(tmp_path):
    problem = load(
        tmp_path, CPP | {"initial_program.o": "", "initial_program.old.c": ""}, initial_program="fast"
    )
    assert problem.initial_program == CPP["initial_programs/fast.cpp"]
    assert (problem.evaluator.program_file, problem.evaluator.run) == ("candidate.cpp", "./candidate")
    assert problem.evaluator.build.startswith("g++ ")


def test_python_goes_before_another_language(tmp_path):
    evaluator = load(tmp_path, PYTHON).evaluator
    assert (evaluator.suffix, evaluator.build, evaluator.run) == (".py", None, None)


def test_a_command_makes_any_suffix_a_language(tmp_path):
    files = CPP | {"initial_program.cpp": None, "initial_program.awk": "{ print }\n"}
    problem = load(tmp_path, with_keys(files, "run: awk -f candidate.awk"))
    assert (problem.initial_program, problem.evaluator.suffix) == ("{ print }\n", ".awk")


def test_an_evaluator_that_takes_a_path_builds_the_program_itself(tmp_path):
    files = OPENEVOLVE_FORMAT | {"initial_program.py": None, "initial_program.cpp": "int main() {}\n"}
    evaluator = load(tmp_path, files).evaluator
    assert (evaluator.suffix, evaluator.build, evaluator.run) == (".cpp", None, None)


def test_the_hash_follows_what_can_change_a_score(tmp_path):
    base = with_keys(CPP, "candidate_files: lib")
    changes = [
        base,
        CPP,
        base | {"lib/util.h": "#define N 2\n"},
        with_keys(base, "build: g++ -O0 -o candidate candidate.cpp"),
        with_keys(base, "run: ./candidate --fast"),
        base | {"spec.yaml": "candidate_files: lib\n"},
    ]
    hashes = [load(tmp_path / str(n), files).evaluator.hash for n, files in enumerate(changes)]
    assert len(set(hashes)) == len(changes)
    same = with_keys(base, "anytime: true") | {"initial_program.cpp": "int main() { /* new */ }\n"}
    assert load(tmp_path / "same", same).evaluator.hash == hashes[0]


@pytest.mark.parametrize(
    "use",
    [
        with_keys({"spec.yaml": ""}, "parameters: {baseline: initial_program.cpp}"),
        {"evaluator.py": "import os\ndef evaluate(output): os.system('g++ initial_program.cpp')\n"},
        {"Makefile": "baseline: initial_program.cpp\n"},
    ],
)
def test_an_initial_program_that_serves_as_the_baseline_is_hashed(tmp_path, use):
    before = load(tmp_path, CPP | use).evaluator.hash
    assert load(tmp_path, {"initial_program.cpp": "int main() { for (;;); }\n"}).evaluator.hash != before


def test_candidate_files_travel_though_the_evaluator_never_names_them(tmp_path):
    evaluator = load(tmp_path, with_keys(PYTHON, "candidate_files: [./helper.py, lib/]")).evaluator
    assert evaluator.candidate_files == ("helper.py", "lib/util.h")
    assert "helper.py" in evaluator.files


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (with_keys(CPP, "candidate_files: [absent.h]"), "line 2: `absent.h` is not among the files"),
        (with_keys(CPP, "candidate_files: [../other]"), "is not among the files"),
        (with_keys(CPP, "candidate_files: [/etc/passwd]"), "is not among the files"),
        (with_keys(CPP, "candidate_files: ."), "would show the program evaluator.py"),
        (with_keys(CPP, "candidate_files: spec.yaml"), "would show the program spec.yaml"),
        (with_keys(CPP | {"candidate.cpp": ""}, "candidate_files: candidate.cpp"), "Rename yours"),
        (with_keys(CPP, "parameters: {seconds: 3}"), "`seconds` is an argument"),
        (with_keys(PYTHON, "harness: helper.py\nrun: ./x"), "a harness calls a Python function"),
        (
            with_keys(PYTHON, "output_type: callable"),
            "`instances` needs an evaluator that takes the program's",
        ),
        (CPP | {"initial_program.c": ""}, r"initial programs in \.c and \.cpp"),
        (
            CPP | {"initial_program.cpp": None, "initial_program.rs": ""},
            "needs `run`.* Rust program candidate.rs",
        ),
    ],
)
def test_keys_that_do_not_fit_are_named(tmp_path, files, message):
    with pytest.raises(BenchError, match=message):
        load(tmp_path, files)


@pytest.mark.parametrize("key", ["harness: drive.py", "instances: inputs", "run: python candidate.py"])
def test_a_key_that_a_path_evaluator_would_ignore_is_refused(tmp_path, key):
    with pytest.raises(BenchError, match=r"line 1: .* needs an evaluator that takes the program's output"):
        load(tmp_path, OPENEVOLVE_FORMAT | {"spec.yaml": key, "drive.py": ""})


def test_anytime_can_be_switched_where_the_program_gives_the_output(tmp_path):
    assert by_id("circle_packing", anytime=True).evaluator.anytime
    assert not load(tmp_path, with_keys(CPP, "anytime: true"), anytime=False).evaluator.anytime
    with pytest.raises(BenchError, match="its harness calls the program"):
        by_id("knapsack", anytime=True)
