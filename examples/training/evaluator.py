import numpy as np


def evaluate(output):
    held_out = np.random.uniform(0, 3, 1000)
    predicted = np.polyval([float(word) for word in output.split()], held_out)
    return {"valid": True, "score": np.mean((predicted - np.sin(held_out)) ** 2)}
