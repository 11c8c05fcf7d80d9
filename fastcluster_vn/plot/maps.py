"""Clusters in the space of the data."""

import warnings
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from .._core.inputs import check_rows
from .._core.parallel import Run
from .._core.sampling import sample_rows
from ..model.fitted import as_fitted
from .projection import Plane, middles
from .style import add_number, add_shapes, axes, color_of, colors_of

_MOST_MARKERS, _PIXELS = 20_000, 400
_CORNERS = ([0, 1, 1, 0], [0, 0, 1, 1])


def clusters(X: Any, labels: Any, *, ax: Any = None) -> Any:
    """The rows in two dimensions, coloured and numbered by cluster, with noise in grey.

    More columns are projected on their first two principal components. Above 20,000 rows, each
    pixel shows the mean colour of its rows, and is stronger where there are more.

    Parameters
    ----------
    X : array-like, frame or CSR matrix of shape (n_samples, n_features)
    labels : array-like of int, shape (n_samples,)
    ax : matplotlib.axes.Axes, optional

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from fastcluster_vn import KMeans, plot
    >>> X = load_iris().data
    >>> plot.clusters(X, KMeans(3).fit_predict(X)).get_xlabel()
    'component 1 (92% of the variance)'
    """
    rows, labels = _rows(X), np.asarray(labels)
    if labels.shape != rows.shape[:1] or labels.dtype.kind not in "iu":
        raise ValueError(
            f"labels must hold an integer for each of the {rows.shape[0]} rows, got "
            f"{labels.dtype} of shape {labels.shape}."
        )
    plane = Plane.of(rows, getattr(X, "columns", None))
    ax, xy = axes(ax, *plane.titles), plane.place(rows)
    _draw_rows(ax, xy, labels)
    for label, place in middles(xy, labels).items():
        add_number(ax, label, *place)
    return ax


def _rows(X: Any) -> Any:
    with Run(None) as run:
        return check_rows(X, run, sparse=True)


def _draw_rows(ax: Any, xy: np.ndarray, labels: np.ndarray, alpha: float = 0.85) -> None:
    if len(xy) <= _MOST_MARKERS:
        order = np.argsort(labels >= 0, kind="stable")  # noise lies underneath
        size = float(np.clip(15_000 / len(xy), 2, 24))
        ax.scatter(*xy[order].T, s=size, c=colors_of(labels[order]), linewidths=0, alpha=alpha)
        return
    low, high = np.quantile(xy[sample_rows(len(xy))], [0.001, 0.999], axis=0)
    reach = np.where(high > low, high - low, 1)  # a few far rows must not squeeze the rest
    low = np.maximum(xy.min(axis=0), low - reach / 2) - reach / 100
    high = np.minimum(xy.max(axis=0), high + reach / 2) + reach / 100
    x, y = np.floor((xy - low) / (high - low) * _PIXELS).T
    inside = (x >= 0) & (x < _PIXELS) & (y >= 0) & (y < _PIXELS)
    pixels = (y * _PIXELS + x)[inside].astype(np.intp)
    counts = np.bincount(pixels, minlength=_PIXELS**2)
    image = np.empty((_PIXELS**2, 4))
    for channel, values in enumerate(colors_of(labels[inside]).T):
        image[:, channel] = np.bincount(pixels, values, _PIXELS**2) / np.maximum(counts, 1)
    image[:, 3] = (counts > 0) * (0.3 + 0.7 * np.log1p(counts) / np.log1p(counts.max()))
    extent = (low[0], high[0], low[1], high[1])
    ax.imshow(
        image.clip(0, 1).reshape(_PIXELS, _PIXELS, 4), origin="lower", extent=extent, aspect="auto"
    )


