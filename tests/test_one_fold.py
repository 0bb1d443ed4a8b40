"""`result.json`, MLflow, `compare` and `load_results` give the same figures for any run and any budget."""

import itertools

import pytest
from hypothesis import HealthCheck, given, settings, strategies as st

from autoresearch_bench import compare_runs, load_results
from autoresearch_bench.store.results.run_result import RunFollower
from autoresearch_bench.tracking import RunWriter, resolve_uri
from tests.support.one_run import Engine
from tests.support.scripted_server import ScriptedServer
from tests.support.strategies import Listed, sampler_of
from tests.support.toy import climbing, result_of, write_toy
from tests.support.tracked import tracked_runs

LIMITS = {
    "calls": st.integers(1, 6),
    "tokens": st.integers(100, 1200),
    "usd": st.floats(0.1, 1.5),
    "evaluations": st.integers(1, 6),
}
PRICES = ["model.usd_per_million_input=1000", "model.usd_per_million_output=1000"]


@pytest.fixture
def engine():
    engine = Engine()
    yield engine
    engine.close()


def within(steps, budget):
    """The cut, written down a second time from the manual's words."""

    def spent(steps):
        return {
            "calls": sum(step["kind"] != "candidate" for step in steps),
            "tokens": sum(step["total_tokens"] for step in steps),
            "usd": sum(step["usd"] for step in steps),
            "evaluations": sum(step["generated_code"] is not None for step in steps),
        }

    def fits(count):
        holds = all(spent(steps[:count])[unit] <= limit + 1e-12 for unit, limit in budget.items())
        return holds and spent(steps[: count - 1])["evaluations"] != budget.get("evaluations")

    kept = steps[: len(list(itertools.takewhile(fits, range(1, len(steps) + 1))))]
    return kept, spent(kept)


def test_every_view_has_the_same_best_and_spend(engine, tmp_path, outputs):
    writer, names = RunWriter(resolve_uri(None, outputs), "autoresearch"), itertools.count()

    @settings(max_examples=15, suppress_health_check=list(HealthCheck))
    @given(
        kinds=st.text("ppqc", min_size=3, max_size=9),
        budget=st.fixed_dictionaries({}, optional=LIMITS).filter(bool),
        at_once=st.booleans(),
        maximize=st.booleans(),
    )
    def check(kinds, budget, at_once, maximize):
        def run(*limits):
            toy = write_toy(tmp_path / f"toy{maximize}", maximize=maximize)
            shared = [*server.overrides, *toy, *PRICES, *sampler_of(Listed, kinds=kinds, at_once=at_once)]
            return engine.run(
                outputs / f"s{next(names)}", *shared, "evaluation.rechecks=0", *limits
            ).journal.directory

        pairs = [f"{unit}={limit!r}" for unit, limit in budget.items()]
        whole, folder = run(), run(*(f"budget.{pair}" for pair in pairs))
        steps, spend = within(result_of(whole)["steps"], budget)
        best = (max if maximize else min)([0.0, *(s["score"] for s in steps if s["score"] is not None)])
        found = result_of(folder)
        writer.write(RunFollower(folder).poll())
        [tracked] = tracked_runs(outputs, filter_string=f"tags.run_id = '{found['run_id']}'")[1]
        history = tracked_runs(outputs)[0].get_metric_history(tracked.info.run_id, "best_score")
        [row] = load_results(folder)
        [[own], [cut]] = (
            comparison.document["problems"][0]["groups"]
            for comparison in (compare_runs(folder), compare_runs(whole, at=pairs))
        )
        views = {
            "result.json": (found["best_score"], found["spend"]),
            "load_results": (row["best_score"], row),
            "compare": (own["best"], own),
            "compare --at": (cut["best"], cut),
            "MLflow": (
                tracked.data.metrics["best_score"],
                {
                    "tokens": 0,
                    "usd": 0,
                    **tracked.data.metrics,
                    "calls": max(point.step for point in history),
                },
            ),
        }
        for name, (its_best, its_spend) in views.items():
            assert (its_best, {unit: its_spend[unit] for unit in spend}) == (best, pytest.approx(spend)), name
        assert found["spend"]["cpu_s"] == row["cpu_s"] == own["cpu_s"] == tracked.data.metrics["cpu_s"]

    with ScriptedServer(climbing) as server:
        check()
