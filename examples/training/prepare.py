import numpy as np

TRAIN, VALIDATION = np.linspace(0, 3, 20), np.linspace(0.1, 2.9, 7)


def loss(weights):
    return np.mean((np.polyval(weights, VALIDATION) - np.sin(VALIDATION)) ** 2)
