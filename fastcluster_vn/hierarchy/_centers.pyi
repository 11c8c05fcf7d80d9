import numpy as np

from .._core.parallel import Run
from .._search.points import Points
from ._merging import Clusters

def near_origin(X: np.ndarray) -> tuple[np.ndarray, np.ndarray]: ...

class Located(Clusters): ...

class Centers(Located):
    def __init__(
        self, points: np.ndarray, method: str, run: Run, ranks: np.ndarray | None = None
    ) -> None: ...

class FewCenters(Clusters):
    def __init__(self, points: Points, method: str, run: Run) -> None: ...
