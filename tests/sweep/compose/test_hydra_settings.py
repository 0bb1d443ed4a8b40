"""No setting of Hydra's is ignored in silence, and MLflow's variable names the experiment."""

import pytest

from autoresearch_bench.core.errors import BenchError
from autoresearch_bench.sweep.compose.grid import expand


@pytest.fixture
def configs(tmp_path):
    def configs(*overrides, multirun=True, **experiments):
        (tmp_path / "experiment").mkdir(exist_ok=True)
        for name, text in experiments.items():
            (tmp_path / "experiment" / f"{name}.yaml").write_text(f"# @package _global_\n{text}\n")
        chosen = [f"+experiment={','.join(experiments)}"] if experiments else []
        return expand([*chosen, *overrides], multirun=multirun, config_dir=tmp_path)

    return configs


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("defaults: [{override /hydra/launcher: submitit_slurm}]", "hydra/launcher.*cluster.address"),
        ("defaults: [{override /hydra/sweeper: optuna}]", "hydra/sweeper.*hydra.sweeper.params"),
        ("hydra: {launcher: {_target_: plugin.SlurmLauncher}}", "hydra.launcher._target_.*cluster.address"),
        ("hydra: {callbacks: {mail: {_target_: mine.Mail}}}", "hydra.callbacks.*run_sweep"),
        ("hydra: {sweep: {dir: there}}", "hydra.sweep.dir.*output_dir"),
        ("hydra: {job: {env_set: {OMP_NUM_THREADS: '1'}}}", "hydra.job.env_set.*problem.env"),
        ("hydra: {job: {chdir: true}}", "hydra.job.chdir.*output_dir"),
    ],
)
def test_what_would_change_the_runs_is_refused_with_what_to_use(configs, text, message):
    with pytest.raises(BenchError, match=message):
        configs(mine=text)


def test_so_it_is_on_the_command_line_and_in_any_run_of_a_sweep(configs):
    with pytest.raises(BenchError, match="sweep_name"):
        configs("++hydra.run.dir=there")
    with pytest.raises(BenchError, match="sweep_name"):
        configs(fine="seed: 1", other="hydra: {run: {dir: there}}")
    with pytest.raises(BenchError, match="differs between the runs"):
        configs(fine="seed: 1", other="hydra: {sweeper: {params: {seed: '1,2'}}}")


def test_what_is_harmless_gets_one_note(configs, notes):
    harmless = ["hydra.verbose=true", "hydra/job_logging=none", "hydra.job.chdir=false"]
    assert len(configs(*harmless, "mode=edit,full_rewrite")) == 2
    assert sorted(note.split("`")[1] for note in notes) == ["hydra.job_logging", "hydra.verbose"]


def test_sweeper_params_are_honoured_or_refused(configs, notes):
    text = "hydra: {sweeper: {params: {seed: '1,2'}}}"
    assert ([config.seed for config in configs(mine=text)], notes) == ([1, 2], [])
    assert len(configs("seed=3", mine=text, multirun=False)) == 1
    with pytest.raises(BenchError, match="no effect without -m"):
        configs(mine=text, multirun=False)


@pytest.mark.parametrize(
    ("variable", "overrides", "experiment"),
    [("nightly", [], "nightly"), ("", [], "autoresearch"), ("a", ["tracking.experiment=b"], "b")],
)
def test_the_experiment_defaults_to_mlflows_variable(configs, monkeypatch, variable, overrides, experiment):
    monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", variable)
    assert configs(*overrides)[0].tracking.experiment == experiment
