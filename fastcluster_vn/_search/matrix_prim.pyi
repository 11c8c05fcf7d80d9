import numpy as np

from .._core.parallel import Run

def matrix_tree(
    D: np.ndarray, core_distances: np.ndarray | None, run: Run
) -> tuple[np.ndarray, np.ndarray, np.ndarray]: ...
