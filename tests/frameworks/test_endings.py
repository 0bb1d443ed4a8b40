"""However a command behaves, the budget holds and its best score stands. `go` checks for stray processes."""

import threading

import pytest

from tests.support.scripted_server import Answer, refusal
from tests.support.toy import climbing, returning


def test_a_command_that_never_stops_is_ended_at_the_budget_with_its_children(go, server):
    result = go("leave_a_daemon()\nclimb()", "budget.calls=6")

    assert (result["status"], result["ended_by"], len(server.requests)) == ("finished", "calls", 6)
    assert [step["kind"] for step in result["steps"]] == ["question", "candidate"] * 6
    assert result["best_score"] == max(step["score"] or 0 for step in result["steps"]) > 0


def test_a_flood_gets_the_calls_of_the_budget_and_the_last_programs_are_scored(go, server):
    flood = """
        def late(n):
            ask("return 1")
            time.sleep(0.3)
            score(constant(n))
        for n in range(60):
            threading.Thread(target=late, args=[n]).start()
    """

    result = go(flood, "budget.calls=7", "sampler.grace_s=3")

    assert (len(server.requests), result["spend"]["calls"], result["spend"]["evaluations"]) == (7, 7, 7)


def test_a_flood_of_programs_without_a_call_ends_at_a_hundred(go):
    flood = "for n in range(150):\n    threading.Thread(target=score, args=[constant(n % 3 + 1)]).start()"

    result = go(flood, "budget.calls=7")

    assert (result["ended_by"], result["spend"]["evaluations"]) == ("idle", 100)


def test_a_slow_program_is_scored_before_the_call_that_crosses_a_budget_in_tokens(go, server):
    server.script = lambda _: Answer("Yes.", tokens=(60, 40))
    pipelined = """
        for n in range(1, 9):
            ask("more")
            slow = f"import time\\ndef solve():\\n    time.sleep(0.3)\\n    return {n}"
            threading.Thread(target=score, args=[slow]).start()
    """

    result = go(pipelined, "budget.tokens=250", "sampler.grace_s=1.5")

    assert (result["ended_by"], result["best_score"], result["overspend"]["calls"]) == ("tokens", 2, 1)


def test_a_retry_after_its_own_timeout_gets_the_reply_that_it_paid_for(go, server, reported):
    server.script = lambda _: Answer(f"Reply {len(server.requests)}", delay_s=1.5)
    impatient = """
        import socket
        socket.setdefaulttimeout(0.2)
        for tries in range(1, 1000):
            try:
                report(reply=ask("hello"), tries=tries)
                break
            except OSError:
                time.sleep(0.1)
    """

    result = go(impatient, "budget.calls=5")

    assert reported()["tries"] > 1
    assert (reported()["reply"], len(server.requests), result["spend"]["calls"]) == ("Reply 1", 1, 1)


@pytest.mark.parametrize(
    ("ending", "setting", "ended_by", "status"),
    [
        ("sys.exit()", "seed=0", "exited", 0),
        ("os.kill(os.getpid(), 11)", "seed=0", "crashed", -11),
        ("time.sleep(1000)", "sampler.silence_s=4", "silent", None),
        ("kept = b'x' * 200 * 2**20; time.sleep(1000)", "sampler.max_memory_mb=100", "memory_cap", None),
    ],
)
def test_one_that_ends_early_keeps_its_score_and_gets_no_second_chance(
    go, server, ending, setting, ended_by, status
):
    server.script = lambda _: returning(7)
    script = f"leave_a_daemon()\nprint('I claim 1000')\nstep('')\n{ending}"

    result = go(script, "budget.calls=5", setting)

    assert (result["status"], result["ended_by"], result["best_score"]) == ("finished", ended_by, 7)
    assert (result["framework"]["exit_status"], result["framework"]["log"]) == (status, "I claim 1000")
    if ended_by == "crashed":
        assert go("climb()", "budget.calls=9")["ended_by"] == "crashed"


def test_short_lived_children_count_in_cpu_s_and_reach_the_cap(go):
    burning = """
        ask("return 1")
        while True:
            if os.fork() == 0:
                while time.process_time() < 0.02:
                    pass
                os._exit(0)
            os.wait()
    """

    result = go(burning, "budget.calls=5", "sampler.max_cpu_s=1")

    assert result["ended_by"] == "cpu_cap"
    assert 1 < result["spend"]["cpu_s"] == result["framework"]["cpu_s"] < 3


@pytest.mark.parametrize(
    ("command", "cause"),
    [("python search.py", "ZeroDivisionError"), ("no-such-program", "Cannot run `no-such-program`")],
)
def test_one_that_cannot_start_is_an_error_that_quotes_it(go, command, cause):
    result = go("score(Path('initial_program.py').read_text())\n1 / 0", f"sampler.command={command}")

    assert result["status"] == "failed"
    assert "crashed before its first reply" in result["error"] and cause in result["error"]


def test_one_whose_every_request_the_server_refuses_gets_an_http_error_and_has_not_started(go, server):
    server.script = lambda request: refusal(400, "No tools here.") if "tools" in request else Answer("OK")
    script = """
        try:
            ask("hello", tools=[{"type": "function", "function": {"name": "bash"}}])
        except urllib.error.HTTPError as error:
            print(error.code, json.load(error)["error"])
    """

    result = go(script)

    assert result["status"] == "failed"
    assert all(words in result["error"] for words in ("first reply", "400", "No tools here.", "'refused'"))


def test_a_fault_of_the_server_fails_the_run_and_a_resume_finishes_it(go, server):
    is_down = threading.Event()
    is_down.set()
    server.script = lambda request: (
        Answer(status=503, body={}) if is_down.is_set() and len(server.requests) > 2 else climbing(request)
    )
    settings = ["budget.calls=4", "model.max_retries=0", "model.outage_s=0"]

    assert go("climb()", *settings)["status"] == "failed"
    is_down.clear()
    server.requests.clear()
    result = go("climb()", *settings)

    assert (result["status"], result["spend"]["calls"], len(server.requests)) == ("finished", 4, 2)


def test_billed_failures_stop_the_run_within_a_quarter_over_the_budget(go, server):
    script = """
        for n in range(30):
            threading.Thread(target=ask, args=[str(n)]).start()
    """
    server.script = lambda _: Answer("") if len(server.requests) <= 4 else Answer("", finish_reason="error")

    stopped = go(script, "budget.tokens=960", "model.max_tokens=20")

    assert stopped["status"] == "failed"
    assert "over a quarter of budget.tokens" in stopped["error"]
    assert len(server.requests) * 120 <= 960 * 1.25 + 120

    server.script = lambda _: Answer("")
    resumed = go(script, "budget.tokens=960", "model.max_tokens=20")

    assert (resumed["status"], resumed["spend"]["tokens"]) == ("finished", 960)


@pytest.mark.parametrize("budget", ["calls=6", "tokens=750"])
@pytest.mark.parametrize("collect", ["map", "ThreadPoolExecutor(8).map"])
def test_a_generation_that_the_budget_cuts_short_is_scored(go, server, budget, collect):
    script = f"""
        from concurrent.futures import ThreadPoolExecutor
        while True:
            for reply in list({collect}(ask, "abcdefgh")):
                score(reply)
    """
    server.script = lambda _: Answer(f"def solve():\n    return {len(server.requests)}\n")

    result = go(script, f"budget.{budget}", "sampler.grace_s=2")

    assert (result["status"], result["ended_by"]) == ("finished", budget.partition("=")[0])
    assert (result["spend"]["calls"], result["spend"]["evaluations"], result["best_score"]) == (6, 6, 6)
