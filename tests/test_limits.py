"""Input beyond a limit is refused without being read whole, and a full disk destroys no older file."""

import asyncio
import json
import resource
import socket
import tracemalloc
import zipfile
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import aiohttp
import pytest

from autoresearch_bench.cli.main import main
from autoresearch_bench.core import BenchError
from autoresearch_bench.frameworks.command import Command
from autoresearch_bench.gateway import bodies
from autoresearch_bench.gateway.server import serving
from autoresearch_bench.problems.tree import FileTree
from autoresearch_bench.reports.trend.plot import plot_trends
from autoresearch_bench.runtime import replace_file
from autoresearch_bench.store import Journal
from autoresearch_bench.sweep.compose.grid import expand
from autoresearch_bench.sweep.execute.folder import SweepFolder
from autoresearch_bench.sweep.plan.planner import make_plan
from tests.support.toy import write_toy

RELEASED = Path(__file__).parent / "fixtures/format_2"


@contextmanager
def refused(message):
    tracemalloc.start()
    try:
        with pytest.raises(BenchError, match=message):
            yield
        assert tracemalloc.get_traced_memory()[1] < 16 << 20
    finally:
        tracemalloc.stop()


@contextmanager
def full_disk():
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, before[1]))
    try:
        with patch("sys.dont_write_bytecode", True):  # Python would keep the files that were cut short.
            yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.parametrize(
    ("command", "name"),
    [
        (["bundle", "--problem", f"{RELEASED}/toy", "--output"], "study.zip"),
        (["show", "--html"], "trials.html"),
        (["compare", "--html"], "report.html"),
        (["compare", "--csv"], "table.csv"),
        (["compare", "--latex"], "table.tex"),
        (["compare", "--figure"], "figure.svg"),
    ],
)
def test_an_older_report_survives_a_full_disk(tmp_path, capsys, command, name):
    (older := tmp_path / name).write_text("older")
    with full_disk():
        status = main([command[0], f"{RELEASED}/sweep", *command[1:], str(older)])
    assert status and f"Cannot write {older}" in capsys.readouterr().err
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [(name, "older")]


def test_an_older_plot_of_trends_survives_a_full_disk(tmp_path):
    plot_trends([], plot := tmp_path / "trend.png")
    older = plot.read_bytes()
    with full_disk(), pytest.raises(BenchError, match="Cannot write"):
        plot_trends([], plot)
    assert plot.read_bytes() == older


def test_a_replaced_file_keeps_its_links_and_permissions(tmp_path):
    (page := tmp_path / "page").touch(mode=0o600)
    (link := tmp_path / "latest").symlink_to(page)
    replace_file(link, ["new"])
    assert (link.is_symlink(), page.read_text(), page.stat().st_mode & 0o777) == (True, "new", 0o600)


def test_huge_files_of_a_command_are_refused(tmp_path):
    with (tmp_path / "weights").open("wb") as file:
        file.truncate(5 << 30)
    with refused("limit of 256 MB"):
        Command(command="true", files=str(tmp_path)).read_files()


def test_a_long_journal_line_is_read_and_a_huge_one_is_refused(tmp_path):
    end = {"type": "end", "at": 1, "status": "failed", "error": "x" * (3 << 20), "trials": 0}
    with (tmp_path / "journal.jsonl").open("wb", buffering=0) as file:
        file.write(f"{json.dumps({**end, 'ended_by': None})}\n".encode())
        assert Journal(tmp_path).end.error == end["error"]
        file.truncate(1 << 30)
    with refused("line 2 is longer than the limit of 256 MB"):
        Journal(tmp_path)


def test_a_zip_that_swells_is_not_unpacked(tmp_path, capsys):
    with zipfile.ZipFile(tmp_path / "study.zip", "w") as archive:
        archive.writestr("study/bundle.json", "{}")
        archive.filelist[0].file_size = 1 << 30
    assert main(["compare", str(tmp_path / "study.zip")]) == 2
    assert "limit of 200 times its size" in capsys.readouterr().err


def test_doubled_links_are_refused(tmp_path):
    for level in range(26):
        (tmp_path / str(level)).mkdir()
        for name in "ab" if level else "":
            (tmp_path / str(level - 1) / name).symlink_to(tmp_path / str(level))
    with pytest.raises(BenchError, match="limit of 250 times"):
        list(FileTree(tmp_path / "0", "").files(tmp_path / "0/a"))


@pytest.mark.parametrize("deep", ["a." * 3000 + "b=1", "a=" + "[" * 3000, "a=" + "{a:" * 3000 + "}" * 3000])
def test_a_deep_override_is_refused(deep):
    with pytest.raises(BenchError, match="limit of 32 levels"):
        expand([f"+model.extra_body.{deep}"], multirun=False)


def test_the_gateway_holds_few_large_bodies_at_once_and_refuses_misshapen_ones(monkeypatch):
    monkeypatch.setattr(bodies, "MAX_REQUEST_MB", 3)
    monkeypatch.setattr(bodies, "MAX_HELD_MB", 3)

    class Backend:
        held = most = 0
        model_name = "my-model"

        async def evaluate(self, code):
            self.held += 1
            self.most = max(self.most, self.held)
            await asyncio.sleep(0.05)
            self.held -= 1
            return None if code.startswith("beyond the budget") else {"valid": True}

    async def statuses(backend):
        async with (
            serving(backend, socket.create_server(("127.0.0.1", 0))) as (url, token),
            aiohttp.ClientSession(headers={"Authorization": f"Bearer {token}"}) as client,
        ):

            async def post(body):
                async with client.post(f"{url}/evaluate", data=body) as response:
                    return response.status

            unanswered = asyncio.create_task(post(json.dumps({"code": "beyond the budget".ljust(2_900_000)})))
            large = [json.dumps({"code": "x" * 1_100_000})] * 8
            deep, wide = (f'{{"code": "", "a": {it}}}' for it in ("[" * 900 + "]" * 900, [[]] * 10**5))
            found = await asyncio.gather(*map(post, [*large, deep, wide, "x" * (4 << 20)]))
            unanswered.cancel()
            return found

    monkeypatch.setattr(bodies, "MAX_VALUES", 10**5)
    backend = Backend()
    assert asyncio.run(statuses(backend)) == [200] * 8 + [400, 400, 413]
    assert backend.most <= 2


def test_a_sweep_refuses_to_write_where_ray_deletes_a_jobs_files(tmp_path):
    place = tmp_path / "session_1/runtime_resources/working_dir_files/_ray_pkg_1/outputs"
    settings = [*write_toy(tmp_path / "toy"), "model=vllm", "model.name=m", f"output_dir='{place}'"]
    with pytest.raises(BenchError, match="when this job ends"):
        SweepFolder(make_plan(expand(settings, multirun=False)))
