import json
import zipfile

from autoresearch_bench import compare_runs
from autoresearch_bench.cli.main import main
from autoresearch_bench.config.settings import ProblemConfig
from autoresearch_bench.problems import load_problem
from autoresearch_bench.problems.identity import problem_hashes
from tests.analysis.test_studies import BASE, ahead, store_study


def test_a_study_that_stopped_early_gives_the_same_report_from_its_bundle(tmp_path):
    sweep, packed = tmp_path / "sweep", tmp_path / "study.zip"
    store_study(sweep, problems=["knapsack"], random=BASE[:10], mine=ahead(20, 10))
    hashes = problem_hashes(load_problem(ProblemConfig(id="knapsack")))
    for journal in sweep.glob("*/journal.jsonl"):
        journal.write_text(journal.read_text().replace('"evaluator":"e"', json.dumps(hashes)[1:-1]))
    command = ["bundle", str(sweep), "--output", str(packed)]

    assert main(command) == 0

    report = compare_runs(packed).document
    assert report == compare_runs(sweep).document
    assert (report["study"]["voided_by"], report["study"]["runs_not_needed"]) == ([], 20)

    manifest = sweep / "sweep.json"
    manifest.write_text(manifest.read_text().replace("sampler=random", "prompt.template_file=/home/ann/a.j2"))
    assert main(command) == 0
    with zipfile.ZipFile(packed) as archive:
        rule = json.loads(archive.read("study/sweeps/sweep/sweep.json"))["stopping_rule"]
    assert rule["baseline"] == "prompt.template_file=/redacted/1/a.j2"
