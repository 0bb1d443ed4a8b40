"""The four presets that are Python libraries, really installed. Only `make test-frameworks` runs this."""

from collections import Counter

import pytest

from autoresearch_bench import BenchError
from autoresearch_bench.frameworks import Command
from autoresearch_bench.frameworks.environments import Environment
from tests.support.agents import is_tool_check
from tests.support.commands import processes_in
from tests.support.landscape import PRESETS, SIGNS, one_step_up, sender_of, text_of
from tests.support.processes import COMMAND, Launched
from tests.support.scripted_server import ScriptedServer
from tests.support.toy import results_of, write_toy
from tests.support.tracked_history import blank_store

pytestmark = pytest.mark.frameworks

CALLS, EXTENDED = 10, 13
PATIENCE_S = 1500
SECRET = "+sampler.env.HF_TOKEN=made-up-1234"
"""With it they work in temporary folders. In test_contract.py they work in their runs' own."""
# Lower is better, so every score is negated on its way. The initial program fails, with a planted error.
EVALUATOR = """\
def evaluate(output, offset):
    if output == 0:
        return {"valid": False, "error": "planted" + " error"}
    return {"score": offset - output, "valid": True, "feedback": "planted" + " feedback"}
"""
SPEC = "parameters: {offset: 100}\ntest_parameters: {offset: 7654000}\n"


def bench(*arguments, cwd):
    with Launched([*COMMAND, *arguments], cwd=cwd) as launched:
        status = launched.wait(PATIENCE_S)
        logs = [f"{log}:\n{log.read_text()[-1500:]}" for log in cwd.glob("outputs/s/*/command.log")]
        assert status == 0, "\n".join([launched.stdout, launched.stderr, *logs])
        launched.assert_no_process_is_left()
    return launched.stdout


class Study:
    """One sweep of all four beside `random`, and then its extension."""

    def __init__(self, folder, server):
        self.folder = folder
        blank_store(folder / "outputs")
        initial = "def solve():\n    return 0\n"
        toy = write_toy(folder / "toy", maximize=False, initial=initial, evaluator=EVALUATOR, spec=SPEC)
        grid = [f"sampler=random,{','.join(PRESETS)}", f"budget.calls={CALLS}", "model.temperature=0.35"]
        grid += ["sampler.config.environment.timeout=10", "sweep_name=s", SECRET]
        bench("run", "-m", *server.overrides, *toy, *grid, cwd=folder)
        self.first, self.first_requests = self._results(folder), self._requests(server)
        bench("resume", "outputs/s", f"budget.calls={EXTENDED}", SECRET, cwd=folder)
        self.extended, self.requests = self._results(folder), self._requests(server)
        self.comparison = bench("compare", "outputs/s", cwd=folder)

    def requests_of(self, name):
        return [request for request in self.requests if sender_of(request) == name]

    @staticmethod
    def _requests(server):
        return [request for request in server.requests if not is_tool_check(request)]

    @staticmethod
    def _results(folder):
        return {result["sampler_type"]: result for result in results_of(folder / "outputs/s").values()}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    with ScriptedServer(one_step_up) as server:
        return Study(tmp_path_factory.mktemp("study"), server)


def test_the_servers_own_count_equals_the_budgets(study):
    assert Counter(map(sender_of, study.first_requests)) == dict.fromkeys(SIGNS, CALLS)
    assert Counter(map(sender_of, study.requests)) == dict.fromkeys(SIGNS, EXTENDED)
    assert {result["ended_by"] for result in study.extended.values()} == {"calls"}


@pytest.mark.parametrize("name", PRESETS)
def test_it_improves_further_than_sampling_and_is_tested(study, name):
    result = study.first[name]

    assert result["best_score"] < study.first["random"]["best_score"] == 99
    assert result["test_score"] == result["best_score"] - 100 + 7654000
    assert not any("7653" in text_of(request) for request in study.requests_of(name))


@pytest.mark.parametrize("name", PRESETS)
def test_it_has_the_runs_settings_and_its_version_is_recorded(study, name):
    requests, result = study.requests_of(name), study.first[name]
    package, version = result["config"]["sampler"]["requirements"][0].split("==")

    assert {request["temperature"] for request in requests} <= ({0, 0.5, 1} if name == "shinka" else {0.35})
    assert {request["max_tokens"] for request in requests} == {result["config"]["model"]["max_tokens"]}
    assert result["framework"]["packages"][package] == version


def test_an_extension_replays_those_that_repeat_themselves_and_says_which_did_not(study):
    resumes = {name: study.extended[name]["framework"]["checkpoint_resumes"] for name in PRESETS}

    del resumes["shinka"]  # It may happen to repeat so few requests.
    assert resumes == {"openevolve": 0, "gepa": 0, "mini_swe_agent": 1}
    assert study.extended["mini_swe_agent"]["best_score"] == 100 - (EXTENDED - 1)
    assert "checkpoint" in study.comparison and "one model, no novelty filter" in study.comparison


def test_shinka_keeps_every_program_after_its_checkpoint(study):
    assert study.extended["shinka"]["spend"]["evaluations"] == EXTENDED
    assert "Skipping duplicate" not in (study.folder / "outputs/s/toy-shinka-seed0/command.log").read_text()


def test_the_agents_hanging_command_is_ended_and_it_is_told(study):
    assert "timed out after 10 seconds" in text_of(study.requests_of("mini_swe_agent")[3])


@pytest.mark.parametrize("victim", ["terminate the command", "kill its worker"])
def test_openevolve_exits_gracefully_at_a_fault_and_its_run_still_fails(engine, server, tmp_path, victim):
    def script(request):
        if len(server.requests) == 2:
            command, worker = sorted(processes_in(tmp_path / "s"), key=lambda each: len(each.parents()))
            command.terminate() if victim == "terminate the command" else worker.kill()
        return one_step_up(request)

    server.script = script
    toy = write_toy(tmp_path / "toy", initial="def solve():\n    return 0\n")
    settings = [tmp_path / "s", "sampler=openevolve", "budget.calls=4", *server.overrides, *toy]

    assert "Resume to go on" in engine.run(*settings).error
    resumed = engine.run(*settings).result()
    assert (resumed.ended_by, resumed.ledger().spend.evaluations, len(server.requests)) == ("calls", 4, 4)


def test_an_installation_that_fails_quotes_uv_and_is_not_taken_for_done(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    environment = Environment(Command(command="python", requirements="gepa==0.0.0"))

    with pytest.raises(
        BenchError, match=r"(?s)Cannot install gepa==0.0.0.*No solution found.*frameworks install"
    ):
        environment.install()

    assert not environment.is_installed
