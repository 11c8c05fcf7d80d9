import numpy as np

from .._core.parallel import Run

def fenced_corners(X: np.ndarray, fences: np.ndarray, run: Run) -> np.ndarray: ...
