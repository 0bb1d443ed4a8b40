"""The evaluator's hash keys resume, series and comparisons. These values came from earlier releases."""

import pytest

from tests.problems.folders import LIBRARY_FORMAT, OPENEVOLVE_FORMAT, by_id, load

BUILT_IN = {
    "autocorrelation_1": "5ca893e048a840f2",
    "autocorrelation_2": "317ed081ef5a1eea",
    "autocorrelation_3": "c0bcb42dfad051b9",
    "bin_packing": "323a632d953bfee8",
    "cap_set": "2ad195a4ad5bd52f",
    "circle_packing": "d6104a5d9e3f950c",
    "distance_ratio": "62fca58fd179a116",
    "edit_distance": "a3e91d642041f560",
    "erdos_min_overlap": "c499726b0322fb7a",
    "heilbronn_triangle": "30061e1824ef1c4d",
    "kissing_number": "4eb8ad45f3fe5e88",
    "knapsack": "3d679e4ebed302a2",
    "max_cut": "8fecaadc4fe6fc01",
    "sums_differences": "064be132167d9596",
    "tsp": "1d8663d79c90f80d",
}
LIBRARY_HASH, OPENEVOLVE_HASH = "3673248c206f8016", "7afcc5779846fe0c"


def test_the_built_in_problems_keep_their_hashes():
    assert {name: by_id(name).evaluator.hash for name in BUILT_IN} == BUILT_IN


@pytest.mark.parametrize(
    ("files", "released"), [(LIBRARY_FORMAT, LIBRARY_HASH), (OPENEVOLVE_FORMAT, OPENEVOLVE_HASH)]
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_a_folder_keeps_its_hash_however_its_code_was_saved(tmp_path, files, released, encoding, line_end):
    code = {name: text for name, text in files.items() if name.endswith(".py")}
    saved = {name: text.replace("\n", line_end).encode(encoding) for name, text in code.items()}
    assert load(tmp_path, files | saved).evaluator.hash == released


def test_data_that_the_release_converted_has_a_new_hash(tmp_path):
    assert load(tmp_path, LIBRARY_FORMAT | {"data/target.txt": "7\r\n"}).evaluator.hash != LIBRARY_HASH


def test_a_log_counts_only_if_the_evaluator_opens_it(tmp_path):
    assert load(tmp_path, LIBRARY_FORMAT | {"1.log": "started"}).evaluator.hash == LIBRARY_HASH
    assert "1.log" in load(tmp_path, {"measure.py": "open(f'{1}.log')"}).evaluator.files
