import data
import numpy as np


def train():
    weights = np.polyfit(*data.training_set(), deg=1)
    print("weights:", weights)
    return np.polyval(weights, data.QUERIES)
