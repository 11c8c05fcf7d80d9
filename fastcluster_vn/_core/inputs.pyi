from typing import Any

import numpy as np

from .parallel import Run

FLOATS: tuple[np.dtype, ...]
LARGEST: float
SMALLEST: float

def as_rows(
    X: Any,
    estimator: Any = None,
    reset: bool = True,
    sparse: bool = False,
    in_place: bool = False,
    min_rows: int = 1,
    name: str = "X",
) -> Any: ...
def c_ordered_floats(X: np.ndarray) -> np.ndarray: ...
def check_values(X: Any, run: Run, fitting: bool = True, name: str = "X") -> int: ...
def checked_ranges(
    X: Any, run: Run, fitting: bool = True, name: str = "X"
) -> tuple[np.ndarray, np.ndarray]: ...
def check_rows(
    X: Any,
    run: Run,
    estimator: Any = None,
    reset: bool = True,
    sparse: bool = False,
    in_place: bool = False,
    min_rows: int = 1,
    name: str = "X",
) -> Any: ...
def check_weights(
    sample_weight: Any, n_samples: int, negative: bool = False
) -> np.ndarray | None: ...
