"""What the density estimators share."""

from typing import Any

import numpy as np

from .._core.checks import check_choice, check_int


def check_search_hints(algorithm: Any, leaf_size: Any) -> None:
    """These only tune scikit-learn's search. Ours is chosen from the data."""
    check_choice("algorithm", algorithm, ("auto", "ball_tree", "kd_tree", "brute"))
    check_int("leaf_size", leaf_size)


def labels_in_reach(
    fitted: np.ndarray, nearest: np.ndarray, distances: np.ndarray, reaches: np.ndarray
) -> np.ndarray:
    """The label of each nearest row (-1 for none), or -1 past that cluster's reach."""
    labels = fitted[nearest]
    if len(reaches):
        labels[(distances > reaches[labels]) | (nearest < 0)] = -1
    return labels
