import numpy as np

from .._core.parallel import Run
from .._search.points import Points
from .._search.radius import RadiusIndex

class LeafLabels:
    def __init__(self, index: RadiusIndex, labels: np.ndarray) -> None: ...
    def lowest(self, queries: Points, run: Run) -> np.ndarray: ...
