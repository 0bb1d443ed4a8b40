import numpy as np

QUERIES = np.array([0.5, 1.5, 2.5])


def training_set():
    return np.loadtxt("train.csv", delimiter=",", unpack=True)
