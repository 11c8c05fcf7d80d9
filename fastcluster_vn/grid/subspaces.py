"""CLIQUE's clusters: connected dense units, the rows in them, and their descriptions."""

import itertools
import keyword
import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from .._core.parallel import Run
from ._planes import ITEM_BITS, assign, compile_clusters
from .units import DenseUnits

Box = list[range]  # of intervals, one range for each feature


@dataclass(eq=False)
class SubspaceCluster:
    """One of `CLIQUE.clusters_`: connected dense units in a subspace.

    Attributes
    ----------
    features : tuple of int
        The columns that make the subspace.
    names : tuple of str
        Their names in the frame, or "x0", "x1", ...
    n_rows : int
    units : ndarray of shape (n_units, len(features))
        Each dense unit's interval along each feature.
    edges : ndarray of shape (len(features), n_intervals + 1)
    """

    features: tuple[int, ...]
    names: tuple[str, ...]
    n_rows: int
    units: np.ndarray = field(repr=False)
    edges: np.ndarray = field(repr=False)
    packed_rows: np.ndarray | None = field(default=None, repr=False)

    @property
    def rows(self) -> np.ndarray:
        """The positions of the fitted rows in the cluster, whatever their label."""
        if self.packed_rows is None:
            raise AttributeError("This cluster was fitted without keeping its rows.")
        return np.flatnonzero(np.unpackbits(self.packed_rows, bitorder="little").view(bool))

    @property
    def rule(self) -> str:
        """A minimal description, true for just the cluster's rows; `DataFrame.query` reads it."""
        terms = [
            " and ".join(map(_condition, self.names, self.edges.tolist(), box))
            for box in _minimal_cover(self.units)
        ]
        return terms[0] if len(terms) == 1 else " or ".join(f"({term})" for term in terms)


def connected_clusters(
    levels: Iterable[DenseUnits], edges: np.ndarray, names: Sequence[str], projections: bool
) -> list[SubspaceCluster]:
    """The clusters with most features first, then those with most rows."""
    clusters = []
    for level in levels:
        groups, n_rows, listed = level.clusters()
        chosen = range(len(listed)) if projections else listed.nonzero()[0].tolist()
        if not chosen:
            continue
        units = level.units.take(groups.argsort(kind="stable"), axis=0)
        starts = [0, *itertools.accumulate(np.bincount(groups).tolist())]
        features, intervals = np.divmod(units, 1 << ITEM_BITS)
        for group in chosen:
            own = features[starts[group]]
            clusters.append(
                SubspaceCluster(
                    places := tuple(own.tolist()),
                    tuple([names[j] for j in places]),
                    int(n_rows[group]),
                    intervals[starts[group] : starts[group + 1]],
                    edges.take(own, axis=0),
                )
            )
    return sorted(clusters, key=lambda c: (-len(c.features), -c.n_rows, c.features))


class Labeller:
    """Gives each row the first of these clusters that holds it."""

    def __init__(self, clusters: Sequence[SubspaceCluster]) -> None:
        self.items, self.program = compile_clusters(clusters)
        self.n_clusters = len(clusters)

    def labels(
        self, planes: np.ndarray, n_samples: int, run: Run, members: np.ndarray | None = None
    ) -> np.ndarray:
        return assign(planes, self.items, self.program, self.n_clusters, n_samples, members, run)


def _minimal_cover(units: np.ndarray) -> list[Box]:
    """The paper's greedy growth of maximal boxes, then removal of the needless, smallest first."""
    dense = dict.fromkeys(map(tuple, units.tolist()))
    covers: Counter[tuple[int, ...]] = Counter()
    boxes = []
    for unit in dense:
        if unit not in covers:
            boxes.append(_grown(unit, dense))
            covers.update(itertools.product(*boxes[-1]))
    needed = []
    for box in sorted(boxes, key=lambda box: math.prod(map(len, box))):
        if all(covers[unit] > 1 for unit in itertools.product(*box)):
            covers.subtract(itertools.product(*box))
        else:
            needed.append(box)
    return needed[::-1]


def _grown(unit: tuple[int, ...], dense: dict) -> Box:
    box = [range(interval, interval + 1) for interval in unit]

    def is_dense(j: int, interval: int) -> bool:
        return all(u in dense for u in itertools.product(*box[:j], [interval], *box[j + 1 :]))

    for j in range(len(box)):
        while is_dense(j, box[j].start - 1):
            box[j] = range(box[j].start - 1, box[j].stop)
        while is_dense(j, box[j].stop):
            box[j] = range(box[j].start, box[j].stop + 1)
    return box


def _condition(name: str, edges: list[float], span: range) -> str:
    low, high = (repr(edges[i] + 0.0).removesuffix(".0") for i in (span.start, span.stop))
    if not name.isidentifier() or keyword.iskeyword(name):
        name = f"`{name.replace('`', '``')}`"
    return f"{low} <= {name} {'<=' if span.stop == len(edges) - 1 else '<'} {high}"
