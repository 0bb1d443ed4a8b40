import shutil

import pytest

from autoresearch_bench.cli.main import main
from tests.support.one_run import Engine
from tests.support.processes import COMMAND, Launched, bench
from tests.support.scripted_server import Answer, ScriptedServer, refusal
from tests.support.toy import (
    EVALUATOR,
    climbing,
    journal_of,
    result_of,
    results_of,
    trials_in,
    trials_of,
    unevenly,
    write_toy,
)
from tests.support.tracked import curve, tracked_runs

pytestmark = pytest.mark.sweeps


def test_a_killed_sweep_resumes_and_extends_to_what_a_calm_one_gives(tmp_path, outputs):
    def stalling(request):
        return Answer("never", delay_s=600) if len(server.requests) > 20 else climbing(request)

    toy, sweep = write_toy(tmp_path / "toy"), outputs / "night"
    runs = ["-m", "sampler=random,islands", "seed=0,1", *toy]
    with ScriptedServer(stalling) as server:
        launch = [
            "run",
            *runs,
            *server.overrides,
            "budget.calls=12",
            "sweep_name=night",
            "model.max_concurrency=2",
        ]
        with Launched([*COMMAND, *launch], cwd=tmp_path) as first:
            first.wait_until(lambda: len(server.requests) == 22, "the server stalls")
            first.wait_until(
                lambda: any("score" in run.data.metrics for run in tracked_runs(outputs)[1]),
                "MLflow has metrics while the runs go",
            )
            assert f"being run by process {first.process.pid}" in bench("resume", sweep, status=2).stderr
            first.look()
            first.process.kill()
            first.assert_no_process_is_left()
        bought = sum(len(journal_of(path.parent, "reply")) for path in sweep.glob("*/journal.jsonl"))
        assert bought == 20
        shutil.rmtree(sweep / "toy-random-seed1", ignore_errors=True)
        bought = sum(len(journal_of(path.parent, "reply")) for path in sweep.glob("*/journal.jsonl"))

        server.script = unevenly(climbing)
        server.requests.clear()
        bench(*launch, cwd=tmp_path)
        assert len(server.requests) == 4 * 12 - bought

    # Nothing is left to do, so no server is needed.
    assert bench("resume", sweep).stdout.count("finished") == 4

    with ScriptedServer(unevenly(climbing)) as moved:
        bench("resume", sweep, "budget.calls=20", f"model.base_url={moved.url}", "evaluation.max_workers=1")
        assert len(moved.requests) == 4 * 8
        client, tracked = tracked_runs(outputs)
        wide = ["evaluation.max_workers=16", "cluster.cpus=4"]
        bench("run", *runs, *moved.overrides, *wide, "budget.calls=20", "sweep_name=calm", cwd=tmp_path)

    assert trials_in(sweep) == trials_in(outputs / "calm")
    assert len(tracked) == 4
    for run in tracked:
        steps = [step for step, _ in curve(client, run, "valid_rate")]
        assert (run.info.status, len(steps), len(set(steps))) == ("FINISHED", 20, 20)


def test_a_sampler_that_fails_again_on_resume_does_not_hold_up_the_other_runs(tmp_path, outputs):
    (tmp_path / "conf" / "sampler").mkdir(parents=True)
    (tmp_path / "conf" / "sampler" / "mine.yaml").write_text("_target_: mine.Mine\n")
    (tmp_path / "mine.py").write_text(
        "from autoresearch_bench.samplers import RandomSampler\n"
        "class Mine(RandomSampler):\n    def tell(self, trial): 1 / 0\n"
    )
    with ScriptedServer(climbing) as server:
        launch = ["run", "-m", "-cd", "conf", "sampler=random,mine", *server.overrides, "sweep_name=s"]
        for calls in 2, 4:
            job = bench(
                *launch, *write_toy(tmp_path / "toy"), f"budget.calls={calls}", cwd=tmp_path, status=1
            )

    assert "ZeroDivisionError" in job.stderr
    runs = results_of(outputs / "s")
    assert (runs["toy-mine-seed0"]["ended_by"], len(runs["toy-random-seed0"]["steps"])) == (
        "sampler_error",
        4,
    )


def test_one_budget_for_a_sweep_over_budgets_is_refused(tmp_path, capsys):
    with ScriptedServer() as server:
        server.listing = refusal(503, "loading")
        launch = ["run", "-m", *server.overrides, "model.outage_s=0", "budget.calls=1,2"]
        assert main([*launch, f"output_dir={tmp_path}", "sweep_name=s"]) == 1

    assert main(["resume", str(tmp_path / "s"), "budget.calls=3"]) == 2
    assert "its runs would repeat each other" in capsys.readouterr().err


class TestRefusals:
    @pytest.fixture
    def stored(self, tmp_path):
        engine = Engine()
        with ScriptedServer(climbing) as server:
            overrides = [*server.overrides, *write_toy(tmp_path / "toy"), "budget.calls=2"]
            run = engine.run(tmp_path / "sweep", *overrides)
        engine.close()
        assert len(trials_of(result_of(run.journal.directory))) == 2
        return ["run", *overrides, f"output_dir={tmp_path}", "sweep_name=sweep"]

    @pytest.mark.parametrize(
        ("file", "text", "named"),
        [
            ("evaluator.py", EVALUATOR + "# stricter\n", "the evaluator"),
            ("data.csv", "1,2\n", "one of its files"),
            ("initial_program.py", "def solve():\n    return 1\n", "the initial program"),
            ("initial_prompt.md", "Another task.\n", "the prompt"),
            ("spec.yaml", "name: toy\ndescription: Return a good number.\nmaximize: false\n", "direction"),
            ("spec.yaml", "name: toy\ndescription: Return a good number.\ncpus: 2\n", "cores"),
        ],
    )
    def test_an_edited_problem(self, stored, tmp_path, capsys, file, text, named):
        (tmp_path / "toy" / file).write_text(text)

        for command in (["resume", str(tmp_path / "sweep")], stored):
            assert main(command) == 2
            assert named in capsys.readouterr().err

    @pytest.mark.parametrize(
        ("override", "named"),
        [
            ("model.temperature=0.1", "`model.temperature` was 0.8 and is now 0.1"),
            ("seed=5", "seed"),
            ("mode=edit", "`mode`"),
            ("evaluation.timeout_s=1", "`evaluation.timeout_s`"),
            ("sampler=iterative", "new sweep"),
            ("budget.cals=9", "calls`?"),
        ],
    )
    def test_a_setting_that_would_alter_results(self, stored, tmp_path, capsys, override, named):
        for command in (["resume", str(tmp_path / "sweep")], stored):
            assert main([*command, override]) == 2
            assert named in capsys.readouterr().err

    def test_other_runs_under_the_same_name(self, stored, capsys):
        assert main([*stored, "-m", "seed=1,2"]) == 2
        assert "which these settings leave out" in capsys.readouterr().err

    def test_a_folder_that_is_no_sweep_or_is_of_a_newer_format(self, stored, tmp_path, capsys):
        assert main(["resume", str(tmp_path)]) == 2
        assert f"Did you mean {tmp_path / 'sweep'}?" in capsys.readouterr().err

        (tmp_path / "sweep" / "sweep.json").write_text('{"format_version": 99}')
        assert main(["resume", str(tmp_path / "sweep")]) == 2
        assert "Upgrade autoresearch-bench" in capsys.readouterr().err
