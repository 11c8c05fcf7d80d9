"""Birch's summary of the rows: a CF-tree that raises its threshold to stay within a size."""

import copy
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._core.memory import require_memory
from .._core.parallel import Run
from .._search.sums import ClusterSums
from ._birch import insert_entries, leaf_entries, merge_thresholds

UNLIMITED = 2**62
_NODE_ARRAYS = ("means", "weights", "errors", "children", "sizes")
_MERGED_SHARE = 0.85  # a rebuild aims at a threshold that lets this share of the entries merge
_LEAST_RISE = 1.1  # of the squared threshold
_LEAST_LEFT, _MOST_LEFT = 0.25, 0.9  # of the entries, after a rebuild
_MAX_HALVINGS = 6
_FORESEEN_ENTRIES, _FORESEEN_ITEMS = 2000, 1 << 22  # room is made for no more ahead of need
_DENSE_ITEMS = 1 << 20


@dataclass(frozen=True)
class Subclusters:
    """Clustering features, as arrays."""

    means: np.ndarray
    weights: np.ndarray
    errors: np.ndarray  # squared, about the mean

    def __len__(self) -> int:
        return len(self.weights)

    def __getitem__(self, chosen: np.ndarray | slice) -> "Subclusters":
        return Subclusters(self.means[chosen], self.weights[chosen], self.errors[chosen])

    def __add__(self, other: "Subclusters") -> "Subclusters":
        if not len(other):
            return self
        return Subclusters(
            np.concatenate([self.means, other.means]),
            np.concatenate([self.weights, other.weights]),
            np.concatenate([self.errors, other.errors]),
        )

    def group_means(self, labels: np.ndarray, run: Run) -> np.ndarray:
        """The mean of the rows under each label; -1 is left out."""
        n_groups = labels.item(labels.argmax()) + 1
        if n_groups == 0:
            return self.means[:0].copy()
        sums = ClusterSums(self.means, self.weights, n_groups, run)
        sums.update(labels)
        return sums.means(np.nan)


