"""Starts OpenEvolve's own command line on the run's task."""

import json
import sys
from pathlib import Path

from openevolve import cli
from presets import MODEL, die_of_signals, merged, pin, read_run

OUTPUT = Path("openevolve_output")


def latest_checkpoint():
    # The file that is written last shows that a kill did not cut the checkpoint short.
    whole = [path.parent for path in OUTPUT.glob("checkpoints/checkpoint_*/best_program_info.json")]
    return max(whole, key=lambda path: int(path.name.rpartition("_")[2]), default=None)


def main():
    die_of_signals()
    run, checkpoint = read_run(), latest_checkpoint()
    of_the_run = {
        "random_seed": run.seed,
        "language": run.language,
        "prompt": {"system_message": run.task},
        "llm": {
            "api_base": run.url,
            "api_key": "${OPENAI_API_KEY}",
            "models": [{"name": MODEL}],
            "temperature": run.temperature,
            "max_tokens": run.max_tokens,
        },
    }
    Path("config.yaml").write_text(json.dumps(merged(of_the_run, run.config), indent=1, ensure_ascii=False))
    # After a checkpoint, new programs must not get the ids of those that it holds.
    pin(run.pinned, f"{run.seed} {checkpoint}")
    sys.argv[1:] = [run.initial_program, "evaluator.py", "--config", "config.yaml", "--output", str(OUTPUT)]
    if checkpoint:
        sys.argv += ["--checkpoint", str(checkpoint)]
    return cli.main()


if __name__ == "__main__":
    sys.exit(main())
