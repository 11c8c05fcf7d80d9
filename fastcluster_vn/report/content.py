"""What a report says, as plain data for its script."""

import json
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .._core.sampling import sample_rows
from ..analysis.explain import explain
from ..analysis.explanation import Explanation
from ..plot.projection import Plane, middles

MOST_EXPLAINED, MOST_LISTED = 100, 2000  # clusters
MOST_POINTS = 6500  # on the map; SVG needs no graphics card, but is slow beyond this
MOST_BARS = 18
MOST_COLUMNS, MOST_CELLS, MOST_BYTES = 200, 1_000_000, 5_500_000  # of the rows; compressed bytes
MOST_LABELS = 2_000_000


@dataclass
class View:
    """One clustering of a table."""

    name: str
    labels: np.ndarray
    facts: dict[str, str]
    explanation: Explanation | None


@dataclass
class Subject:
    """A table, and the clusterings of it."""

    table: Any  # a frame or an array, as its owner knows it
    columns: Sequence[str]
    space: Any  # the numbers that the map shows
    plane: Plane
    views: list[View]
    row_numbers: np.ndarray | None = None
    notes: list[str] = field(default_factory=list)
    preparation: dict[str, str] = field(default_factory=dict)
    most_cells: int | None = MOST_CELLS
    more: dict[str, Any] = field(default_factory=dict)  # as the script wants it


def by_size(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The clusters and their sizes, largest first."""
    sizes = np.bincount(labels + 1, minlength=1)[1:]
    order = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
    return order, sizes[order]


def explain_largest(
    table: Any, labels: np.ndarray, names: Sequence[str] | None = None
) -> Explanation | None:
    """A density method may find thousands of clusters, and each costs a pass over the rows."""
    found, _ = by_size(labels)
    if len(found) > MOST_EXPLAINED:
        labels = np.where(np.isin(labels, found[:MOST_EXPLAINED]), labels, -1)
    return explain(table, labels, feature_names=names) if len(found) else None


def subject_data(subject: Subject) -> dict[str, Any]:
    n_samples = len(subject.views[0].labels)
    numbers = np.arange(1, n_samples + 1) if subject.row_numbers is None else subject.row_numbers
    columns = list(subject.columns)[:MOST_COLUMNS]
    first = subject.views[0]
    typical = [cluster.typical_row for cluster in first.explanation or ()]
    rows = _spread(first.labels, _rows_that_fit(subject, len(columns)), typical)
    points = _spread(first.labels[rows], MOST_POINTS, [])
    xy = subject.plane.place(subject.space[rows[points]])
    return {
        "total": n_samples,
        "columns": columns,
        "cells": _cells(subject.table, rows, len(columns)),
        "numbers": numbers[rows].tolist(),
        "map": {
            "rows": points.tolist(),
            "xy": xy.T.tolist(),
            "titles": subject.plane.titles,
        },
        "notes": subject.notes,
        "preparation": [[str(name), done] for name, done in subject.preparation.items()],
        "views": [_view_data(view, rows, points, xy, numbers) for view in subject.views],
        **subject.more,
    }


def _rows_that_fit(subject: Subject, n_columns: int) -> int:
    n_samples = len(subject.views[0].labels)
    if subject.most_cells is None:
        return n_samples
    trial = np.arange(n_samples)[sample_rows(n_samples, 1000)]
    size = len(zlib.compress(json.dumps(_cells(subject.table, trial, n_columns)).encode()))
    return max(1, min(subject.most_cells // n_columns, int(MOST_BYTES / (size / len(trial) + 4))))


def _spread(labels: np.ndarray, count: int, wanted: list[int]) -> np.ndarray:
    """At most `count` rows at random, but with the `wanted` ones and a few of each cluster."""
    if len(labels) <= count:
        return np.arange(len(labels))
    sizes = np.bincount(labels + 1)
    fewest = min(100, count / (4 * len(sizes)))
    weights = np.maximum(count / len(labels), fewest / np.maximum(sizes, 1))
    turn = np.random.default_rng(0).random(len(labels)) / weights[labels + 1]
    turn[wanted] = -1
    return np.sort(np.argpartition(turn, count)[:count])


def _cells(table: Any, rows: np.ndarray, n_columns: int) -> list[list[str]]:
    if hasattr(table, "iloc"):
        columns = [table.iloc[rows, at].tolist() for at in range(n_columns)]
    elif isinstance(table, np.ndarray):
        columns = table[rows, :n_columns].T.tolist()
    else:
        columns = [table.to_series(at).gather(rows).to_list() for at in range(n_columns)]
    return [[_text(value) for value in column] for column in columns]


def _text(value: Any) -> str:
    if isinstance(value, float):
        return "" if value != value else f"{value:.7g}" if abs(value) < 1e6 else repr(value)
    return "" if value is None else str(value)


def _view_data(
    view: View, rows: np.ndarray, points: np.ndarray, xy: np.ndarray, numbers: np.ndarray
) -> dict[str, Any]:
    found, sizes = by_size(view.labels)
    places = middles(xy, view.labels[rows[points]])
    clusters = {
        label: {"label": label, "size": size}
        for label, size in zip(found[:MOST_LISTED].tolist(), sizes.tolist(), strict=False)
    }
    if view.explanation is not None:
        names = view.explanation.profile_names
        for cluster, profile in zip(view.explanation, view.explanation.profile, strict=True):
            shown = np.argsort(-np.abs(profile), kind="stable")[:MOST_BARS]
            clusters[cluster.label] |= {
                "traits": [trait.text for trait in cluster.traits],
                "rule": str(cluster.rule),
                "precision": cluster.rule.precision,
                "recall": cluster.rule.recall,
                "typical": int(numbers[cluster.typical_row]),
                "profile": [[names[at] for at in shown], profile[shown].round(2).tolist()],
            }
    if n_noise := len(view.labels) - int(sizes.sum()):
        clusters[-1] = {"label": -1, "size": n_noise}
    by_number = None
    if len(rows) < len(numbers) and numbers[-1] <= MOST_LABELS:
        by_number = np.full(numbers[-1] + 1, -2)
        by_number[numbers] = view.labels
    return {
        "name": view.name,
        "facts": list(view.facts.items()),
        "labels": view.labels[rows].tolist(),
        "labelsByNumber": None if by_number is None else by_number.tolist(),
        "clusters": list(clusters.values()),
        "unlisted": max(0, len(found) - MOST_LISTED),
        "places": [[label, *place.tolist()] for label, place in places.items()],
    }
