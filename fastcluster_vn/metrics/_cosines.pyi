import numpy as np

from .._core.parallel import Run

def rough_cosine_distances(units: np.ndarray, X: np.ndarray, run: Run) -> np.ndarray: ...
