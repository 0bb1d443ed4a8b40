import numpy as np
from prepare import TRAIN, loss

weights = np.polyfit(TRAIN, np.sin(TRAIN), deg=1)
np.savetxt("weights.txt", weights)
print(f"val_loss: {loss(weights):.6f}")
