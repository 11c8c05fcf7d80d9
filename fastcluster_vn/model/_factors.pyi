import numpy as np

from .._core.parallel import Run

LOG_UNDERFLOW: float

def inverse_factors(matrices: np.ndarray, run: Run) -> tuple[np.ndarray, list[int]]: ...
def log_terms(
    weights: np.ndarray, diagonals: np.ndarray, n_features: int, log_negligible: float
) -> tuple[np.ndarray, np.ndarray]: ...
