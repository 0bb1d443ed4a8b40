import os

import pytest

from autoresearch_bench.core.errors import BenchError
from autoresearch_bench.engine.scoring import evaluate_all
from autoresearch_bench.problems.files import MAX_FILES, MAX_FOLDER_MB
from autoresearch_bench.problems.tree import IGNORE_FILE, MAX_DEPTH
from tests.problems.folders import LIBRARY_FORMAT, OPENEVOLVE_FORMAT, load

CLUTTER = {
    ".env": "KEY=sk-hidden",
    "data/prod.env": "KEY=sk-hidden",
    ".git/config": "",
    "__pycache__/evaluator.pyc": "",
    "README.md": "",
    "initial_prompts/other.md": "",
    "initial_programs/other.py": "",
    "best_program.py": "",
    "plot.png": "",
    "slurm-1.out": "",
    "mlflow.db": "",
    "openevolve_output/logs/a.txt": "",
    "my_output/best/best_program.py": "",
    "outputs/first/journal.jsonl": "",
    "results/first/sweep.json": "",
    "venv/pyvenv.cfg": "",
    "experiment.yaml": "vllm:\n  api_key: sk-hidden".encode("utf-16"),
    "setups/gpt.yml": "llm:\n  token: sk-hidden",
    "secrets.json": '{"OPENAI_API_KEY": "sk-hidden"}',
    "run.sh": "export OPENAI_API_KEY=sk-hidden",
}


def files_of(folder, files):
    return load(folder, files).evaluator.files


def hashed_files_of(folder, files):
    evaluator = load(folder, files).evaluator
    return sorted(evaluator.files)


def test_only_the_evaluators_files_are_hashed(tmp_path):
    extra = {"better.py": "def solve(n): ..."}
    ours = hashed_files_of(tmp_path / "a", LIBRARY_FORMAT | CLUTTER | extra)
    assert ours == ["data/target.txt", "evaluator.py", "measure.py"]
    extra = {"config.yaml.bak": "", "tools.py": ""}
    theirs = hashed_files_of(tmp_path / "b", OPENEVOLVE_FORMAT | CLUTTER | extra)
    assert theirs == ["evaluator.py", "tools.py"]


@pytest.mark.parametrize("problem", [LIBRARY_FORMAT, OPENEVOLVE_FORMAT])
def test_the_whole_folder_travels_less_keys_and_generated_files(tmp_path, problem):
    files = files_of(tmp_path, problem | CLUTTER)
    assert "evaluator.py" in files
    assert not {".git/config", "mlflow.db", "venv/pyvenv.cfg", "results/first/sweep.json"} & files.keys()
    assert not any(b"sk-hidden" in data.replace(b"\0", b"") for data in files.values())


def test_large_side_files_stay_behind_and_stop_nothing(tmp_path):
    with (tmp_path / "talk.pdf").open("wb") as sparse:
        sparse.truncate(MAX_FOLDER_MB * 2**20 + 1)
    assert files_of(tmp_path, LIBRARY_FORMAT).keys() <= LIBRARY_FORMAT.keys()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_ignore_file_drops_and_adds_files(tmp_path, encoding):
    lines = "scratch/\r\n*.tmp\r\n!.weights\r\n!README.md\r\n".encode(encoding)
    extra = {"scratch/a.txt": "", "data/b.tmp": "", ".weights": "", "README.md": "", IGNORE_FILE: lines}
    assert hashed_files_of(tmp_path, LIBRARY_FORMAT | extra) == [
        ".weights",
        "README.md",
        "data/target.txt",
        "evaluator.py",
        "measure.py",
    ]
    assert not {"scratch/a.txt", "data/b.tmp"} & files_of(tmp_path, {}).keys()


def test_scripts_and_data_arrive_as_saved_and_are_hashed(tmp_path):
    files = LIBRARY_FORMAT | {
        "evaluator.py": "import subprocess\ndef evaluate(output, **_):\n"
        "    printed = subprocess.check_output('sh build.sh', shell=True)\n"
        "    return {'valid': True, 'score': 1, 'metrics': {'printed': list(printed)}}\n",
        "build.sh": "./print.sh\n",
        "print.sh": "#!/bin/sh\ncat odd.txt\n",
        "odd.txt": b"a\r\nb\rc\xe9",
    }
    problem = load(tmp_path, files)
    (result,) = evaluate_all(problem, [problem.initial_program])
    assert bytes(result.metrics["printed"]) == files["odd.txt"]
    assert load(tmp_path, {"print.sh": "echo"}).evaluator.hash != problem.evaluator.hash


