"""Kohonen's batch map, from sums that add over chunks."""

from collections.abc import Callable

import numpy as np

from .._core.parallel import Run
from .codebook import means_of
from .lattice import Lattice


def train_batch(
    gather: Callable[[np.ndarray], np.ndarray],
    nodes: np.ndarray,
    lattice: Lattice,
    sigmas: tuple[float, float],
    n_epochs: int,
    run: Run,
) -> np.ndarray:
    """Each epoch, a node becomes the mean of all rows, weighted by its pull from their winners.

    `gather(nodes)` returns the sum of `Matcher.sums` over all chunks. A node that no row pulls
    stays where it is.
    """
    first, last = sigmas
    run.begin("Batch map", max(n_epochs, 1))
    for epoch in range(n_epochs):
        progress = epoch / max(n_epochs - 1, 1)
        sigma = first * (last / first) ** progress if progress < 1 else last
        nodes = means_of(lattice.smooth(gather(nodes), sigma, run), nodes)
        run.step()
    return nodes
