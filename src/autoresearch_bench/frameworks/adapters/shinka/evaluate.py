"""ShinkaEvolve starts this for each program, and reads the two files that it writes."""

import argparse
import json
import re
import sys
from pathlib import Path

from evaluator import metrics_of, score, texts_of
from presets import read_run

parser = argparse.ArgumentParser()
parser.add_argument("--program_path", type=Path)
parser.add_argument("--results_dir", type=Path)
arguments = parser.parse_args()

initial, code = read_run().code, arguments.program_path.read_text(encoding="utf-8")
if "EVOLVE-BLOCK-START" not in initial:  # Then the markers are the adapter's.
    code = re.sub(r"(?m)^.*EVOLVE-BLOCK-(START|END).*\n?", "", code)
result = score(initial if code.strip() == initial.strip() else code)

if result["error"]:
    print(result["error"], file=sys.stderr)  # Else its repair prompt says that there was no error output.

metrics = {
    "combined_score": result["fitness"],
    "public": metrics_of(result),
    "text_feedback": "\n".join(f"{name}: {text}" for name, text in texts_of(result).items()),
}
arguments.results_dir.mkdir(parents=True, exist_ok=True)
(arguments.results_dir / "metrics.json").write_text(json.dumps(metrics))
(arguments.results_dir / "correct.json").write_text(
    json.dumps({"correct": result["valid"], "error": result["error"]})
)
