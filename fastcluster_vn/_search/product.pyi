import numpy as np

from .._core.parallel import Run

def product(left: np.ndarray, right: np.ndarray, run: Run) -> np.ndarray: ...
