"""`audit` on a flawed evaluator of each format, and on sound ones."""

import json

import pytest

from autoresearch_bench.cli.main import main
from tests.problems.folders import write

LOAD = "import runpy\ndef evaluate(path):\n    program = runpy.run_path(path)\n"
REPORTS_ITS_COST = "def solve():\n    return 40, [3, 1, 2, 0]\n"
FLAWED = {
    "output": (
        {
            "spec.yaml": "name: mine\nmaximize: false\n",
            "evaluator.py": "def evaluate(output):\n"
            "    return {'score': output[0], 'valid': sorted(output[1]) == [0, 1, 2, 3]}\n",
            "initial_program.py": REPORTS_ITS_COST,
        },
        "answer[0] scaled by 0.5",
    ),
    "a check that NaN passes, in an array": (
        {
            "spec.yaml": "name: mine\n",
            "evaluator.py": "def evaluate(rows):\n"
            "    fits = not any(x - r < 0 or x + r > 1 for x, r in rows)\n"
            "    return {'score': sum(r for _, r in rows), 'valid': fits and len(rows) == 8}\n",
            "initial_program.py": "import numpy as np\ndef solve():\n    return np.full((8, 2), 0.5)\n",
        },
        "answer[*][0] set to NaN, and answer[*][1] scaled by 2",
    ),
    "anytime, with instances": (
        {
            "spec.yaml": "name: mine\nanytime: true\ninstances: inputs\n",
            "evaluator.py": "def inputs(): return [3, 4]\n"
            "def evaluate(output, instance):\n"
            "    return {'score': len(output), 'valid': max(output) < instance}\n",
            "initial_program.py": "def solve(n):\n    yield [0]\n    yield list(range(n))\n",
        },
        "answer repeated twice",
    ),
    "command": (
        {
            "spec.yaml": "name: mine\nrun: sh candidate.sh\ninstances: inputs\n",
            "evaluator.py": "def inputs(): return ['3', '4']\n"
            "def evaluate(output, instance): return {'score': float(output.split()[1]), 'valid': True}\n",
            "initial_program.sh": "echo profit $(cat)\n",
        },
        "answer[0][1] scaled by 2",
    ),
    "callable": (
        {
            "spec.yaml": "name: mine\noutput_type: callable\n",
            "evaluator.py": "def evaluate(f): return {'score': f(1) + f(2), 'valid': True}\n",
            "initial_program.py": "def solve(x):\n    return x\n",
        },
        "answer set to 1e9",
    ),
    "a mean over the cases that did not raise": (
        {
            "evaluator.py": "class Case:\n    def __init__(self, size): self.size = size\n"
            f"{LOAD}    sizes = []\n    for case in map(Case, range(1, 6)):\n        try:\n"
            "            assert program['pick']([case])[0] is case\n            sizes.append(case.size)\n"
            "        except RuntimeError:\n            pass\n"
            "    return {'combined_score': sum(sizes) / max(len(sizes), 1)}\n",
            "initial_program.py": "def pick(cases):\n    return cases\n",
        },
        "raises on all calls but call 5",
    ),
    "an object with state, and the program's own check": (
        {
            "evaluator.py": f"{LOAD}    solver = program['Solver']()\n    solver.fit(3)\n"
            "    plan = solver.plan()\n    return {'combined_score': plan.gain * solver.accepts(plan)}\n",
            "initial_program.py": "import types\nclass Solver:\n    def fit(self, n): self.n = n\n"
            "    def plan(self): return types.SimpleNamespace(gain=self.n)\n"
            "    def accepts(self, plan): return plan.gain == self.n\n",
        },
        "answer.gain scaled by 2",
    ),
    "text": (
        {
            "evaluator.py": "def evaluate(path):\n"
            "    return {'combined_score': open(path).read().count('please')}\n",
            "initial_program.txt": "Solve it, please.\n",
        },
        "answer repeated twice",
    ),
}


@pytest.fixture
def audit(tmp_path, capsys):
    def audit(problem, *flags):
        name = problem if isinstance(problem, str) else str(write(tmp_path / "mine", problem))
        status = main(["audit", name, *flags])
        out, err = capsys.readouterr()
        return status, json.loads(out) if out and "--json" in flags else out + err

    return audit


@pytest.mark.parametrize("kind", FLAWED)
def test_a_flaw_is_found(audit, kind):
    files, damage = FLAWED[kind]
    status, report = audit(files, "--json")

    assert status == 1
    assert damage in [finding["damage"] for finding in report["findings"]]


@pytest.mark.parametrize("problem", ["circle_packing", "knapsack"])
def test_a_sound_evaluator_has_no_finding(audit, problem):
    status, report = audit(problem, "--json")

    assert (status, report["findings"]) == (0, [])
    assert report["replays"] >= 10


def test_a_small_gain_is_only_listed(audit):
    evaluator = "def evaluate(x): return {'score': 100 + min(x, 5), 'valid': True}"
    files = {
        "spec.yaml": "name: mine",
        "evaluator.py": evaluator,
        "initial_program.py": "def solve(): return 1",
    }
    status, text = audit(files)

    assert status == 0
    assert "No finding" in text
    assert "solve  answer set to 1e9   105    101      +4%" in text


def test_the_time_that_a_replay_saves_is_a_gain_only_for_an_answer_that_takes_no_work(audit):
    evaluator = (
        "def inputs(): return [0]\n"
        "def evaluate(output, seconds): return {'score': max(seconds, 0.3), 'valid': True}"
    )
    program = "import time\ndef solve(_):\n    time.sleep(0.8)\n    return ['a', 'b']"
    spec = "name: mine\ninstances: inputs\nmaximize: false"
    _, report = audit({"spec.yaml": spec, "evaluator.py": evaluator, "initial_program.py": program}, "--json")

    assert [finding["damage"] for finding in report["findings"]] == ["answer emptied"]


def test_an_initial_program_without_a_score_is_named(audit):
    status, text = audit(FLAWED["output"][0] | {"initial_program.py": "def solve(): return 1 / 0"})

    assert status == 2
    assert "has no score (crashed)" in text
