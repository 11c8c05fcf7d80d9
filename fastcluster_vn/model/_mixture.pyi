from typing import Literal

import numpy as np

from .._core.parallel import Run
from .em import Terms

def moments(
    X: np.ndarray,
    weights: np.ndarray | None,
    terms: Terms,
    origins: np.ndarray,
    n_axes: int,
    run: Run,
) -> tuple[float, np.ndarray, np.ndarray, np.ndarray]: ...
def evaluate(
    X: np.ndarray, terms: Terms, what: Literal["labels", "scores", "shares"], run: Run
) -> np.ndarray: ...
