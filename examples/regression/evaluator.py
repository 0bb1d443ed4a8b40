import numpy as np
from data import QUERIES


def evaluate(output):
    if np.shape(output) != QUERIES.shape:
        return {"valid": False, "error": "expected one prediction for each query"}
    return {"valid": True, "score": np.mean((output - QUERIES**2) ** 2)}
