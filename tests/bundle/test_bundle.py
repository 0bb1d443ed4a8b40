"""One real study is packed, and then read and verified where its problems and its data are gone."""

import json
import shutil
import zipfile
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest

from autoresearch_bench import compare_runs
from autoresearch_bench.bundle.index import PackedProblem
from autoresearch_bench.cli.main import main
from autoresearch_bench.config import ProblemConfig, flatten
from autoresearch_bench.problems.catalog import BUILT_IN, load_problem
from autoresearch_bench.store.redaction import Redactor
from tests.support.one_run import Engine
from tests.support.scripted_server import ScriptedServer
from tests.support.stored_runs import store_run
from tests.support.toy import returning, write_toy

KEY = "sk-never-pack-this"
NODE = "gpu7.lab.example"
# Its noise is seeded, so a score comes out again only under the run's own seed.
NOISY = """\
import random

def evaluate(output, bonus, **parameters):
    return {"score": output + bonus + random.random(), "valid": True}
"""
READING = """\
from pathlib import Path

def evaluate(output, data):
    return {"score": output * float(Path(data).read_text()), "valid": True}
"""
STRICT = NOISY.replace('"valid": True', '"valid": output < 5, "error": "too good to be true"')
UNREPEATABLE = "import os\n" + NOISY.replace("random.random()", "int(os.urandom(4).hex(), 16) / 2**30")
SPEC = "parameters: {bonus: 0}\ntest_parameters: {bonus: 100}\n"


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    home, away = tmp_path_factory.mktemp("my home"), tmp_path_factory.mktemp("away")
    noisy = write_toy(home / "noisy", evaluator=NOISY, spec=SPEC)
    reading = write_toy(home / "reading", evaluator=READING, maximize=False, spec="parameters: {data: ''}")
    (home / "reading/spec.yaml").write_text(
        (home / "reading/spec.yaml").read_text().replace("toy", "reading")
    )
    (home / "data").mkdir()
    (home / "data/factor").write_text("-2")
    reading += [f"problem.readable='{home}/data'", f"+problem.parameters.data='{home}/data/factor'"]
    (home / "terse.jinja").write_text("Improve {{ parent.code }}")
    engine = Engine()
    with ScriptedServer(lambda request: returning(7), key=KEY) as server:
        common = [*server.overrides, f"model.api_key={KEY}", "budget.calls=2", "evaluation.rechecks=0"]
        common += [f"prompt.template_file='{home}/terse.jinja'", f"+model.extra_body.api_key={KEY}"]
        engine.run(home / "outputs/a", *common, *noisy, "seed=3", "evaluation.repeats=2")
        engine.run(home / "outputs/b", *common, *reading)
    engine.close()
    for journal in home.rglob("journal.jsonl"):
        journal.write_text(journal.read_text().replace('"node":null', f'"node":"{NODE}"'))
    report = str(compare_runs(home / "outputs/a"))
    assert main(["bundle", str(home / "outputs"), "--output", str(away / "study.zip")]) == 0
    assert main(["bundle", str(home / "outputs/a"), "--output", str(away / "a.zip")]) == 0
    moved = Path(shutil.move(home, away / "moved"))
    return SimpleNamespace(
        whole=away / "study.zip", one=away / "a.zip", home=home, moved=moved, report=report
    )


@pytest.fixture
def verify(capsys):
    def call(*arguments):
        status = main(["verify", *map(str, arguments), "--json"])
        found = json.loads(capsys.readouterr().out)
        return SimpleNamespace(
            status=status,
            changed=found["files"]["changed"],
            verdicts=[check["verdict"] for check in found["scores"]],
            detail=" ".join(check["detail"] or "" for check in found["scores"]),
        )

    return call


def unpack(bundle, folder):
    shutil.unpack_archive(bundle, folder)
    return folder / "study"


def test_it_holds_no_key_host_path_or_granted_data(study):
    with zipfile.ZipFile(study.whole) as archive:
        files = {name: archive.read(name).decode() for name in archive.namelist()}
    assert {Path(name).name for name in files} >= {"journal.jsonl", "config.yaml", "evaluator.py"}
    assert "factor" not in {Path(name).name for name in files}
    for private in (KEY, NODE, "127.0.0.1", study.home.name, str(study.home.parent)):
        assert [name for name, text in files.items() if private in text] == []


