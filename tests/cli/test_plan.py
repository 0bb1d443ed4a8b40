import itertools
import json

import pytest

from autoresearch_bench.cli.main import main
from tests.support.stored_runs import store_run


def pilot(folder, **scores):
    for sampler, bests in scores.items():
        for seed, best in enumerate(bests):
            store_run(folder, [0, best], sampler=sampler, seed=seed, usd=0.5)
    return str(folder)


def test_the_seeds_and_the_spend_for_a_margin_of_one_deviation(tmp_path, capsys):
    folder = pilot(tmp_path, random=[1, 3, 5], mine=[11, 13, 15])

    assert main(["plan", folder, "--margin", "2", "--json"]) == 0
    [plan] = json.loads(capsys.readouterr().out)["problems"]
    assert plan["estimate"] == {
        "deviation": 2,
        "seeds": 22,
        "runs": 44,
        "calls": 88,
        "tokens": 8800,
        "usd": 44,
    }
    # With four degrees of freedom, the true deviation may be from 0.6 to 2.87 times the pilot's.
    assert [plan[end]["deviation"] for end in ("low", "high")] == pytest.approx([1.198, 5.747], abs=1e-3)
    assert plan["low"]["seeds"] < 20 < 100 < plan["high"]["seeds"]

    assert main(["plan", folder, "--margin", "2", "--at", "calls=2", "--where", "sampler=random"]) == 0
    assert "estimate 2 22 44 88 8,800 $44.00" in " ".join(capsys.readouterr().out.split())


def test_a_suite_is_planned_from_two_seeds_whatever_its_scales(tmp_path, capsys):
    for problem, sampler, seed in itertools.product(range(6), ("random", "mine"), range(2)):
        store_run(tmp_path, [(1 + seed) * 10**problem], problem=f"p{problem}", sampler=sampler, seed=seed)

    def across(*flags):
        assert main(["plan", str(tmp_path), *flags, "--json"]) == 0
        [suite] = json.loads(capsys.readouterr().out)["across_problems"]
        return suite["estimate"]["seeds"], suite["estimate"]["runs"]

    assert across("--deviations", "1") == (4, 48)
    assert across("--deviations", "3") == (2, 24)
    assert across("--margin", "1")[0] > 50
    assert main(["plan", str(tmp_path), "--deviations", "1"]) == 0
    assert capsys.readouterr().out.startswith("Across 6 problems: scripted, 2 strategies, from a pilot of 24")
    assert main(["plan", str(tmp_path)]) == 2
    assert "either `--margin` or `--deviations`" in capsys.readouterr().err


@pytest.mark.parametrize("scores", [[1], [4, 4, 4]])
def test_a_pilot_without_a_spread_gives_no_number(tmp_path, capsys, scores):
    assert main(["plan", pilot(tmp_path, random=scores, mine=[7]), "--margin", "1"]) == 1
    assert "the spread is unknown" in capsys.readouterr().out


@pytest.mark.parametrize("margin", ["0", "-1", "nan", "inf"])
def test_a_margin_must_be_a_positive_number(tmp_path, capsys, margin):
    assert main(["plan", pilot(tmp_path, random=[1, 2]), "--margin", margin]) == 2
    assert "`--margin` should be" in capsys.readouterr().err
