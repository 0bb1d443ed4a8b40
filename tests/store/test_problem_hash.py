"""An unchanged folder is recognised by the hash that release 0.2.0 gave it."""

import pytest

from autoresearch_bench.store.migrations.problem_hash import matches_stored_hash
from tests.problems.folders import LIBRARY_FORMAT, OPENEVOLVE_FORMAT, load

CATCHING = "def evaluate(path):\n    return {'combined_score': 0, 'error': str(path)}\n"
SHINKA = {"evaluate.py": "results_dir = open('initial.sh')\n", "initial.sh": "echo 3\n"}


@pytest.mark.parametrize(
    ("files", "stored"),
    [
        (
            LIBRARY_FORMAT | {"plot.png": "", "notes.md": "", "better.py": "", "job.log": ""},
            "3673248c206f8016",
        ),
        (
            LIBRARY_FORMAT | {"measure.py": "open(f'{n}.out')\n", "1.out": "1", "plot.png": ""},
            "54920b944d7991b4",
        ),
        (
            LIBRARY_FORMAT
            | {"measure.py": "os.system('sh a.sh')\n", "a.sh": "./b.sh", "b.sh": "", "c.sh": ""},
            "8aa03ded0ef9c712",
        ),
        (OPENEVOLVE_FORMAT | {"tools.py": "", "plot.png": ""}, "ad48afac1bb8612c"),
        (OPENEVOLVE_FORMAT | {"evaluator.py": CATCHING}, "5cae98a4385f8cdd"),
        (
            OPENEVOLVE_FORMAT
            | {"evaluator.py": CATCHING + "evaluate_stage1 = evaluate\nresult.get_artifact_keys\n"},
            "7a4ec322f935b571",
        ),
        (SHINKA, "ef174bd88687900b"),
    ],
)
def test_a_stored_hash_matches_until_a_file_that_it_covered_changes(tmp_path, files, stored):
    problem = load(tmp_path, files)
    assert matches_stored_hash(stored, problem, "0.2.0")
    assert not matches_stored_hash(stored, problem, "0.3.0")
    assert not matches_stored_hash(stored, load(tmp_path, {"table.csv": "1"}), "0.2.0")
