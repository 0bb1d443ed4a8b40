"""Has a program scored by autoresearch-bench. The problem's own evaluator is elsewhere, out of reach."""

import fcntl
import hashlib
import json
import os
import re
import sys
import urllib.request
from pathlib import Path


def post(url, body):
    """It waits for as long as it takes: the time limits are kept on the other side."""
    headers = {"Authorization": f"Bearer {os.environ['OPENAI_API_KEY']}", "Content-Type": "application/json"}
    with urllib.request.urlopen(urllib.request.Request(url, json.dumps(body).encode(), headers)) as response:
        return json.load(response)


def read_program(path):
    """A file's text or, for a folder, its editable files and any fixed ones that were changed."""
    path, rules_file = Path(path), Path(__file__).with_name("files.json")
    if not path.is_dir():
        return path.read_text(encoding="utf-8", errors="replace")
    if not rules_file.exists():
        sys.exit(f"{path} is a folder, and this problem's program is one file.")
    rules, files = json.loads(rules_file.read_text()), {}
    for file in sorted(path.rglob("*")):
        name = file.relative_to(path).as_posix()
        if not file.is_file() or re.search(r"(^|/)(\.|__pycache__/)", name):
            continue
        if name in rules["fixed"]:
            if hashlib.sha256(file.read_bytes()).hexdigest() != rules["fixed"][name]:
                files[name] = ""  # Its name is enough to have it refused.
        elif re.match(rules["editable"], name):
            files[name] = file.read_text(encoding="utf-8", errors="replace")
        else:
            print(f"left out, as it is not editable: {name}", file=sys.stderr)
    return files


def score(code):
    # The lock shows an agent's timer that this time is spent waiting for us.
    with Path(__file__).open() as this_file:
        fcntl.flock(this_file, fcntl.LOCK_SH)
        return post(
            os.environ["AUTORESEARCH_EVALUATE_URL"], {"files" if isinstance(code, dict) else "code": code}
        )


def texts_of(result):
    """What a model should be told beside the score."""
    by_instance = ", ".join(f"{value:.6g}" for value in result["instance_scores"])
    texts = {"error": result["error"], "feedback": result["feedback"], "instance_scores": by_instance}
    return {name: text for name, text in texts.items() if text}


def metrics_of(result):
    """The evaluator's figures, and the score as our prompts give it: as text, which nothing rounds."""
    exact = {"exact_score": f"{result['score']:.10g}"} if result["valid"] else {}
    return {
        **exact,
        **{name: value for name, value in result["metrics"].items() if isinstance(value, (int, float))},
    }


def evaluate(program_path):
    """In OpenEvolve's form, which other frameworks have taken up."""
    result = score(read_program(program_path))
    metrics = {
        **metrics_of(result),
        "combined_score": result["positive_fitness"],
        "validity": float(result["valid"]),
    }
    try:
        from openevolve.evaluation_result import EvaluationResult
    except ImportError:
        return {**metrics, **texts_of(result)}
    return EvaluationResult(metrics, artifacts=texts_of(result))
