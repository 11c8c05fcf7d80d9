"""The nearest centre of each row: picks the search that suits the rows, the norm and the work."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._core.parallel import Run
from .nearest_base import CenterSearch
from .nearest_patches import PatchSearch
from .nearest_sketch import NARROW, SketchSearch
from .nearest_sparse import SparseSearch
from .nearest_tiles import TileSearch
from .nearest_wide import WideSearch
from .sketch import HEAD_MIN_FEATURES, Sketch

# Codes take 2 bytes an item. Past this they are made afresh for each pass, so that a map of a file
# larger than memory is clustered in memory that does not grow with its columns.
MAX_STORED_MAPPED_ITEMS = 1 << 27
PASSES = 20  # of a usual fit


def is_mapped(X: Any) -> bool:
    return isinstance(X, np.memmap) or (isinstance(X, np.ndarray) and is_mapped(X.base))


def is_too_big_to_copy(X: Any) -> bool:
    return X.size > MAX_STORED_MAPPED_ITEMS and is_mapped(X)


def heads_pay(X: Any, order: float, n_centers: int, passes: int = PASSES) -> bool:
    """Heads cost a pass against 64 axes, and some milliseconds to find the axes."""
    return (
        isinstance(X, np.ndarray)
        and order == 2
        and X.shape[1] >= HEAD_MIN_FEATURES
        and n_centers >= 12
        and n_centers * passes >= 256
        and len(X) * n_centers * passes >= 4e6
        and not is_too_big_to_copy(X)
    )


def center_search(
    X: Any,
    order: float,
    n_centers: int,
    run: Run,
    passes: int = PASSES,
    patches: Callable[[], np.ndarray] | None = None,
) -> CenterSearch:
    """A search over X (any dense layout, or CSR) that will scan the rows about `passes` times.

    `patches()` numbers small sets of centres that stay close together, as for `PatchSearch`. The
    choice changes only the speed: every search gives the same labels.
    """
    if not isinstance(X, np.ndarray):
        return SparseSearch(X, order, n_centers, run)
    n_scans = len(X) * passes
    if order not in (1, 2) or n_scans < 4 or n_scans * (n_centers + 8) * (X.shape[1] + 8) < 400_000:
        return TileSearch(X, order, n_centers, run)
    sketch = Sketch(X, run, manhattan=order == 1)
    heads = heads_pay(X, order, n_centers, passes)
    if heads or (passes > 1 and not is_too_big_to_copy(X)):
        sketch.store(heads)
    if X.shape[1] > NARROW:
        return WideSearch(X, order, n_centers, run, sketch)
    if patches is not None and sketch.is_stored and n_centers >= max(256, 24 * X.shape[1]):
        return PatchSearch(X, order, patches(), run, sketch)
    return SketchSearch(X, order, n_centers, run, sketch)


def sq_errors(X: Any, centers: np.ndarray, labels: np.ndarray | int, run: Run) -> np.ndarray:
    """Each row's squared Euclidean distance to the centre that `labels` gives it."""
    search = center_search(X, 2, len(centers), run, passes=0)
    search.impose(centers, labels)
    return search.costs()
