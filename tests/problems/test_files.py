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
    "AGENT.md": "",
    "random.py": "",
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


@pytest.mark.parametrize(
    ("problem", "own"), [(LIBRARY_FORMAT, ["data/target.txt", "measure.py"]), (OPENEVOLVE_FORMAT, [])]
)
def test_the_evaluator_gets_its_folder_less_the_listed_names_keys_and_generated_files(tmp_path, problem, own):
    others = {"plot.png": "", "tools.py": "", "target.out": "", "notes.md": ""}
    assert files_of(tmp_path, problem | CLUTTER | others).keys() == {"evaluator.py", *own, *others}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_ignore_file_drops_and_adds_files(tmp_path, encoding):
    lines = "scratch/\r\n*.tmp\r\n!.weights\r\n!README.md\r\n".encode(encoding)
    extra = {"scratch/a.txt": "", "data/b.tmp": "", ".weights": "", "README.md": "", IGNORE_FILE: lines}
    assert list(files_of(tmp_path, LIBRARY_FORMAT | extra)) == [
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
        ("initial_program.cpp", "initial_program.CPP"),
        ("initial_program.cpp", "initial_program.cpp.txt"),
        (IGNORE_FILE, f"{IGNORE_FILE}.txt"),
    ],
)
def test_a_misnamed_file_is_refused_with_the_fix(tmp_path, wanted, name):
    with pytest.raises(BenchError, match=f"{name} is not read. To have it read, name it {wanted}."):
        load(tmp_path, LIBRARY_FORMAT | {"initial_program.py": None, wanted: None, name: "a: 1"})


def test_a_file_with_a_near_name_that_the_evaluator_opens_is_its_data(tmp_path):
    evaluator = "def evaluate(path): open('specs.json')"
    assert "specs.json" in files_of(
        tmp_path, OPENEVOLVE_FORMAT | {"evaluator.py": evaluator, "specs.json": ""}
    )


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (LIBRARY_FORMAT | {"spec.yml": "maximize: true"}, "both spec.yaml and spec.yml"),
        (OPENEVOLVE_FORMAT | {"config.yml": ""}, "both config.y"),
        (OPENEVOLVE_FORMAT | {"config.yaml": None, "Config.yaml": ""}, "name it config.yaml"),
        (OPENEVOLVE_FORMAT | {"config.yaml": None, "config.yaml.txt": ""}, "name it config.yaml"),
        (LIBRARY_FORMAT | {"initial_program.py": None, "initial_program.zig": ""}, "initial_program=FILE"),
    ],
)
def test_no_settings_or_program_are_passed_over(tmp_path, files, message):
    with pytest.raises(BenchError, match=message):
        load(tmp_path, files)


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
        ("from . import best_program", "best_program.py"),
        ("run(['python', 'initial_program.py'])", "initial_program.py"),
        ("subprocess.run('python initial_program.py', shell=True)", "initial_program.py"),
        ("open(f'{here}/spec.yaml')", "spec.yaml"),
        ("glob('*.md')", "README.md"),
        ("here / 'outputs'", "outputs/expected.txt"),
    ],
)
def test_a_listed_name_reaches_an_evaluator_that_imports_or_opens_it(tmp_path, code, name):
    assert name not in files_of(tmp_path, {name: ""} | LIBRARY_FORMAT)
    assert name in files_of(tmp_path, {"measure.py": code})


def test_a_message_that_mentions_a_listed_name_does_not_open_it(tmp_path):
    code = "print('See README.md, and run: python evaluator.py initial_program.py', '*')"
    files = files_of(tmp_path, LIBRARY_FORMAT | {"measure.py": code, "README.md": ""})
    assert not {"README.md", "initial_program.py"} & files.keys()


def test_a_listed_name_that_a_parameter_holds_reaches_the_evaluator(tmp_path):
    files = LIBRARY_FORMAT | {"spec.yaml": "parameters: {texts: [a.txt]}", "README.md": ""}
    assert "README.md" in load(tmp_path, files, parameters={"texts": ["README.md"]}).evaluator.files


def test_data_that_the_evaluator_finds_by_listing_its_folder_is_hashed(tmp_path):
    evaluator = (
        "import os\ndef evaluate(output, **_):\n"
        "    [name] = [name for name in os.listdir() if name.startswith('t')]\n"
        "    return {'valid': True, 'score': int(open(name).read())}\n"
    )
    first = load(tmp_path, LIBRARY_FORMAT | {"evaluator.py": evaluator, "target.out": "1"})
    second = load(tmp_path, {"target.out": "50"})
    assert [evaluate_all(each, [each.initial_program])[0].score for each in (first, second)] == [1, 50]
    assert first.evaluator.hash != second.evaluator.hash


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