def mixture_ellipses(model: Any, X: Any = None, *, ax: Any = None) -> Any:
    """A Gaussian mixture's components, at one and two standard deviations.

    Parameters
    ----------
    model : fitted GaussianMixture
    X : array-like of shape (n_samples, n_features), optional
        Rows to draw underneath. More than two columns are projected as `clusters` does.
    ax : matplotlib.axes.Axes, optional
    """
    check_is_fitted(model)
    n_components, n_features = model.means_.shape
    if n_features < 2:
        raise ValueError("Ellipses need a mixture of at least 2 features, but this one has 1.")
    rows = model.means_ if X is None else _rows(X)
    plane = Plane.of(rows, getattr(model, "feature_names_in_", None))
    ax = axes(ax, *plane.titles)
    if X is not None:
        _draw_rows(ax, plane.place(rows), model.predict(X), alpha=0.45)
    angles = np.linspace(0, 2 * np.pi, 100)
    circle = np.stack([np.cos(angles), np.sin(angles)])
    for label, mean in enumerate(plane.place(model.means_)):
        covariance = model.covariances_[
            ... if as_fitted(model, "covariance_type") == "tied" else label
        ]
        if np.ndim(covariance) < 2:
            covariance = np.eye(n_features) * covariance
        variances, turn = np.linalg.eigh(plane.basis.T @ covariance @ plane.basis)
        outline = turn * np.sqrt(variances.clip(0)) @ circle
        for deviations, width in ((1, 1.8), (2, 1)):
            ax.plot(*(mean[:, None] + deviations * outline), color=color_of(label), lw=width)
        if n_components <= 60:
            add_number(ax, label, *mean)
    return ax


def grid_cells(model: Any, *, features: Any = None, ax: Any = None) -> Any:
    """The occupied cells of a STING grid, or the dense units of CLIQUE, coloured by cluster.

    Parameters
    ----------
    model : fitted STING or CLIQUE
    features : pair of int, optional
        The columns to show. By default STING's first two, or those of CLIQUE's first cluster.
        A cluster that is free in one of them is a stripe.
    ax : matplotlib.axes.Axes, optional
    """
    check_is_fitted(model)
    n_features, subspaces = model.n_features_in_, hasattr(model, "clusters_")
    if features is None:
        first = model.clusters_[0].features if subspaces and model.clusters_ else ()
        features = list(dict.fromkeys([*first, *range(n_features)]))[:2]
    elif len(features) != 2 or not all(feature in range(n_features) for feature in features):
        raise ValueError(f"features must be two of 0 to {n_features - 1}, got {features!r}.")
    boxes, labels, strength = (_units if subspaces else _cells)(model, list(features))
    if len(features) == 1:
        boxes = np.dstack([boxes, np.broadcast_to([0, 1], (len(boxes), 2))])
    names = getattr(model, "feature_names_in_", [f"x{at}" for at in range(n_features)])
    ax = axes(ax, *(names[feature] for feature in features))
    add_shapes(
        ax,
        np.dstack([boxes[:, _CORNERS[0], 0], boxes[:, _CORNERS[1], 1]]),
        facecolors=np.c_[colors_of(labels), strength],
        edgecolors="white",
        linewidths=0.5 if len(boxes) < 3000 else 0,
    )
    if subspaces:
        for limit, feature in zip((ax.set_xlim, ax.set_ylim), features, strict=False):
            limit(model.edges_[feature, [0, -1]])
    for label, place in middles(boxes.mean(axis=1), labels, 30).items():
        add_number(ax, label, *place)
    return ax


def _cells(model: Any, features: list[int]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    cells = model.cells()
    centers = cells.boxes.mean(axis=1)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "X does not have valid feature names")
        labels = model.predict(centers)
    order = np.lexsort((cells.count, labels >= 0))  # what matters most is drawn last
    strength = 0.3 + 0.7 * np.log1p(cells.count) / np.log1p(cells.count.max())
    return cells.boxes[order][..., features], labels[order], strength[order]


def _units(model: Any, features: list[int]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    boxes, labels, strength = [], [], []
    for label, cluster in reversed(list(enumerate(model.clusters_))):
        if shown := [feature for feature in features if feature in cluster.features]:
            units = cluster.units[:, [cluster.features.index(feature) for feature in shown]]
            for unit in np.unique(units, axis=0).tolist():
                ends = {feature: [at, at + 1] for feature, at in zip(shown, unit, strict=True)}
                boxes.append([model.edges_[f, ends.get(f, [0, -1])] for f in features])
                labels.append(label)
                strength.append(0.85 if shown == features else 0.3)
    shape = (len(boxes), len(features), 2)
    return np.reshape(boxes, shape).swapaxes(1, 2), np.array(labels, int), np.array(strength)
