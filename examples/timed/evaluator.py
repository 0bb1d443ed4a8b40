import numpy as np


def make_instances(size):
    # From the global generator, so each run and each recheck has instances of its own.
    return [np.random.permutation(size).tolist() for _ in range(3)]


def evaluate(output, instance, seconds):
    if output != np.triu(np.greater.outer(instance, instance)).sum():
        return {"valid": False, "error": "the count is wrong"}
    return {"valid": True, "score": seconds}
