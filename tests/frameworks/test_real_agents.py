"""Claude Code, Codex and opencode, really installed. Only `make test-frameworks` runs this."""

import pytest

from tests.support.agents import AGENTS, GO_ON, Climber, in_the_shell, texts_in
from tests.support.leaks import MARK, holders_of_a_secret
from tests.support.processes import COMMAND, Launched, bench
from tests.support.scripted_server import Answer, refusal
from tests.support.toy import result_of, results_of, write_toy

pytestmark = pytest.mark.frameworks


@pytest.fixture
def go(engine, server, tmp_path):
    def go(name, *overrides, folder="sweep"):
        settings = [f"sampler={name}", "model.max_tokens=8000", "evaluation.rechecks=0", *overrides]
        run = engine.run(tmp_path / folder, *server.overrides, *write_toy(tmp_path / "toy"), *settings)
        assert run.error is None
        return result_of(tmp_path / folder / "run")

    return go


@pytest.mark.parametrize("name", AGENTS)
def test_a_long_conversation_is_compacted_in_time_and_goes_on_in_a_moved_folder(name, go, server, tmp_path):
    server.script = model = Climber(context=64_000, words=9000)

    first = go(name, "sampler.needs.context=64000", "budget.calls=10")
    (tmp_path / "sweep").rename(tmp_path / "moved")
    second = go(name, "sampler.needs.context=64000", "budget.calls=12", folder="moved")

    assert model.summaries and not model.overflows
    assert 5 <= first["best_score"] < second["best_score"]
    assert (second["ended_by"], len(server.requests)) == ("calls", 12)


@pytest.mark.parametrize("name", AGENTS)
def test_it_compacts_when_a_context_that_nobody_stated_is_full(name, go, server):
    server.script = model = Climber(context=64_000, words=9000)

    result = go(name, "budget.calls=14")

    assert model.summaries and model.overflows
    assert result["ended_by"] == "calls" and result["best_score"] >= 7


@pytest.mark.parametrize("name", AGENTS)
def test_a_secret_that_it_prints_is_stored_nowhere_and_its_conversation_goes_on(name, go, server, tmp_path):
    model, secret = Climber(), f"+sampler.env.MY_DATA_TOKEN=env-{MARK}"

    def script(request):
        if request.get("tools") and "echoed" not in "".join(texts_in(request.messages)):
            return in_the_shell(request, "echo echoed $MY_DATA_TOKEN | tee kept.txt")
        return model(request)

    server.script = script
    first = go(name, secret, "budget.calls=5")
    second = go(name, secret, "budget.calls=7")

    assert f"echoed env-{MARK}" in str(server.requests)
    assert holders_of_a_secret(tmp_path / "sweep") == []
    assert second["best_score"] == first["best_score"] + 2 and len(server.requests) == 7


def test_replies_that_are_cut_off_with_nothing_in_them_do_not_end_codexs_run(go, server):
    model, cut_off = Climber(), Answer(finish_reason="length")
    server.script = lambda request: cut_off if len(server.requests) <= 4 else model(request)

    result = go("codex", "budget.calls=5")

    assert (result["ended_by"], result["best_score"]) == ("calls", 1)


def test_an_agent_whose_every_request_is_refused_gives_up(engine, server, tmp_path):
    server.script = lambda request: refusal(400, "filtered") if request.get("tools") else Climber()(request)
    settings = ["sampler=codex", "model.max_tokens=8000", "budget.calls=50", *write_toy(tmp_path / "toy")]

    run = engine.run(tmp_path / "sweep", *server.overrides, *settings)

    assert "`codex` crashed before its first reply" in run.error and "filtered" in run.error
    assert run.meter.ledger.spend.calls == 3


def test_a_sweep_is_killed_and_resumed_and_its_bill_is_the_servers(server, outputs, tmp_path):
    """The agents also have instructions in the folders above theirs, which they must not use."""
    model, held = Climber(done_at=2), set()

    def script(request):
        if GO_ON in str(request) and "score: 3.0" in str(request) and not killed:
            held.add(request.api)
            return Answer(status=429, body={}, headers={"retry-after": "1"})
        return model(request)

    for name in ("CLAUDE.md", "AGENTS.md", ".claude/CLAUDE.md", ".codex/AGENTS.md"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("planted instructions")
    server.script, killed = script, False
    prices = ["model.usd_per_million_input=2", "model.usd_per_million_output=10"]
    prices += ["model.usd_per_million_cached_input=0.2", "model.max_tokens=8000"]
    grid = [f"sampler={','.join(AGENTS)}", "budget.calls=8", "sweep_name=s", *write_toy(tmp_path / "toy")]

    with Launched([*COMMAND, "run", "-m", *server.overrides, *prices, *grid], cwd=tmp_path) as launched:
        launched.wait_until(lambda: len(held) == 3, "each agent has been asked to go on")
        launched.look()
        launched.process.kill()
        launched.assert_no_process_is_left()
    killed = True
    bench("resume", "outputs/s", cwd=tmp_path)

    results = {result["sampler_type"]: result for result in results_of(outputs / "s").values()}
    # One call says that it is done, and opencode's first is for a title.
    assert [results[name]["best_score"] for name in AGENTS] == [7, 7, 6]
    billed = [result[part] for result in results.values() for part in ("spend", "overspend")]
    tokens = [(*answer.tokens, answer.cached_tokens) for answer in model.answers]
    usd = sum((prompt - cached) * 2 + cached * 0.2 + reply * 10 for prompt, reply, cached in tokens) / 1e6
    assert sum(part["tokens"] for part in billed) == sum(prompt + reply for prompt, reply, _ in tokens)
    assert sum(part["usd"] for part in billed) == pytest.approx(usd)
    assert len(model.answers) == 3 * 8 + 2 * 3  # Each launch checks tool calling in each API.
    assert "planted instructions" not in str(server.requests)
