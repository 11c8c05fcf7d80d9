import numpy as np
from numpy.typing import DTypeLike

from .._core.parallel import Run
from .points import Points

def distance_matrix(
    a: Points,
    b: Points | None,
    run: Run,
    dtype: DTypeLike = ...,
    advice: str = ...,
    exact: bool = ...,
) -> np.ndarray: ...
def nearest_of(a: Points, b: Points, run: Run) -> tuple[np.ndarray, np.ndarray]: ...
