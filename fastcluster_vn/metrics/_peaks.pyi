import numpy as np

from .._core.parallel import Run

def one_peak(ordered: np.ndarray, run: Run) -> np.ndarray: ...
def to_quantiles(
    scores: np.ndarray, ordered: np.ndarray, is_smooth: np.ndarray, run: Run
) -> None: ...
