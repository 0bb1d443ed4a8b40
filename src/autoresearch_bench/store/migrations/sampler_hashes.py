"""Maps the hashes that releases 0.1.0 and 0.2.0 gave the built-in samplers to those of release 0.3.0.

Those releases gave each built-in a constant hash, and 0.3.0 hashes its code. Its built-ins make the same
requests, so their runs may be pooled. The table is frozen: a built-in that is edited later has a hash that is
not in it, and so another row.
"""

from autoresearch_bench.core.hashing import digest

_HASHES = {
    "486febaec58d1c8a": "3d8d12dcf300df28",  # AbMctsSampler
    "c720beebb32f7667": "9fe7e1fa69f7ca36",  # AideSampler
    "c0202cf750f23d64": "ab54cdd4d5ad1cce",  # EohSampler
    "24570eb034524350": "1964997724a82343",  # EpsilonGreedySampler
    "913bb534f05657d8": "02ebdf4c65801cd7",  # IslandsSampler
    "c7326f9584981000": "8c44b98c91603239",  # IterativeSampler
    "4375b16231c97394": "92e44992eac6aecd",  # MapElitesSampler
    "9f0970bca3f13114": "9ec991080c4a5928",  # PuctSampler
    "0677238f09122d9e": "6ef2032baf6bb0ac",  # RandomSampler
    "c32ae81d7bc111c6": "f3143eb9fdc5ef13",  # ReEvoSampler
    "508b13ac3d97daa4": "0fdc451348dc5fbc",  # SequentialSampler
}
# The hash of `halving` covers the sampler inside it.
_HASHES |= {digest("7525193ef0073ec1", old): digest("a53a88b87723b2cd", new) for old, new in _HASHES.items()}


def migrate_sampler_hash(stored: str) -> str:
    """Returns the hash by which to compare a run's sampler: the stored one, unless the table has it."""
    return _HASHES.get(stored, stored)
