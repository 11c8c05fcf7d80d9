import numpy as np

from .._core.parallel import Run
from .._search.points import Points

class Ordering:
    def __init__(self, core_distances: np.ndarray, limit: float, run: Run) -> None: ...
    def compute(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]: ...

class GraphOrdering(Ordering):
    def __init__(
        self, points: Points, core_distances: np.ndarray, limit: float, run: Run
    ) -> None: ...

class StripOrdering(Ordering):
    def __init__(
        self,
        points: Points,
        core_distances: np.ndarray,
        distances: np.ndarray,
        neighbors: np.ndarray,
        limit: float,
        run: Run,
    ) -> None: ...
