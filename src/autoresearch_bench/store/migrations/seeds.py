"""The rule for evaluation seeds of seeding revision 1, with which such runs are verified."""

from collections.abc import Mapping

from autoresearch_bench.core import derive_seed


def legacy_seeds(revisions: Mapping[str, int], seed: int, code: str) -> list[int] | None:
    """Returns the seeds under which a run scored that program, or None if it followed today's rule.

    In revision 1 a program's text chose its seed, and there were no repeats and no held-out test.
    """
    return [derive_seed(seed, "program", code)] if revisions["seeding"] == 1 else None
