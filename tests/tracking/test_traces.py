from dataclasses import replace

import pytest
import yaml

from autoresearch_bench.core.records import Evaluation
from autoresearch_bench.tracking import RunWriter
from tests.support.tracked_history import blank_store, mlflow_client, mlflow_runs, result_of

CRASHES = [Evaluation("crashed", error=f"IndexError: {n} is out of range") for n in range(5)]
TRIALS = [1.0, 0.5, *CRASHES, None, Evaluation("scored", 2.0, feedback="Good.")]


@pytest.fixture
def uri(tmp_path):
    return blank_store(tmp_path)


def traces_in(uri):
    """By the trial's index."""
    [run] = mlflow_runs(uri)
    found = mlflow_client(uri).search_traces(locations=[run.info.experiment_id], run_id=run.info.run_id)
    by_index = {int(trace.info.tags["mlflow.traceName"].split()[1].rstrip(":")): trace for trace in found}
    assert len(by_index) == len(found)
    return by_index


def test_new_bests_and_first_failures_are_traced_once_as_the_run_goes(uri, tmp_path, monkeypatch):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "http://127.0.0.1:9")  # It must not divert them.
    run = result_of(tmp_path / "sweep", TRIALS, code="return {score} \0 \ud800")
    writer = RunWriter(uri, "autoresearch")
    for trials, traced in ((1, [0]), (4, [0, 2, 3])):
        writer.write(replace(run, steps=run.steps[:trials], ended_at=None))
        assert sorted(traces_in(uri)) == traced
    RunWriter(uri, "autoresearch").write(run)

    traces = traces_in(uri)
    assert sorted(traces) == [0, 2, 3, 4, 7, 8]
    assert [traces[index].info.state for index in (4, 8)] == ["ERROR", "OK"]
    assert traces[4].info.tags["outcome"] == "crashed"
    chat, evaluation = sorted(traces[8].data.spans, key=lambda span: span.span_id)
    assert chat.inputs == {"messages": [{"role": "user", "content": "Improve it."}]}
    assert chat.outputs["choices"][0]["message"]["content"].startswith("return Evaluation(")
    assert evaluation.outputs == {"outcome": "scored", "score": 2.0, "feedback": "```\nGood.\n```"}
    [config] = (tmp_path / ".mlartifacts").rglob("config.yaml")
    assert yaml.safe_load(config.read_text()) == run.config


@pytest.mark.parametrize(("setting", "count"), [("all", len(TRIALS)), ("none", 0)])
def test_the_setting_chooses_all_or_none(uri, tmp_path, monkeypatch, setting, count):
    monkeypatch.setattr("autoresearch_bench.tracking.writer.TRACE_BATCH", 4)
    run = result_of(tmp_path / "sweep", TRIALS, settings={"tracking": {"traces": setting}})
    RunWriter(uri, "autoresearch").write(run)
    assert len(traces_in(uri)) == count


def test_a_store_that_takes_no_traces_still_gets_the_run(tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_ALLOW_FILE_STORE", "true")
    writer = RunWriter(uri := (tmp_path / "mlruns").as_uri(), "autoresearch")
    writer.write(result_of(tmp_path / "sweep", TRIALS))
    [run] = mlflow_runs(uri)
    assert (run.info.status, run.data.metrics["outcomes/crashed"]) == ("FINISHED", 5)
    assert "tracking.traces=none" in writer.warnings["traces"]
