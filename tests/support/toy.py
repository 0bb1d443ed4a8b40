"""A problem whose score is the number that the program returns, and scripts that search it."""

import json
import random
import re

from tests.support.scripted_server import Answer, fenced, is_probe

EVALUATOR = """\
def evaluate(output, **parameters):
    return {"score": float(output), "valid": True, "metrics": {"best@10": 1.5}}
"""
HELD_OUT = {
    "spec": "parameters: {split: 0}\ntest_parameters: {split: 1}\n",
    "evaluator": "def evaluate(output, split):\n    return {'score': float(output), 'valid': split >= 0}\n",
}
"""The arguments of `write_toy` that give the problem a test."""


def write_toy(
    folder, *, maximize=True, initial="def solve():\n    return 0.0\n", evaluator=EVALUATOR, spec=""
):
    """Returns the overrides that select it."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "spec.yaml").write_text(
        f"name: toy\ndescription: Return a good number.\nmaximize: {maximize}\n{spec}"
    )
    (folder / "evaluator.py").write_text(evaluator)
    (folder / "initial_program.py").write_text(initial)
    return ["problem=folder", f"problem.path='{folder}'"]


def returning(value, **answer):
    return Answer(fenced(f"def solve():\n    return {value}"), **answer)


def climbing(request):
    """The parent's number plus noise, so building on a good parent pays. Some replies are useless."""
    if is_probe(request):
        return Answer("OK", tokens=(12, 1))
    rng = random.Random(request["seed"])
    parent = float([0, *re.findall(r"return (-?[\d.]+)", request["messages"][-1]["content"])][-1])
    tokens = (100, rng.randrange(10, 200))
    if rng.random() < 0.15:
        return Answer("I would rather not.", tokens=tokens)
    return returning(f"{parent + rng.gauss(0, 1):.4f}", tokens=tokens)


def unevenly(script, longest_s=0.03):
    """The same answers, in another order each time."""

    def delayed(request):
        answer = script(request)
        answer.delay_s = random.uniform(0, longest_s)
        return answer

    return delayed


def result_of(run_folder):
    def refuse(constant):
        raise AssertionError(f"{constant} is not strict JSON")

    return json.loads((run_folder / "result.json").read_text(), parse_constant=refuse)


def results_of(sweep_folder):
    return {path.parent.name: result_of(path.parent) for path in sorted(sweep_folder.glob("*/result.json"))}


def trials_of(result):
    """All that makes two runs "the same trials"."""
    keys = ("step", "prompt_messages", "parents", "raw_response", "generated_code", "outcome", "score")
    return [[step[key] for key in keys] for step in result["steps"]]


def trials_in(sweep_folder):
    return {name: trials_of(result) for name, result in results_of(sweep_folder).items()}


def journal_of(run_folder, kind):
    lines = (run_folder / "journal.jsonl").read_text().splitlines(keepends=True)
    records = [json.loads(line) for line in lines if line.endswith("\n")]
    return [record for record in records if record["type"] == kind]


def delete_line(run_folder, mark):
    """Takes the one line that holds `mark` out of the journal."""
    path = run_folder / "journal.jsonl"
    lines = path.read_text().splitlines(keepends=True)
    [lost] = [line for line in lines if mark in line]
    path.write_text("".join(line for line in lines if line != lost))
