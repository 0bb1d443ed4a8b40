"""Finds the rules of the game in which two rows differ: limits, isolation and the initial program."""

import re
from collections.abc import Iterator

from autoresearch_bench.analysis.compare.ranking import Pair
from autoresearch_bench.analysis.compare.report import Threat
from autoresearch_bench.analysis.compare.selection import Selection
from autoresearch_bench.analysis.compare.settings import differences
from autoresearch_bench.analysis.compare.starts import START_KEYS

_HASHED_LIMITS = {"evaluation.timeout_s", "evaluation.evaluator_timeout_s", "problem.cpus", "problem.gpus"}
_OTHER_LIMITS = re.compile(
    r"hash\.spec|evaluation\.memory_mb|model\.max_tokens|problem\.(resources\..*|anytime)"
)


def unequal_rules(pair: Pair, baseline: Selection) -> Iterator[Threat]:
    """Yields a threat if the rows differ in a rule that `--baseline` does not name."""
    if "sweep" in baseline.values:
        return
    keys = set()
    for ours, theirs in pair.groups:
        differing = differences(ours.settings, theirs.settings)
        keys |= set(filter(_OTHER_LIMITS.fullmatch, differing))
        # A setting that only repeats the problem's own limit leaves the hash as it is.
        if (spec := ours.settings.get("hash.spec")) is None or spec != theirs.settings.get("hash.spec"):
            keys |= _HASHED_LIMITS.intersection(differing)
        if len({run.result.isolation for run in (*ours.runs, *theirs.runs)}) > 1:
            keys.add("problem.isolation")
        if baseline.values.keys().isdisjoint(START_KEYS) and not ours.has_start_of(theirs):
            keys |= set(differing) & set(START_KEYS) or {"hash.initial_program"}
    # A model's limit on its replies is part of the model that is compared.
    named = {*baseline.values, *(["model.max_tokens"] if "model" in baseline.values else [])}
    if unnamed := sorted(keys - named):
        remedy = (
            "Run them under the same rules or, if that difference is your question, name it with "
            f"`--baseline {unnamed[0]}=VALUE`."
        )
        yield Threat("unequal_rules", f"the rows differ in {' and '.join(unnamed)}", remedy)