def test_compare_gives_the_same_report_packed_or_unpacked(study, tmp_path):
    assert str(compare_runs(study.one)) == str(compare_runs(unpack(study.one, tmp_path))) == study.report


def test_winners_score_as_recorded_once_the_data_is_given(study, verify, tmp_path):
    without = verify(study.whole)
    assert (without.status, without.verdicts) == (2, ["same", "same", "not checked"])
    assert "--data PATH/data" in without.detail

    data = shutil.copytree(study.moved / "data", tmp_path / "data")
    given = verify(study.whole, "--data", data)
    assert (given.status, given.changed, given.verdicts) == (0, [], ["same"] * 3)

    (data / "factor").write_text("-2.0")
    other = verify(study.whole, "--data", data)
    assert other.status == 1
    assert "the run's data had" in other.changed[0]


def test_a_changed_score_or_file_is_found(study, verify, tmp_path):
    root = unpack(study.one, tmp_path)
    [journal], [evaluator] = root.rglob("journal.jsonl"), root.rglob("evaluator.py")
    (root / "sweeps/.DS_Store").touch()
    journal.write_text(journal.read_text().replace('"score":7.', '"score":8.'))
    forged = verify(tmp_path)
    assert (forged.status, forged.verdicts) == (1, ["differs", "same"])
    assert forged.changed == [f"{journal.relative_to(root)} differs from its hash."]

    evaluator.rename(evaluator.with_name("other.py"))
    journal.write_text("damaged\n")
    broken = verify(root)
    assert broken.status == 1
    assert {message.split(" ", 1)[1] for message in broken.changed} == {
        "differs from its hash.",
        "is missing.",
        "was not in the bundle.",
    }


def test_a_stricter_evaluator_exposes_a_winner_and_an_unrepeatable_one_does_not(study, verify, tmp_path):
    write_toy(tmp_path / "strict", evaluator=STRICT, spec=SPEC)
    strict = verify(study.whole, "--problem", tmp_path / "strict")
    assert (strict.status, strict.verdicts) == (1, ["differs"] * 2)
    assert "too good to be true" in strict.detail
    write_toy(tmp_path / "loose", evaluator=UNREPEATABLE, spec=SPEC)
    loose = verify(study.one, "--problem", tmp_path / "loose")
    assert (loose.status, loose.verdicts) == (0, ["varies"] * 2)


def test_a_copy_of_a_packed_problem_changes_only_the_evaluators_files(study, verify, tmp_path):
    [packed] = unpack(study.whole, tmp_path).glob("problems/toy-*")
    copy = shutil.copytree(packed, tmp_path / packed.name)
    assert verify(study.whole, "--problem", copy).verdicts == ["same"] * 2

    (copy / "strict.py").write_text(STRICT)
    (copy / "evaluator.py").write_text("from strict import evaluate")
    strict = verify(study.whole, "--problem", copy)
    assert (strict.status, strict.changed, strict.verdicts) == (1, [], ["differs"] * 2)
    assert "too good to be true" in strict.detail


def test_a_renamed_copy_is_known_by_its_files_unless_two_problems_have_them(study, verify, tmp_path, capsys):
    [packed] = unpack(study.one, tmp_path).glob("problems/*")
    copy = shutil.copytree(packed, tmp_path / "mine")
    assert verify(study.one, "--problem", copy).verdicts == ["same"] * 2

    assert main(["verify", str(study.whole), "--problem", str(copy)]) == 2
    assert f"or problems/{packed.name}. Give it the name" in capsys.readouterr().err


@pytest.mark.parametrize("factor", [400, 1 / 400])
def test_a_score_far_outside_its_noise_differs(study, verify, tmp_path, factor):
    timed = UNREPEATABLE.replace('"score": ', f'"score": {factor} * (').replace(', "valid"', '), "valid"')
    write_toy(tmp_path / "timed", evaluator=timed, spec=SPEC)
    edited = verify(study.one, "--problem", tmp_path / "timed")
    assert (edited.status, edited.verdicts) == (1, ["differs"] * 2)


def test_a_problem_that_moved_is_packed_only_as_the_run_had_it(study, tmp_path, capsys):
    command = ["bundle", str(study.moved / "outputs/a"), "--output", str(tmp_path / "a.zip")]
    assert main(command) == 2
    assert "--problem DIR" in capsys.readouterr().err
    write_toy(tmp_path / "strict", evaluator=STRICT, spec=SPEC)
    assert main([*command, "--problem", str(tmp_path / "strict")]) == 2
    assert "its evaluator differs" in capsys.readouterr().err
    assert not (tmp_path / "a.zip").exists()
    assert main([*command, "--problem", str(study.moved / "noisy")]) == 0
    assert (tmp_path / "a.zip").read_bytes() == study.one.read_bytes()


