"""Starts ShinkaEvolve's own command line on the run's task."""

import json
import os
import sys
from pathlib import Path

from presets import MODEL, die_of_signals, merged, read_run
from shinka.cli import run as cli


def main():
    die_of_signals()
    run = read_run()
    suffix, code = Path(run.initial_program).suffix, run.code
    # It changes only what stands between markers, so a program without any is marked as a whole.
    if "EVOLVE-BLOCK-START" not in code:
        comment = {".py": "#", ".jl": "#"}.get(suffix, "//")
        code = f"{comment} EVOLVE-BLOCK-START\n{code.rstrip()}\n{comment} EVOLVE-BLOCK-END\n"
    Path(f"initial{suffix}").write_text(code, encoding="utf-8")
    of_the_run = {
        "evo": {
            "task_sys_msg": run.task,
            "llm_models": [MODEL],
            "llm_kwargs": {"temperatures": [0.0, 0.5, 1.0], "max_tokens": run.max_tokens},
        }
    }
    # It mends the initial program until every island has a valid one, and all repairs land on the first.
    if run.initial_score is None:
        of_the_run["db"] = {"num_islands": 1}
    config = merged(of_the_run, run.config)
    # Its optional helpers have lists of models too, in which the user can write `default`.
    for key, value in config["evo"].items():
        if key.endswith("llm_models") and value:
            config["evo"][key] = [f"local/{name}@{run.url}?api_key_env=OPENAI_API_KEY" for name in value]
    generations = config["evo"].pop("num_generations")
    Path("config.yaml").write_text(json.dumps(config, indent=1, ensure_ascii=False))
    os.environ["PYTHONPATH"] = str(Path.cwd())  # It runs a copy of evaluate.py, from another folder.
    places = ["--task-dir", ".", "--results_dir", "shinka_results", "--config-fname", "config.yaml"]
    return cli.main([*places, "--num_generations", str(generations)])


if __name__ == "__main__":
    sys.exit(main())
