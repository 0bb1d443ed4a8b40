"""Writes run folders in the real format, for tests that read results and need no search."""

from dataclasses import replace
from pathlib import Path

from autoresearch_bench.config.settings import RunConfig
from autoresearch_bench.core.hashing import digest
from autoresearch_bench.core.records import INITIAL, Evaluation, Reply
from autoresearch_bench.core.revisions import CURRENT
from autoresearch_bench.store.journal.journal import Journal
from autoresearch_bench.store.journal.records import Call, End, EvaluationRecord, Header, Launch, Reevaluation
from autoresearch_bench.store.results.result_file import write_views
from autoresearch_bench.store.results.run_result import RunFollower


def scoring(score):
    """A score, None for an invalid program, or a whole `Evaluation`."""
    if isinstance(score, Evaluation):
        return score
    return Evaluation("invalid", error="no") if score is None else Evaluation("scored", score)


def store_run(
    sweep_dir: Path,
    scores,
    *,
    sampler="random",
    seed=0,
    problem="toy",
    model="scripted",
    maximize=True,
    initial_score=0.0,
    status="finished",
    started_at=1_700_000_000.0,
    tokens=100,
    usd=None,
    settings=None,
    header=None,
    recheck=None,
    tests=None,
    chained=False,
    ended_by=None,
    revisions=CURRENT,
    cpu_s=None,
    code="def solve():\n    return {score}\n",
):
    """`settings` is merged into the config by section; `header` replaces fields of the journal's header.

    `tests` has the test score of each winner, by its step.
    """
    config = {
        "model": {"name": model},
        "sampler": {"_target_": f"samplers.{sampler}", "name": sampler},
        "problem": {"id": problem},
        "budget": {"calls": len(scores) or 1},
        "seed": seed,
    }
    for key, value in (settings or {}).items():
        config[key] = {**config.get(key, {}), **value} if isinstance(value, dict) else value
    name = f"{problem.replace('/', '.')}-{sampler}-{digest({**config, 'seed': None}, header)[:6]}-seed{seed}"
    fields = {
        "run_id": digest(sweep_dir.name, name),
        "name": name,
        "sweep": sweep_dir.name,
        "sweep_id": digest(sweep_dir.name),
        "sweep_started_at": started_at,
        "swept": {},
        "problem": problem,
        "parameters": {},
        "maximize": maximize,
        "reference": None,
        "cautions": [],
        "initial_program": code.format(score=initial_score),
        "template": "",
        "hashes": {"prompt": "p", "initial_program": "i", "evaluator": "e", "sampler": sampler},
        "git_commit": None,
        "package_version": "0",
        "test_parameters": None if tests is None else {"split": "test"},
    }
    journal = Journal(sweep_dir / name)
    journal.append(Header(**{**fields, **(header or {})}))
    journal.append(Launch(started_at, RunConfig.model_validate(config).stored(), revisions))
    for index, score in enumerate([initial_score, *scores], INITIAL):
        program, at = code.format(score=score), started_at + 2 + index
        if index != INITIAL:
            reply = Reply(program, prompt_tokens=tokens // 2, completion_tokens=tokens - tokens // 2)
            parents = [index - 1 if chained else INITIAL]
            messages = [{"role": "user", "content": "Improve it."}]
            journal.append(
                Call(
                    index=index,
                    at=at,
                    parents=parents,
                    mode="full_rewrite",
                    messages=messages,
                    reply=reply,
                    usd=usd,
                )
            )
        kind = "candidate" if index == INITIAL else "proposal"
        journal.append(
            EvaluationRecord(
                index=index, at=at, kind=kind, code=program, evaluation=replace(scoring(score), cpu_s=cpu_s)
            )
        )
    if recheck is not None:
        journal.append(
            Reevaluation(
                "recheck", RunFollower(journal.directory).poll().best_step, list(map(scoring, recheck))
            )
        )
    for step, score in (tests or {}).items():
        journal.append(Reevaluation("test", step, [scoring(score)]))
    error = "it broke" if status == "failed" else None
    journal.append(End(started_at + 2 + len(scores), status, error, len(scores), ended_by))
    write_views(journal)
    return journal.directory
