"""What is written to be sent holds no private name, however it is escaped, wrapped or cut."""

import base64
import gzip
import itertools
import re

from autoresearch_bench import compare_runs
from autoresearch_bench.cli.main import main
from autoresearch_bench.core.records import Evaluation
from tests.support.stored_runs import store_run

KEY = "sk-" + "A1b2" * 10


def site_text(folder, path):
    assert main(["show", str(folder), "--html", str(path)]) == 0
    blocks = re.findall('type="application/gzip" data-key="(.*)">(.*)</script>', path.read_text())
    return "".join(key + gzip.decompress(base64.b64decode(block)).decode() for key, block in blocks)


def test_no_file_has_a_labels_private_path_or_an_errors_key(tmp_path):
    failed = Evaluation("invalid", error=f"{'x' * 95} {KEY}")  # The list of runs cuts it within the key.
    for problem, name in itertools.product("ab", ("one", "two")):
        settings = {"sampler": {"notes": f"/data/acme_corp/{name}"}, "output_dir": "/data/acme_corp/out"}
        store_run(tmp_path / "night", [1, failed], problem=problem, settings=settings)
    comparison = compare_runs(tmp_path)
    files = [comparison.to_html(), comparison.to_csv(), comparison.to_latex()]
    files += [comparison.to_figure("svg").decode(), site_text(tmp_path, tmp_path / "site.html")]

    assert "acme" in str(comparison)
    assert [re.findall("acme|sk-A1b2", text) for text in files] == [[]] * len(files)
    assert all("redacted" in text for text in files)


def test_rows_that_differ_only_in_a_private_name_stay_apart(tmp_path):
    for problem, (score, folder) in itertools.product("ab", enumerate(["/mnt/ann", "/mnt/bob"], 1)):
        store_run(tmp_path, [score], problem=problem, settings={"sampler": {"notes": folder}})

    [row] = re.findall(r"^a .*", compare_runs(tmp_path).to_latex(), re.MULTILINE)
    assert sorted(re.findall(r"\b\d\.00", row)) == ["1.00", "2.00"]
