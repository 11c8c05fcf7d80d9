import numpy as np

from .._core.parallel import Run
from .nearest_base import CenterSearch
from .sketch import Sketch

NARROW: int

class SketchSearch(CenterSearch):
    sketch: Sketch
    def __init__(
        self,
        X: np.ndarray,
        order: float,
        n_centers: int,
        run: Run,
        sketch: Sketch,
        rings: bool = True,
    ) -> None: ...
