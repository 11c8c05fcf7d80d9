import numpy as np

from .._core.parallel import Run
from .._search.radius import RadiusIndex

def cluster(
    index: RadiusIndex, min_samples: float, weights: np.ndarray | None, run: Run
) -> tuple[np.ndarray, np.ndarray]: ...
