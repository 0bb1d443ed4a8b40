"""Has a program scored by autoresearch-bench. The problem's own evaluator is elsewhere, out of reach."""

import fcntl
import json
import os
import urllib.request
from pathlib import Path


def post(url, body):
    """It waits for as long as it takes: the time limits are kept on the other side."""
    headers = {"Authorization": f"Bearer {os.environ['OPENAI_API_KEY']}", "Content-Type": "application/json"}
    with urllib.request.urlopen(urllib.request.Request(url, json.dumps(body).encode(), headers)) as response:
        return json.load(response)


def score(code):
    # The lock shows an agent's timer that this time is spent waiting for us.
    with Path(__file__).open() as this_file:
        fcntl.flock(this_file, fcntl.LOCK_SH)
        return post(os.environ["AUTORESEARCH_EVALUATE_URL"], {"code": code})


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
    result = score(Path(program_path).read_text(encoding="utf-8", errors="replace"))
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
