"""Calls GEPA's `optimize_anything` on the run's task."""

import functools
import threading

from evaluator import metrics_of, post, score
from gepa.optimize_anything import GEPAConfig, optimize_anything
from presets import MODEL, die_of_signals, merged, read_run


def main():
    die_of_signals()
    run = read_run()
    # GEPA asks again for a parent at each step, and for each instance apart. One evaluation has them all.
    score_once, one_at_a_time = functools.cache(score), threading.Lock()

    def evaluate(candidate, example=None):
        with one_at_a_time:
            result = score_once(candidate)
        fitness = result["fitness"]
        if example is not None and result["valid"]:
            fitness = result["instance_scores"][example] * (1 if run.maximize else -1)
        texts = {name: result[name] for name in ("error", "feedback") if result[name]}
        return fitness, {**metrics_of(result), "fitness": fitness, **texts}

    def reflect(prompt):
        messages = [{"role": "user", "content": prompt}] if isinstance(prompt, str) else prompt
        reply = post(f"{run.url}/chat/completions", {"model": MODEL, "messages": messages})
        return reply["choices"][0]["message"]["content"] or ""

    of_the_run = {
        "engine": {"seed": run.seed, "run_dir": "gepa_run"},
        "reflection": {"reflection_lm": reflect},
    }
    optimize_anything(
        run.code,
        evaluator=evaluate,
        dataset=list(range(run.instances)) or None,
        objective=run.task,
        config=GEPAConfig.from_dict(merged(of_the_run, run.config)),
    )


if __name__ == "__main__":
    main()
