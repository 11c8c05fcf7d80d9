from typing import Any

import numpy as np

from .._core.parallel import Run
from .._search.metric import Metric

ADVICE: str
PLAIN: dict[str, Metric]

def dense_distances(X: Any, Y: Any, metric: Metric, run: Run, dtype: Any) -> np.ndarray: ...