def test_a_released_sweep_is_packed_compared_and_verified(tmp_path, verify, capsys):
    released = next(Path(__file__).parents[1].glob("fixtures/format*1"))
    command = ["bundle", released, "--problem", released / "toy", "--output", tmp_path / "old.zip"]
    assert main(list(map(str, command))) == 0
    capsys.readouterr()
    assert compare_runs(tmp_path / "old.zip").document == compare_runs(released).document
    found = verify(tmp_path / "old.zip")
    assert (found.status, set(found.verdicts)) == (0, {"same"})


def test_every_built_in_problem_comes_back_from_an_index_as_it_was():
    for name in sorted(spec.parent.name for spec in BUILT_IN.glob("*/spec.yaml")):
        problem = load_problem(ProblemConfig(id=name))
        problem = replace(problem, evaluator=replace(problem.evaluator, files={}))
        packed = PackedProblem(folder=name, definition=problem, data_hash=None, runs=[])
        assert PackedProblem.model_validate_json(packed.model_dump_json()).definition == problem


def test_the_index_keeps_the_names_that_it_stores(study, tmp_path):
    """They follow from attributes, so renaming one would make older bundles score under its default."""
    [packed] = json.loads((unpack(study.one, tmp_path) / "bundle.json").read_text())["problems"]
    stored = """maximize test_parameters evaluator.entrypoint evaluator.function_name
        evaluator.parameters.bonus evaluator.dependencies evaluator.candidate_files evaluator.suffix
        evaluator.build evaluator.format.kind evaluator.format.instances evaluator.format.anytime
        evaluator.format.program.kind evaluator.format.program.harness
        limits.timeout_s limits.evaluator_timeout_s limits.memory_mb limits.cpus limits.gpus limits.readable
        limits.env"""
    assert {*flatten(packed["definition"]), *packed["definition"]} >= set(stored.split())


def test_messages_and_settings_lose_their_hosts_paths_and_keys():
    redactor = Redactor([])
    sampler = {"command": "python /home/ann/x/run.py", "env": {"HF_TOKEN": KEY}, "sort_key": "novelty_score"}
    model = {"base_url": ["https://ann:pw@gpu7:8000/v1?key=1", "http://localhost:1/v1"], "name": "Qwen/Qwen3"}
    config = redactor.settings({"sampler": sampler, "model": model, "output_dir": "/home/ann/my runs"})
    assert config["sampler"] == {
        **sampler,
        "command": "python /redacted/1/run.py",
        "env": {"HF_TOKEN": "***"},
    }
    assert config["model"] == {**model, "base_url": ["https://host-1/v1", "http://host-2/v1"]}
    error = 'gpu7 (10.1.2.3) is down. Cannot write /home/ann/my runs/a/b. File "/opt/ann/c.py", 3/4 done'
    assert redactor.line({"type": "end", "error": error})["error"] == (
        'host-1 (host-3) is down. Cannot write /redacted/2/my runs/a/b. File "/redacted/3/c.py", 3/4 done'
    )


def test_mistakes_name_the_fix(study, tmp_path, capsys):
    (tmp_path / "cut.zip").write_bytes(study.one.read_bytes()[:-50])
    (store_run(tmp_path / "views", [1.0]) / "journal.jsonl").unlink()
    shutil.make_archive(tmp_path / "other", "zip", tmp_path / "views")
    for arguments, message in [
        (["verify", tmp_path / "cut.zip"], "Cannot unpack"),
        (["verify", tmp_path / "other.zip"], "is not a bundle"),
        (["verify", tmp_path / "typo.zip"], "does not exist"),
        (["verify", study.one, "--data", tmp_path / "typo"], "does not exist"),
        (["bundle", tmp_path / "views", "--output", tmp_path / "x.zip"], "has no journal.jsonl"),
        (["bundle", tmp_path / "views", "--output", tmp_path / "x.tar"], "should end in .zip"),
    ]:
        assert main(list(map(str, arguments))) == 2
        assert message in capsys.readouterr().err
