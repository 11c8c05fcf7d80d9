import numpy as np

from .._core.parallel import Run

MEAN: int
M2: int
M3: int
M4: int
MIN: int
MAX: int
N_MOMENTS: int

def cell_moments(values: np.ndarray, cells: np.ndarray, n_cells: int, run: Run) -> np.ndarray: ...
def merge_runs(
    keys: np.ndarray, counts: np.ndarray | None, moments: np.ndarray | None, shift: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]: ...