@pytest.mark.parametrize("name", ["spec.YAML", "Spec.yml"])
def test_a_spec_is_read_in_any_case(tmp_path, name):
    problem = load(tmp_path, LIBRARY_FORMAT | {"spec.yaml": None, name: LIBRARY_FORMAT["spec.yaml"]})
    assert (problem.maximize, problem.evaluator.parameters["n"], problem.cautions) == (False, 3, ())


@pytest.mark.parametrize(
    ("wanted", "name"),
    [
        ("spec.yaml", "spec.yaml.txt"),
        ("spec.yaml", "specs.json"),
        ("initial_prompt.md", "initial_prompt.MD"),
        ("initial_program.py", "Initial-Program.py"),
    ],
)
def test_a_misnamed_file_is_named_with_the_fix(tmp_path, wanted, name):
    problem = load(tmp_path, LIBRARY_FORMAT | {wanted: None, name: LIBRARY_FORMAT[wanted]})
    assert f"{name} is not read. To have it read, name it {wanted}." in problem.cautions


def test_the_hash_follows_the_evaluator_and_not_the_prompt(tmp_path):
    def hash_with(name):
        files = LIBRARY_FORMAT | {name: LIBRARY_FORMAT[name] + "# edited\n"}
        return load(tmp_path / name, files).evaluator.hash

    original = load(tmp_path / "original", LIBRARY_FORMAT).evaluator.hash
    changing = [name for name in LIBRARY_FORMAT if hash_with(name) != original]
    assert changing == ["evaluator.py", "measure.py", "data/target.txt"]


@pytest.mark.parametrize(
    ("code", "name"),
    [
        ("import initial_program", "initial_program.py"),
        ("from . import other", "other.py"),
        ("run(['python', 'other.py'])", "other.py"),
        ("importlib.import_module(f'case_{n}')", "case_1.py"),
        ("open(f'{here}/spec.yaml')", "spec.yaml"),
        ("glob('*.png')", "target.png"),
        ("open(f'case_{n}.out')", "case_1.out"),
        ("here / 'outputs'", "outputs/expected.txt"),
        ("import lib", "lib/deep/any.py"),
        ("", "config.yaml"),
        ("os.system('sh build.sh -O2')", "build.sh"),
        ("os.system('python -m other')", "other.py"),
        ("glob('case_*')", "case_1.out"),
    ],
)
def test_a_file_that_a_helper_names_is_taken(tmp_path, code, name):
    assert name in hashed_files_of(tmp_path, {name: ""} | LIBRARY_FORMAT | {"measure.py": code})


def test_a_file_that_a_parameter_names_is_taken(tmp_path):
    assert "a.png" in hashed_files_of(
        tmp_path, LIBRARY_FORMAT | {"spec.yaml": "parameters: {image: a.png}", "a.png": ""}
    )


def test_a_candidate_never_gets_config_yaml(tmp_path):
    evaluator = "def evaluate(path): open('config.yaml'), open('.env')"
    files = OPENEVOLVE_FORMAT | {"evaluator.py": evaluator, "config.yaml": "token: sk-hidden", ".env": ""}
    assert list(files_of(tmp_path, files)) == ["evaluator.py"]


def test_data_is_untouched(tmp_path):
    data = {"a.bin": b"a\r\nb", "b.json": "{}".encode("utf-8-sig"), "c.csv": "é\r\n".encode("utf-16")}
    files = files_of(tmp_path, LIBRARY_FORMAT | data)
    assert {name: files[name] for name in data} == data


def test_links_are_followed_but_loops_and_pipes_are_not(tmp_path):
    folder = tmp_path / "p"
    before = files_of(folder, LIBRARY_FORMAT)
    (tmp_path / "shared.txt").write_text("x")
    links = {"linked.txt": tmp_path / "shared.txt", "data/up": tmp_path, "broken": "none", "self": "self"}
    for name, target in links.items():
        (folder / name).symlink_to(target)
    os.mkfifo(folder / "pipe")
    assert files_of(folder, {}) == before | {"linked.txt": b"x"}


def test_a_folder_past_the_limit_on_size(tmp_path):
    with (tmp_path / "weights.bin").open("wb") as sparse:
        sparse.truncate(MAX_FOLDER_MB * 2**20 + 1)
    with pytest.raises(BenchError, match=rf"{MAX_FOLDER_MB} MB \(reached at weights.bin\).*readable"):
        load(tmp_path, LIBRARY_FORMAT)


def test_a_folder_past_the_limit_on_files(tmp_path):
    with pytest.raises(BenchError, match="10,000 files"):
        load(tmp_path, LIBRARY_FORMAT | {str(name): "" for name in range(MAX_FILES)})


def test_a_folder_past_the_limit_on_depth(tmp_path):
    with pytest.raises(BenchError, match=f"{MAX_DEPTH} levels"):
        load(tmp_path, LIBRARY_FORMAT | {"a/" * (MAX_DEPTH + 1) + "file": ""})
