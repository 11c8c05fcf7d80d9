from collections.abc import Sequence

import numpy as np

from .._core.parallel import Run
from .subspaces import SubspaceCluster

ITEM_BITS: int

def bit_planes(X: np.ndarray, edges: np.ndarray, run: Run) -> np.ndarray: ...
def distinct_items(units: np.ndarray) -> tuple[np.ndarray, np.ndarray]: ...
def count_sets(planes: np.ndarray, units: np.ndarray, run: Run) -> np.ndarray: ...
def compile_clusters(clusters: Sequence[SubspaceCluster]) -> tuple[np.ndarray, np.ndarray]: ...
def used_labels(labels: np.ndarray, n_clusters: int) -> np.ndarray: ...
def assign(
    planes: np.ndarray,
    items: np.ndarray,
    program: np.ndarray,
    n_clusters: int,
    n_samples: int,
    members: np.ndarray | None,
    run: Run,
) -> np.ndarray: ...
