"""Input like a user's, in the same form, but without clusters: what chance alone would give."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse as sp

from .._core.columns import read_columns
from .._core.parallel import Run
from .._core.tables import known
from .._search.points import Points
from ..metrics.reference import Reference, references

MOST_DENSIFIED = 200  # columns of a sparse matrix


def models_without_clusters(
    X: Any, points: Points, rng: np.random.Generator, run: Run
) -> list[Callable[[], Any]]:
    """Functions that each return a new table on every call; `points` are X in its metric."""
    if points.metric.gower is not None:
        return [_Table(X, points.metric.gower.kinds, rng, run)]
    X = points.source
    if not sp.issparse(X):
        return [partial(model.draw, len(X), rng) for model in references(X, run)]
    if X.shape[1] > MOST_DENSIFIED:
        return [partial(_scattered, X, rng)]
    return [partial(_as_csr, model, X.shape[0], rng) for model in references(X.toarray(), run)]


def _as_csr(model: Any, n_samples: int, rng: np.random.Generator) -> Any:
    return sp.csr_array(model.draw(n_samples, rng))


def _scattered(X: Any, rng: np.random.Generator) -> Any:
    """Each row keeps its values, but in columns drawn by how often they are used."""
    scattered = sp.csr_array((X.data, rng.permutation(X.indices), X.indptr), X.shape, copy=True)
    scattered.sum_duplicates()
    return scattered


class _Table:
    """Numbers are drawn from their `Reference`, and other columns are shuffled, each on its own.

    Missing cells stay where they are.
    """

    def __init__(self, table: Any, kinds: list[str], rng: np.random.Generator, run: Run) -> None:
        self.table, self.rng = table, rng
        values = [column.values for column in read_columns(table)]
        self.present = [line == line for line in values]
        self.numbers = [
            at for at, kind in enumerate(kinds) if kind == "numeric" and self.present[at].any()
        ]
        filled = [
            np.where(self.present[at], values[at], rng.choice(known(values[at]), table.shape[0]))
            for at in self.numbers
        ]
        self.reference = Reference(np.column_stack(filled), run) if filled else None

    def __call__(self) -> Any:
        table, new = self.table, {}
        if self.reference is not None:
            drawn = self.reference.draw(table.shape[0], self.rng).T
            for at, line in zip(self.numbers, drawn, strict=True):
                new[at] = np.where(self.present[at], line, np.nan)
        for at, present in enumerate(self.present):
            if at not in new:
                order = np.arange(len(present))
                order[present] = self.rng.permutation(order[present])
                new[at] = _cells(table, order, at)
        columns = [new[at] for at in range(len(new))]
        if isinstance(table, np.ndarray):
            return np.array(columns, object if table.dtype.kind in "OUS" else None).T
        return type(table)(dict(zip(table.columns, columns, strict=True)))


def _cells(table: Any, rows: np.ndarray, at: int) -> Any:
    if hasattr(table, "iloc"):
        return table.iloc[rows, at].array
    return table[rows, at]