@dataclass(eq=False)
class CFTree:
    """The nodes as flat arrays, laid out as `_birch.pyx` says. Its methods change it in place."""

    branching_factor: int
    max_entries: int
    outlier_share: float
    sq_threshold: float
    means: np.ndarray
    weights: np.ndarray
    errors: np.ndarray
    children: np.ndarray
    sizes: np.ndarray
    set_aside: Subclusters  # possible outliers, which count toward `max_entries`
    root: int = 0
    height: int = 0
    n_nodes: int = 0
    n_entries: int = 0

    @classmethod
    def empty(
        cls,
        n_features: int,
        threshold: float,
        branching_factor: int,
        max_entries: int,
        outlier_share: float,
    ) -> "CFTree":
        width = (branching_factor + 8) // 8 * 8  # a node overfills by one before it splits
        return cls(
            branching_factor,
            max_entries,
            outlier_share,
            threshold * threshold,
            means=np.zeros((0, n_features, width)),
            weights=np.zeros((0, width)),
            errors=np.zeros((0, width)),
            children=np.zeros((0, width), np.int32),
            sizes=np.zeros(0, np.int32),
            set_aside=Subclusters(np.empty((0, n_features)), np.empty(0), np.empty(0)),
        )

    def copy(self) -> "CFTree":
        twin = copy.copy(self)
        twin._resize(self.n_nodes)
        return twin

    def add_rows(self, X: Any, weights: np.ndarray | None, run: Run) -> None:
        """The paper's phase 1. CSR rows are made dense, a few at a time."""
        if isinstance(X, np.ndarray):
            self._add(X, weights, None, run)
            return
        step = 1 + _DENSE_ITEMS // X.shape[1]
        for start in range(0, X.shape[0], step):
            rows = slice(start, start + step)
            self._add(X[rows].toarray(), None if weights is None else weights[rows], None, run)

    def merge(self, other: "CFTree", run: Run) -> None:
        """Take in the summary of other rows."""
        if other.sq_threshold > self.sq_threshold:
            self._rebuild(self.subclusters(), other.sq_threshold, run)
        entries = other.subclusters()
        self._add(entries.means, entries.weights, entries.errors, run)

    def subclusters(self) -> Subclusters:
        """The leaves' entries, and then those set aside."""
        return Subclusters(*leaf_entries(self)) + self.set_aside

    def finished(self, max_entries: int, run: Run) -> tuple[Subclusters, np.ndarray | None]:
        """(subclusters, which are outliers if any can be), condensed as in phase 2.

        The tree stays as it is.
        """
        tree = self
        if len(self.set_aside) or self.n_entries > max_entries:
            tree = self.copy()
            tree.max_entries = min(max_entries, self.max_entries)
            tree.set_aside = tree._absorb(tree.set_aside, run)
            tree._shrink(run)
        entries = tree.subclusters()
        return entries, tree._sparse(entries) if self.outlier_share else None

    def _add(
        self, means: np.ndarray, weights: np.ndarray | None, errors: np.ndarray | None, run: Run
    ) -> None:
        done = 0
        while done < len(means):
            self._make_room(min(len(means) - done, self.max_entries - self.n_entries))
            limit = self.max_entries - len(self.set_aside)
            done = insert_entries(self, means, weights, errors, done, limit, None, run)
            self._shrink(run)

    def _shrink(self, run: Run) -> None:
        """If there are too many entries, search for a threshold that leaves a fair number."""
        if self._size() <= self.max_entries:
            return
        entries, rise = self.subclusters(), _LEAST_RISE
        fewest = int(_LEAST_LEFT * self.max_entries)
        most = math.ceil(_MOST_LEFT * self.max_entries)
        while self._size() > most:
            low = self.sq_threshold
            self._rebuild(entries, max(self._next_threshold(), rise * low), run)
            rise = min(rise * rise, 16)
        # Among many features all distances are alike, and a small rise can merge nearly everything.
        high = self.sq_threshold
        for _ in range(_MAX_HALVINGS if self._size() < fewest else 0):
            self._rebuild(entries, (low + high) / 2, run)
            if self._size() > most:
                low = self.sq_threshold
            elif self._size() < fewest:
                high = self.sq_threshold
            else:
                break
        if self._size() > most:
            self._rebuild(entries, high, run)

    def _size(self) -> int:
        return self.n_entries + len(self.set_aside)

    def _next_threshold(self) -> float:
        wanted = merge_thresholds(self, 1 + self.n_entries // 256)
        wanted = np.sort(wanted[wanted > 0])
        return float(wanted[int(_MERGED_SHARE * len(wanted))]) if len(wanted) else 1e-300

    def _rebuild(self, entries: Subclusters, sq_threshold: float, run: Run) -> None:
        """Start again from these entries. Sparse ones go in only if an entry absorbs them."""
        sparse, n_aside = entries[:0], 0
        if self.outlier_share:
            n_aside = min(int(self._sparse(entries).sum()), self.max_entries // 4)
        if n_aside:
            order = np.argsort(entries.weights, kind="stable")
            sparse, entries = entries[order[:n_aside]], entries[np.sort(order[n_aside:])]
        self.sq_threshold = sq_threshold
        self.root = self.height = self.n_nodes = self.n_entries = done = 0
        while done < len(entries):
            self._make_room(0)
            done = insert_entries(
                self, entries.means, entries.weights, entries.errors, done, UNLIMITED, None, run
            )
        self.set_aside = self._absorb(sparse, run)

    def _absorb(self, entries: Subclusters, run: Run) -> Subclusters:
        """Merge what fits into the entries that there are, and return the rest."""
        if not len(entries):
            return entries
        taken = np.zeros(len(entries), bool)
        insert_entries(
            self, entries.means, entries.weights, entries.errors, 0, UNLIMITED, taken, run
        )
        return entries[~taken]

    def _sparse(self, entries: Subclusters) -> np.ndarray:
        return entries.weights * len(entries) < self.outlier_share * entries.weights.sum()

    def _make_room(self, n_coming: int) -> None:
        """For one more entry at least, and as a rule for those that are coming."""
        if self.n_nodes + self.height + 3 > len(self.sizes):
            _, n_features, width = self.means.shape
            likely = 3 * min(n_coming, _FORESEEN_ENTRIES) // self.branching_factor
            likely = min(likely, _FORESEEN_ITEMS // (n_features * width))
            self._resize(self.n_nodes + max(self.n_nodes // 2, likely) + self.height + 8)

    def _resize(self, n_nodes: int) -> None:
        _, n_features, width = self.means.shape
        require_memory(
            8 * n_nodes * (n_features + 3) * width,
            f"Birch's tree of {self.n_entries:,} subclusters",
            "Set max_subclusters, or lower it or branching_factor.",
        )
        for name in _NODE_ARRAYS:
            old = getattr(self, name)
            new = np.zeros((n_nodes, *old.shape[1:]), old.dtype)
            if self.n_nodes:
                new[: self.n_nodes] = old[: self.n_nodes]
            setattr(self, name, new)
