from typing import Any

import numpy as np

from .._core.parallel import Run

def nearest_centers(
    X: Any, centers: np.ndarray, run: Run, order: float = 2, narrow: bool = False
) -> np.ndarray: ...
def predict_nearest(
    estimator: Any, X: Any, centers: np.ndarray, sparse: bool = False
) -> np.ndarray: ...
