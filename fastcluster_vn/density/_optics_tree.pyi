import numpy as np

from .._core.parallel import Run
from .._search.kdtree import KDTree
from ._optics import Ordering

class TreeOrdering(Ordering):
    def __init__(
        self, index: KDTree, core_distances: np.ndarray, limit: float, run: Run
    ) -> None: ...
