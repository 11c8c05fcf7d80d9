"""Describing clusters in the names and units of their table."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._core.checks import check_int
from .._core.columns import Column
from .._core.tables import check_table, checked_columns, known, plain_names
from ..data.encodings import median_of
from ..data.screening import screen
from ..metrics.labels import Groups, group_labels
from .explanation import Cluster, Explanation
from .rules import find_rule
from .traits import Trait, find_trait
from .wording import shown, value_of

MOST_MEMBERS, MOST_OTHERS = 5000, 10_000  # rows in and outside a cluster that describe it
MOST_FOR_RULE = 200_000  # a small cluster's rule must be tried against many other rows
MOST_COLUMNS = 24  # of a wider table, those in which the cluster's mean stands out most
PROFILE_LEVELS = 8
WEAKEST_TRAIT = 0.15


def explain(
    frame: Any,
    labels: Any,
    *,
    feature_names: Sequence | None = None,
    max_traits: int = 5,
    max_conditions: int = 3,
) -> Explanation:
    """Each cluster's size, the columns that set it apart, a typical row and a short rule.

    Parameters
    ----------
    frame : pandas or Polars frame, or array of shape (n_samples, n_features)
        The table as people know it, before any scaling. It may have columns that were not
        clustered. Constant columns, identifiers and free text are left out.
    labels : array-like of shape (n_samples,)
        Each row's cluster, by position. Noise, -1, is counted but not described.
    feature_names : sequence, optional
        Names for the columns. Numbered columns are otherwise called "x0", "x1", ...
    max_traits : int, default=5
        The most columns to name for a cluster.
    max_conditions : int, default=3
        The most conditions in a rule.

    Returns
    -------
    Explanation
        Print it, show it in a notebook, or call `to_frame` or `to_dict`.

    Notes
    -----
    Sizes, the profile, and each rule's precision and recall are counted on all the rows. Traits,
    rules and typical rows are found from a fixed sample of at most 5,000 rows of the cluster and
    10,000 others. Time is O(n_samples * (n_features + n_clusters)).

    Examples
    --------
    >>> import pandas as pd
    >>> from fastcluster_vn import explain
    >>> table = pd.DataFrame({"age": [21, 23, 26, 61, 64, 70], "plan": list("xxyyyy")})
    >>> print(explain(table, [0, 0, 0, 1, 1, 1]).clusters[1])
    Cluster 1: 3 rows (50%)
      high age: median 64 (others 23)
      plan = y: 100% (others 33%)
      Rule: age >= 61 (precision 100%, recall 100%)
      Typical: row 4, age = 64, plan = y
    """
    check_int("max_traits", max_traits)
    check_int("max_conditions", max_conditions)
    table = check_table(frame, "frame")
    n_samples = table.shape[0]
    groups = group_labels(labels, n_samples)
    columns = _describing_columns(table, feature_names)
    profiles = [_profile(column, groups) for column in columns]
    standing_out = np.array([np.abs(block).max(axis=1) for block, _, _ in profiles]).T
    spreads = [spread for _, _, spread in profiles]

    rng = np.random.default_rng(0)
    background = rng.choice(n_samples, min(n_samples, MOST_FOR_RULE), replace=False)
    background_codes = groups.codes[background]
    order, starts = groups.order(), groups.starts()
    clusters = []
    for code, label in enumerate(groups.names.tolist()):
        rows = order[starts[code] : starts[code + 1]]
        members = rng.choice(rows, MOST_MEMBERS, False) if len(rows) > MOST_MEMBERS else rows
        wanted = MOST_OTHERS * n_samples // max(n_samples - len(rows), 1)
        wanted = max(wanted, 200 * n_samples // len(rows))
        others = background[:wanted][background_codes[:wanted] != code]
        chosen = columns
        if len(columns) > MOST_COLUMNS:
            strongest = np.argsort(-standing_out[code], kind="stable")[:MOST_COLUMNS]
            chosen = [columns[at] for at in np.sort(strongest)]
        is_member = np.zeros(n_samples, dtype=bool)
        is_member[rows] = True
        typical = _typical_row(columns, spreads, members)
        clusters.append(
            Cluster(
                label,
                len(rows),
                len(rows) / n_samples,
                _traits(chosen, members, others[:MOST_OTHERS])[:max_traits],
                typical,
                {column.name: value_of(column, column.values[typical]) for column in columns},
                find_rule(chosen, is_member, members, others, max_conditions),
            )
        )
    profile = np.hstack([np.empty((len(clusters), 0)), *(block for block, _, _ in profiles)])
    names = [name for _, own, _ in profiles for name in own]
    return Explanation(tuple(clusters), n_samples, n_samples - len(order), profile, names)


def _describing_columns(table: Any, feature_names: Sequence | None) -> list[Column]:
    names = plain_names(table) if feature_names is None else list(feature_names)
    if len(names) != table.shape[1] or len(set(names)) < len(names):
        raise ValueError(f"feature_names must hold {table.shape[1]} different names, got {names}.")
    columns = []
    for name, column in zip(names, checked_columns(table), strict=True):
        column.name = name
        if isinstance(screened := screen(column), str):
            continue
        if screened.kind == "boolean":
            screened = Column(name, "categorical", screened.values, [False, True])
        if not isinstance(name, str):
            screened.name = f"x{name}"
        columns.append(screened)
    return columns


def _profile(column: Column, groups: Groups) -> tuple[np.ndarray, list[str], float]:
    """The column's part of the profile, the names for it, and its standard deviation."""
    values, places, n_places = column.values, groups.codes + 1, len(groups.sizes) + 1
    counts = np.append(len(values) - groups.sizes.sum(), groups.sizes)
    if (missing := np.isnan(values)).any():
        values, places = values[~missing], places[~missing]
        counts = np.bincount(places, minlength=n_places)
    name = shown(column.name)
    if column.kind == "categorical":
        codes = values.astype(np.intp)
        shares = np.bincount(codes) / len(codes)
        levels = np.argsort(-shares, kind="stable")[: PROFILE_LEVELS if len(shares) > 2 else 1]
        levels = levels[shares[levels] > 0]
        sums = np.array([np.bincount(places[codes == at], minlength=n_places) for at in levels]).T
        sums = sums - counts[:, None] * shares[levels]
        spreads, unit = np.sqrt(shares[levels] * (1 - shares[levels])), 1.0
        names = [f"{name} = {shown(value_of(column, level))}" for level in levels]
    else:
        unit = float(values.max() - values.min())  # squares then neither overflow nor vanish
        centred = values - values.mean()
        centred /= unit
        sums = np.bincount(places, centred, n_places)[:, None]
        spreads, names = np.sqrt([np.einsum("i,i", centred, centred) / len(centred)]), [name]
    return (sums / np.maximum(counts, 1)[:, None] / spreads)[1:], names, unit * spreads[0]


def _traits(columns: list[Column], members: np.ndarray, others: np.ndarray) -> tuple[Trait, ...]:
    traits = []
    for column in columns:
        inside, outside = known(column.values[members]), known(column.values[others])
        if len(inside) and len(outside):
            traits.append(find_trait(column, inside, outside))
    traits.sort(key=lambda trait: -trait.strength)
    return tuple(trait for trait in traits if trait.strength >= WEAKEST_TRAIT)


def _typical_row(columns: list[Column], spreads: list[float], members: np.ndarray) -> int:
    """The member nearest to the medians and modes; a missing value counts as a far one."""
    distances = np.zeros(len(members))
    for column, spread in zip(columns, spreads, strict=True):
        values = column.values[members]
        if not len(present := known(values)):
            continue
        if column.kind == "categorical":
            gaps = (values != np.bincount(present.astype(np.intp)).argmax()).astype(np.float64)
        else:
            gaps = np.abs(values - median_of(present)) / spread
        distances += gaps if present is values else np.where(np.isnan(values), 2, gaps)
    return int(members[distances.argmin()])
