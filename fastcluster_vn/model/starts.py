"""Checking a starting point that the user gave."""

import math
from typing import Any

import numpy as np

from .._core.inputs import LARGEST


def checked_start(
    name: str, value: Any, shape: tuple[int, ...], largest: float = LARGEST
) -> np.ndarray:
    """A float64 copy of the parameter `name`."""
    try:
        array = np.array(value, dtype=np.float64, order="C")
    except (TypeError, ValueError):
        raise ValueError(f"{name} must be an array of numbers, got {value!r}.") from None
    if array.shape != shape:
        raise ValueError(f"{name} should have the shape {shape}, but has {array.shape}.")
    if not math.isfinite(size := np.maximum.reduce(np.abs(array), None)):
        raise ValueError(f"{name} contains NaN or infinity.")
    if size > largest:
        raise ValueError(f"The scale of {name} is too extreme: keep it within {largest:g}.")
    return array
