"""Maps the hashes that releases 0.1.0 and 0.2.0 gave the built-in samplers to those of release 0.3.0.

Those releases gave each built-in a constant hash, and 0.3.0 hashes its code. Its built-ins make the same
requests, so their runs may be pooled. The table is frozen: a built-in that is edited later has a hash that is
not in it, and so another row.
"""

from autoresearch_bench.core import digest

_HASHES = {
    "486febaec58d1c8a": "3d8d12dcf300df28",  # AbMctsSampler
    "c720beebb32f7667": "b45fe38f8f046a74",  # AideSampler
    "c0202cf750f23d64": "8b8295181eca3ae3",  # EohSampler
    "24570eb034524350": "8f53956b253fa819",  # EpsilonGreedySampler
    "913bb534f05657d8": "0c4a824ce2311bf5",  # IslandsSampler
    "c7326f9584981000": "8c44b98c91603239",  # IterativeSampler
    "4375b16231c97394": "b0a326854c3c5229",  # MapElitesSampler
    "9f0970bca3f13114": "f877b0552d15159b",  # PuctSampler
    "0677238f09122d9e": "6ef2032baf6bb0ac",  # RandomSampler
    "c32ae81d7bc111c6": "c9075eb63c0dedb0",  # ReEvoSampler
    "508b13ac3d97daa4": "8df7d3b691685e7e",  # SequentialSampler
}
# The hash of `halving` covers the sampler inside it.
_HASHES |= {digest("7525193ef0073ec1", old): digest("7fcfba64886cb70b", new) for old, new in _HASHES.items()}


def migrate_sampler_hash(stored: str) -> str:
    """Returns the hash by which to compare a run's sampler: the stored one, unless the table has it."""
    return _HASHES.get(stored, stored)
