"""What `view` serves, and to whom."""

import os
import shutil
import socket
import stat
import subprocess
import sys
import threading
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

import psutil
import pytest

from autoresearch_bench.cli.main import main
from autoresearch_bench.core import BenchError
from autoresearch_bench.reports.viewer import SiteServer, Study
from tests.support.foreign_results import KEY, store_foreign
from tests.support.site import being_run, resource, served
from tests.support.stored_runs import store_run

FIXTURES = Path(__file__).parents[2] / "fixtures"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    store_run(folder := tmp_path_factory.mktemp("night"), [1.0])
    return folder


@pytest.fixture(scope="module")
def url(folder):
    with served(folder) as url:
        yield url


def ask(url, path, headers=None):
    """A path that does not begin with a slash is within the site."""
    parts = urlsplit(url)
    connection = HTTPConnection(parts.hostname, parts.port)
    connection.request("GET", path if path.startswith("/") else parts.path + path, headers=headers or {})
    response = connection.getresponse()
    return response, response.read().decode()


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 200),
        ({"Host": "localhost:9000", "Origin": "http://localhost:9000", "Sec-Fetch-Site": "same-origin"}, 200),
        ({"Host": "rebound.example:8000"}, 403),
        ({"Host": "127.0.0.1.example"}, 403),
        ({"Origin": "http://other.example"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}, 403),
        ({"Sec-Fetch-Site": "same-site"}, 403),
    ],
)
def test_only_its_own_page_gets_data(url, headers, status):
    response, text = ask(url, "resource?key=runs", headers)

    assert (response.status, "toy" in text) == (status, status == 200)
    assert not any(name.lower().startswith("access-control") for name in response.headers)
    assert "frame-ancestors 'none'" in response.headers["Content-Security-Policy"]


@pytest.mark.parametrize(
    "path", ["/", "/resource?key=runs", f"/{'0' * 32}/resource?key=runs", "/%C3%A9/", "../", "page/run.js"]
)
def test_nothing_is_served_without_the_token_or_from_a_file(url, path):
    response, text = ask(url, path)
    assert (response.status, "view` printed" in text) == (404, True)


def test_an_unknown_resource_is_null(url):
    [run] = resource(url, "runs")["problems"][0]["runs"]
    for key in (
        [],
        ["run", "../journal.jsonl"],
        *(["trials", run["name"], n] for n in ("2", "-1", "9" * 5000)),
    ):
        assert resource(url, *key) is None


def test_another_site_can_link_to_the_page_but_not_read_or_frame_it(tab, url):
    class Other(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()
            self.wfile.write(f'<a href="{url}">study</a><iframe src="{url}"></iframe>'.encode())

    with ThreadingHTTPServer(("127.0.0.1", 0), Other) as other:
        threading.Thread(target=other.serve_forever, daemon=True).start()
        tab.goto(f"http://127.0.0.1:{other.server_port}/")
        other.shutdown()
    read = "url => fetch(url).then(response => response.text(), () => 'refused')"
    assert tab.evaluate(read, f"{url}resource?key=runs") == "refused"
    assert tab.frames[1].locator("#page").count() == 0

    tab.get_by_role("link").click()
    assert tab.inner_text("#best .score") == "1"


def test_a_study_keeps_its_address_which_others_cannot_derive(folder, tmp_path, own_cache, monkeypatch):
    def address(path):
        server = SiteServer(Study(path, lambda _: None))
        server.socket.close()
        return urlsplit(server.url)

    first = address(folder)
    assert address(folder / ".." / folder.name) == first
    assert address(store_run(tmp_path, [1.0])).path != first.path
    assert stat.S_IMODE((own_cache / "autoresearch-bench/view.key").stat().st_mode) == 0o600
    with socket.create_server(("127.0.0.1", first.port)):
        assert address(folder).port != first.port
        with pytest.raises(BenchError, match="Choose another with --port"):
            SiteServer(Study(folder, lambda _: None), first.port)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "another user"))
    assert address(folder).path != first.path


def test_the_command_serves_a_bundle_on_loopback_and_leaves_nothing(tmp_path):
    command = [sys.executable, "-m", "autoresearch_bench", "view", FIXTURES / "format_2/bundle.zip"]
    environment = {**os.environ, "TMPDIR": str(tmp_path)}
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as process:
        try:
            url = process.stdout.readline().split()[1]
            assert resource(url, "runs")["statuses"]["finished"] > 1
            sockets = psutil.Process(process.pid).net_connections()
            assert [it.laddr.ip for it in sockets if it.status == "LISTEN"] == ["127.0.0.1"]
        finally:
            process.terminate()
    assert (process.returncode, list(tmp_path.iterdir())) == (0, [])


