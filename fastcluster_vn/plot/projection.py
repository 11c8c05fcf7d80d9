"""A flat view of rows that have any number of columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._core.sampling import sample_rows


@dataclass
class Plane:
    """Two axes: the columns themselves if there are two, or else the principal components."""

    basis: np.ndarray  # (n_features, 2)
    origin: np.ndarray
    titles: tuple[str, str]

    @classmethod
    def of(cls, X: Any, names: Sequence[Any] | None = None) -> "Plane":
        n_samples, n_features = X.shape
        if min(n_samples, n_features) <= 2:
            titles = [f"x{at}" for at in range(n_features)] if names is None else names
            first, second, *_ = *map(str, titles), ""
            return cls(np.eye(n_features, 2), np.zeros(2), (first, second))
        from sklearn.decomposition import PCA  # slow to import, and most commands draw nothing

        with np.errstate(invalid="ignore"):  # rows that are all the same have no variance to share
            pca = PCA(2, random_state=0).fit(X[sample_rows(n_samples)].astype(np.float64))
        first, second = (
            f"component {number} ({share:.0%} of the variance)"
            for number, share in enumerate(np.nan_to_num(pca.explained_variance_ratio_), 1)
        )
        return cls(pca.components_.T, pca.components_ @ pca.mean_, (first, second))

    def place(self, X: Any) -> np.ndarray:
        return np.asarray(X @ self.basis) - self.origin


def middles(xy: np.ndarray, labels: np.ndarray, most: int = 60) -> dict[int, np.ndarray]:
    """For each of the largest clusters, the member nearest to its median: a place for its name.

    A tiny cluster gets none, since its name would hide it.
    """
    rows = sample_rows(len(xy))
    xy, labels = xy[rows], labels[rows]
    found, sizes = np.unique(labels[labels >= 0], return_counts=True)
    seen = sizes >= sizes.sum() / 200
    found, sizes = found[seen], sizes[seen]
    spread, places = xy.std(axis=0), {}
    for label in found[np.argsort(-sizes, kind="stable")[:most]].tolist():
        own = xy[labels == label]
        offsets = (own - np.median(own, axis=0)) / np.where(spread > 0, spread, 1)
        places[label] = own[np.square(offsets).sum(axis=1).argmin()]
    return places
