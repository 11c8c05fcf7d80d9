from collections.abc import Sequence

import numpy as np

def weighted_sum(
    values: np.ndarray, weights: np.ndarray | None = None, squared: bool = False
) -> float: ...
def rows_at(weights: np.ndarray, shares: Sequence[float]) -> list[int]: ...
