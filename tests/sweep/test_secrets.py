"""Secrets are given in every way that there is, and every byte that the sweep stores is searched for them."""

from pathlib import Path

import pytest

from autoresearch_bench.cli.main import main
from autoresearch_bench.core import BenchError
from autoresearch_bench.runtime.secrets import lacks_its_secret, without_secrets
from autoresearch_bench.sweep.compose.grid import expand
from autoresearch_bench.sweep.plan.planner import make_plan
from tests.support.commands import write_command
from tests.support.leaks import MARK, contents, holders_of_a_secret
from tests.support.processes import COMMAND, Launched, bench
from tests.support.scripted_server import ScriptedServer
from tests.support.toy import results_of, returning, write_toy

EVALUATOR = """\
import os

def evaluate(output):
    return {"score": output, "valid": True, "feedback": "Logged in with " + os.environ["JUDGE_TOKEN"]}
"""
TALKATIVE = """
    given = [os.environ["HF_TOKEN"], sys.argv[2], json.load(open("settings.json"))["config"]["password"]]
    assert all("n0t" in secret for secret in given)
    print(*given)
    while True:
        step(constant(1) + f"# {given}")
"""


@pytest.mark.sweeps
def test_no_stored_byte_holds_a_secret_and_resume_asks_for_each(tmp_path, outputs, monkeypatch, capsys):
    monkeypatch.setenv("JUDGE_TOKEN", f"granted-{MARK}")
    settings = [*write_toy(tmp_path / "toy", evaluator=EVALUATOR), *write_command(tmp_path, TALKATIVE)[2:]]
    settings += ["problem.env=JUDGE_TOKEN", "tracking.traces=all", "sampler.grace_s=0.2", "sweep_name=s"]
    with ScriptedServer(lambda request: returning(7)) as server:
        [url] = (it.partition("=")[2].strip("'") for it in server.overrides if "base_url" in it)
        secrets = [
            f"model.base_url='{url}?api-key=query-{MARK}'",
            f"+model.extra_body.api_key=body-{MARK}",
            f"+sampler.env.HF_TOKEN=env-{MARK}",
            f"+sampler.config.password=config-{MARK}",
            f"sampler.command='python search.py --api-key flag-{MARK}'",
        ]
        settings += [*(it for it in server.overrides if "base_url" not in it), f"model.api_key=key-{MARK}"]
        bench("run", "-m", "sampler=iterative,command", *settings, *secrets, "budget.calls=2", cwd=tmp_path)

        assert main(["resume", str(outputs / "s"), "budget.calls=3", *secrets[2:]]) == 2
        assert "add model.base_url=... model.extra_body.api_key=... to this" in capsys.readouterr().err
        assert main(["resume", str(outputs / "s"), "budget.calls=3", *secrets[:2]]) == 2
        assert "sampler.env.HF_TOKEN=..." in capsys.readouterr().err
        bench("resume", outputs / "s", "budget.calls=3", *secrets, cwd=tmp_path)
        assert [request["api_key"] for request in server.requests[-2:]] == [f"body-{MARK}"] * 2

    assert [result["spend"]["calls"] for result in results_of(outputs / "s").values()] == [3, 3]
    assert main(["show", str(outputs / "s"), "--html", str(outputs / "trials.html")]) == 0
    assert main(["compare", str(outputs / "s"), "--html", str(outputs / "report.html")]) == 0
    assert main(["bundle", str(outputs / "s"), "--output", str(outputs / "study.zip")]) == 0
    files = [path for path in outputs.rglob("*") if path.is_file()]
    assert {path.name for path in files} >= {"mlflow.db", "command.log", "settings.json", "journal.jsonl"}
    assert holders_of_a_secret(outputs) == []
    assert any(b"Logged in with ***" in data for data in contents(outputs / "trials.html"))


@pytest.mark.sweeps
def test_a_killed_driver_leaves_no_secret_and_the_command_goes_on_with_them(tmp_path, outputs):
    script = """
        given = [Path(".env").read_text(), json.load(open("settings.json"))["config"]["password"]]
        assert all("n0t" in secret for secret in given)
        print(*given, "at", os.getcwd())
        time.sleep(1.5)
        climb()
    """
    (tmp_path / ".env").write_text(f"HF_TOKEN=file-{MARK}")
    settings = [*write_toy(tmp_path / "toy"), *write_command(tmp_path, script)[:2], "sweep_name=s"]
    settings.append("sampler.grace_s=3")
    settings += ["sampler.files=[search.py,.env]", secret := f"+sampler.config.password=config-{MARK}"]
    log = outputs / "s/toy-command-seed0/command.log"
    with ScriptedServer(lambda request: returning(7, delay_s=0.1)) as server:
        with Launched(
            [*COMMAND, "run", *server.overrides, *settings, "budget.calls=1000"], cwd=tmp_path
        ) as job:
            job.wait_until(lambda: server.requests and " at " in log.read_text(), "the output is copied")
            job.look()
            job.process.kill()
            job.assert_no_process_is_left()

        files = [path for path in outputs.rglob("*") if path.is_file()]
        assert {path.name for path in files} >= {".env", "settings.json"}
        assert holders_of_a_secret(outputs) == []
        assert not Path(log.read_text().split()[-1]).exists()
        calls = len(server.requests) + 2
        bench("resume", outputs / "s", secret, f"budget.calls={calls}")

    assert [result["spend"]["calls"] for result in results_of(outputs / "s").values()] == [calls]


