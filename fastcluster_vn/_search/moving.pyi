import numpy as np

from .._core.parallel import Run

class MovingPoints:
    points: np.ndarray
    order: np.ndarray
    def __init__(self, points: np.ndarray, run: Run) -> None: ...
