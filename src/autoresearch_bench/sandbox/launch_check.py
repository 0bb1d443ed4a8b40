"""Tries the initial program, which is trusted, apart from its evaluator and in one process with it."""

import json
import math
from collections.abc import Callable
from contextlib import suppress

from autoresearch_bench.core import BenchError, Evaluation, Evaluator, derive_seed, digest
from autoresearch_bench.runtime import cache_folder, replace_file
from autoresearch_bench.sandbox.pairing import Notes
from autoresearch_bench.sandbox.stages import caller_seed
from autoresearch_bench.version import __version__

MAX_EVALUATIONS = 6
_SEEDS = (0, caller_seed(0), derive_seed(0, "launch"))
"""In one process, the first gives the draws that the program has apart, and the second the evaluator's."""
_TOLERANCE = 1e-6


def check(
    evaluator: Evaluator,
    apart: Callable[[int], tuple[Evaluation, Notes]],
    shared: Callable[[int], Evaluation],
) -> list[str]:
    """Returns the changes that the initial program makes to its arguments. The functions take a seed.

    Raises BenchError if the problem cannot run apart. A pass is stored, for later launches and other workers.
    """
    facts = evaluator.hash, evaluator.initial_program, evaluator.imported_files, __version__
    stored = cache_folder() / "apart" / f"{digest(*facts)}.json"
    with suppress(OSError, ValueError, TypeError):
        return [str(key) for key in json.loads(stored.read_bytes())]
    first, notes = apart(_SEEDS[0])
    if notes.refusal:
        raise _refusal(f"it {notes.refusal}")
    if not first.starved:
        _compare(first, lambda seed: apart(seed)[0], shared)
    if first.outcome == "scored":
        with suppress(OSError, BenchError):
            stored.parent.mkdir(parents=True, exist_ok=True)
            replace_file(stored, [json.dumps(sorted(notes.in_place))])
    return sorted(notes.in_place)


def _compare(
    first: Evaluation, apart: Callable[[int], Evaluation], shared: Callable[[int], Evaluation]
) -> None:
    scores: list[float] = []
    for seed in _SEEDS:
        score = shared(seed).score
        if score is None or _agree(score, first.score):
            return
        scores.append(score)
        if not _agree(score, scores[0]):
            # The score varies, so only a failure can be told from chance. Evaluators give that a fixed
            # score, such as 0 or 1e9.
            if first.score and min(scores) <= first.score <= max(scores):
                return
            if any(apart(other).score not in (None, first.score) for other in _SEEDS[1:]):
                return
            break
    found = f"is `{first.outcome}`" if first.score is None else f"scores {first.score:.9g}"
    clue = (first.error or first.printed or "").strip()[-300:]
    cause = f"the initial program scores {scores[0]:.9g} in the evaluator's process, and {found} apart"
    if "No module named" in clue or "No such file" in clue:
        clue += "\nIf the program needs a file of the folder, list it under `candidate_files` in spec.yaml."
    raise _refusal(cause, clue)


def _agree(one: float, other: float | None) -> bool:
    return other is not None and math.isclose(one, other, rel_tol=_TOLERANCE, abs_tol=1e-12)


def _refusal(cause: str, clue: str = "") -> BenchError:
    return BenchError(
        f"The evaluator cannot be kept apart from the program: {cause}. "
        "To let programs run with the evaluator's rights, and so reach their own score, set "
        "`isolation: shared` in spec.yaml, or problem.isolation=shared (`evaluate --isolation shared`)."
        + (clue and f"\nApart: {clue}")
    )
