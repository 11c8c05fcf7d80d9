"""A fixed sample of the rows of a table."""

import numpy as np


def sample_rows(n_samples: int, size: int = 20_000) -> np.ndarray | slice:
    """All the rows, or the same random `size` of them each time, in order."""
    if n_samples <= size:
        return slice(None)
    return np.sort(np.random.default_rng(0).choice(n_samples, size, replace=False, shuffle=False))
