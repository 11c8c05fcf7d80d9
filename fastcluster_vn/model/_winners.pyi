import numpy as np

from .._search.nearest_base import CenterSearch
from .online import Schedule

def follow_leads(
    search: CenterSearch,
    order: np.ndarray,
    weights: np.ndarray,
    wins: np.ndarray,
    schedule: Schedule,
) -> int: ...
