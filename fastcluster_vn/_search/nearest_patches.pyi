from typing import Any

import numpy as np

from .._core.parallel import Run
from .nearest_sketch import SketchSearch
from .sketch import Sketch

class PatchSearch(SketchSearch):
    def __init__(
        self, X: Any, order: float, patch_of: np.ndarray, run: Run, sketch: Sketch
    ) -> None: ...