@pytest.mark.parametrize(
    ("key", "given", "stored"),
    [
        ("model.extra_body.headers.Authorization", "Bearer abcdefgh", "***"),
        ("sampler.env.DB_PASSWORD", 1234, "***"),
        ("sampler.env.DATABASE", "postgres://ann:pw@db/runs", "postgres://ann:***@db/runs"),
        ("sampler.env.LOGIN", "hf_" + "a" * 30, "***"),
        ("sampler.requirements", ["x @ git+https://t0ken@host/x@v1"], ["x @ git+https://***@host/x@v1"]),
        ("sampler.command", ["run", "--api-key", "abcdefgh"], ["run", "--api-key", "***"]),
        ("sampler.command", ["run", 3], None),
        ("sampler.eos_token", "<|endoftext|>", None),
        ("sampler.instruction", "Be ***bold***", None),
        ("sampler.config.api_key", "EMPTY", None),
        ("model.api_key_env", "OPENAI_API_KEY", None),
        ("problem.parameters.secret", "12345678", None),
    ],
)
def test_a_setting_is_stored_without_its_secret_or_else_as_it_is(key, given, stored):
    assert without_secrets(given, key) == (stored or given)
    assert lacks_its_secret(key, stored or given) == bool(stored)


def test_a_secret_that_is_repeated_under_a_harmless_name_is_refused(tmp_path):
    settings = [*write_toy(tmp_path / "toy"), *write_command(tmp_path, ""), "model=vllm", "model.name=m"]
    settings.append(f"model.api_key=key-{MARK}")

    make_plan(expand([*settings, f"+sampler.env.JUDGE_KEY=key-{MARK}"], multirun=False))
    with pytest.raises(BenchError, match=r"`sampler\.env\.JUDGE` repeats one of the run's secrets"):
        make_plan(expand([*settings, f"+sampler.env.JUDGE=key-{MARK}"], multirun=False))


def test_the_path_of_a_file_of_credentials_may_be_granted(tmp_path, monkeypatch):
    (login := tmp_path / "login.json").write_text("{}")
    monkeypatch.setenv("JUDGE_CREDENTIALS", str(login))
    settings = [*write_toy(tmp_path / "toy"), *write_command(tmp_path, ""), "model=vllm", "model.name=m"]
    settings += ["problem.env=JUDGE_CREDENTIALS", f"problem.readable={login}"]
    settings += [f"+sampler.env.MY_CREDENTIALS={login}", f"sampler.readable={login}"]

    [run] = make_plan(expand(settings, multirun=False)).runs

    assert run.problem.limits.readable == (str(login),)


def test_runs_that_differ_only_in_a_secret_are_refused_and_not_merged(tmp_path):
    settings = [*write_toy(tmp_path / "toy"), "model=vllm", "model.name=m"]
    with pytest.raises(BenchError, match="is taken for a secret"):
        make_plan(expand([*settings, "+model.extra_body.secret=first-one,second-one"], multirun=True))


@pytest.mark.parametrize(
    ("given", "spec", "named"),
    [
        (f"+problem.parameters.api_key=judge-{MARK}", "", "problem.parameters.api_key"),
        (f"+problem.test_parameters.db='postgres://ann:pw-{MARK}@db/x'", "", "problem.test_parameters.db"),
        (f"prompt.system='Log in with hf_{MARK * 3}.'", "", "prompt.system"),
        (f"prompt.system='The key is key-{MARK}.'", "", "prompt.system"),
        ("prompt.template_file=mine.jinja", "", "prompt.template"),
        ("seed=0", f"judge: {{token: yaml-{MARK}}}", "problem.parameters.judge.token"),
    ],
)
def test_a_secret_in_the_task_is_refused_before_anything_is_stored(
    tmp_path, outputs, monkeypatch, capsys, given, spec, named
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.jinja").write_text(f"{{{{ description }}}}\nUse sk-{MARK * 3}.")
    evaluator = "def evaluate(output, db, **others):\n    return {'score': len(db)}\n"
    toy = write_toy(
        tmp_path / "toy", evaluator=evaluator, spec=f"parameters: {{db: none, api_key: none, {spec}}}"
    )
    settings = [*toy, "model=vllm", "model.name=m", f"model.api_key=key-{MARK}"]

    assert main(["run", *settings, given]) == 2

    message = capsys.readouterr().err
    assert f"`{named}` is taken for a secret" in message and MARK not in message
    assert [path.name for path in outputs.rglob("*") if path.name != "mlflow.db"] == []