@pytest.mark.parametrize("sweep", ["format_1/sweep", "format_2/sweep", "format_3/sweep", "foreign"])
def test_stored_runs_of_every_format_open(sweep, tmp_path):
    store_foreign(tmp_path, [2.0, None])
    with served(tmp_path if sweep == "foreign" else FIXTURES / sweep) as url:
        [problem] = resource(url, "runs")["problems"]
        assert problem["title"] in resource(url, "answer")["answer"]
        assert "Winners" in resource(url, "problem", problem["title"])
        for run in problem["runs"]:
            outline = resource(url, "run", run["name"])
            assert outline["trials"][run["best_step"] + 1]["score"] == pytest.approx(float(run["best"]))
            [best] = resource(url, "trials", run["name"], run["best_step"] + 1)
            assert best["program"] and KEY not in str([outline, best])


def test_sweeps_of_one_name_get_links_of_their_own(tmp_path):
    for place in "ab":
        header = {"run_id": place, "sweep_id": place, "name": "toy-random-seed0"}
        store_run(tmp_path / place / "night", [1.0], model=place, header=header)
    names = [f"night~{place}/toy-random-seed0" for place in "ab"]

    with served(tmp_path) as url:
        ranking, page = resource(url, "runs"), resource(url, "problem", "toy")
    assert (ranking["name"], [run["name"] for run in ranking["problems"][0]["runs"]]) == ("2 sweeps", names)
    assert all(f'href="#run={name}"' in page for name in names)


def test_the_method_is_explained_beside_its_table_and_not_on_the_first_page(tmp_path):
    for sampler in ("random", "mine"):
        store_run(tmp_path, [1.0], sampler=sampler)
    store_run(tmp_path, [1.0], problem="held", tests={-1: 0.0, 0: 1.0})
    with served(tmp_path) as url:
        first, problem = str(resource(url, "answer")), resource(url, "problem", "toy")

    for words in ("means per run", "Holm"):
        assert (words in first, words in problem) == (False, True)
    assert "held-out" not in problem


def ranked(folder):
    with served(folder) as url:
        [problem] = resource(url, "runs")["problems"]
    return problem


def test_where_scores_do_not_repeat_the_recheck_ranks_the_runs(tmp_path):
    store_run(tmp_path, [9.0], recheck=[1.0000001])
    store_run(tmp_path, [5.0], recheck=[1.0000002], seed=1)

    runs = ranked(tmp_path)["runs"]
    assert [(run["best"], run["recheck"]) for run in runs] == [("5", "1.0000002"), ("9", "1.0000001")]


def test_what_compare_takes_for_a_tie_shares_a_rank(tmp_path):
    store_run(tmp_path, [0.1 + 0.2])
    store_run(tmp_path, [0.3], sampler="mine")

    problem = ranked(tmp_path)
    assert [run["rank"] for run in problem["runs"]] == [1, 1]
    assert problem["leaders"][0]["labels"] == ["random", "mine"]


def test_no_strategy_leads_without_a_score(tmp_path):
    for sampler in ("random", "mine"):
        store_run(tmp_path, [None], sampler=sampler, initial_score=None)

    assert ranked(tmp_path)["leaders"] == []


def test_an_initial_program_that_awaits_its_score_is_not_invalid(tmp_path, capsys):
    journal = store_run(tmp_path, [1.0]) / "journal.jsonl"
    journal.write_text("".join(journal.read_text().splitlines(keepends=True)[:2]))

    with being_run(tmp_path), served(tmp_path) as url:
        [initial] = resource(url, "run", f"{tmp_path.name}/{journal.parent.name}")["trials"]
    assert (initial["result"], initial["error_id"]) == ("not evaluated", None)
    assert main(["show", str(journal.parent), "initial"]) == 0
    assert capsys.readouterr().out.endswith("the initial program: not evaluated\n")


def test_a_run_whose_folder_has_gone_is_named(tmp_path):
    run = store_run(tmp_path / "night", [1.0])
    with served(tmp_path) as url:
        shutil.rmtree(run)
        response, text = ask(url, f"resource?key=run&key=night/{run.name}")
    assert (response.status, f"Cannot read {run}" in text) == (409, True)
