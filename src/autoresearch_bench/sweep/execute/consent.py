"""Checks, before anything is downloaded, that this machine can confine what a sweep will run."""

from dataclasses import replace

from autoresearch_bench.config import RunConfig
from autoresearch_bench.frameworks import check_guards, command_of, guards_to_waive
from autoresearch_bench.sandbox import candidates_lack, command_guards, has_consent, refusal
from autoresearch_bench.sweep.plan.planner import Plan


def with_consent(plan: Plan) -> Plan:
    """Returns the plan, with `evaluation.allow_unconfined` set if the user's answer has to supply it.

    Raises BenchError where a guard that the sweep needs is missing, and there is no consent.
    """
    guards, evaluation = command_guards(), plan.shared.evaluation
    # A cluster's nodes check their own guards, and an answer about this machine does not hold for them.
    is_local = plan.shared.cluster.address is None
    if is_local and not evaluation.allow_unconfined:
        of_programs = candidates_lack(guards)
        of_agents = sorted({guard for spec in plan.runs for guard in _to_waive(guards, spec.config)})
        question = ("agents", of_agents) if set(of_agents) - set(of_programs) else ("programs", of_programs)
        if question[1] and not evaluation.require_confinement and has_consent(*question):
            allowed = evaluation.model_copy(update={"allow_unconfined": True})
            runs = [replace(spec, config=spec.config.changed(evaluation=allowed)) for spec in plan.runs]
            plan = replace(plan, runs=runs)
        elif of_programs:
            raise refusal(of_programs)
    for spec in plan.runs:
        if command := command_of(spec.config.sampler):
            check_guards(guards, spec.config, command)
    return plan


def _to_waive(guards: list[str], config: RunConfig) -> list[str]:
    command = command_of(config.sampler)
    return guards_to_waive(guards, command) if command else []
