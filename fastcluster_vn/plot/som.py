"""Views of a self-organising map."""

import math
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from ..model.fitted import as_fitted
from .projection import middles
from .style import add_number, add_shapes, axes, plain, pyplot

_MOST_PLANES = 16
_SQUARE = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) / 2
_TURNS = np.arange(6) * np.pi / 3
_HEXAGON = np.c_[np.sin(_TURNS), np.cos(_TURNS)] / math.sqrt(3)


def u_matrix(model: Any, *, ax: Any = None) -> Any:
    """Each node's mean distance to its neighbours. Light ridges part the clusters.

    Parameters
    ----------
    model : fitted SOM
        If it has `n_clusters`, they are numbered.
    ax : matplotlib.axes.Axes, optional
    """
    ax = _draw_nodes(ax, model, model.u_matrix(), "mean distance to neighbours")
    if model.n_clusters is not None:
        places = middles(model.positions_.reshape(-1, 2), model.node_labels_.ravel())
        for label, place in places.items():
            add_number(ax, label, *place)
    return ax


def component_planes(model: Any, *, features: Any = None, ax: Any = None) -> np.ndarray:
    """The nodes' weights, one map for each feature. Returns an array of axes.

    Parameters
    ----------
    model : fitted SOM
    features : list of int, optional
        By default the first 16, or as many as there are axes.
    ax : matplotlib.axes.Axes, or a sequence with one for each feature, optional
    """
    check_is_fitted(model)
    planes = model.component_planes()
    if features is None:
        features = range(min(len(planes), _MOST_PLANES if ax is None else np.size(ax)))
    if not len(features) or not all(feature in range(len(planes)) for feature in features):
        raise ValueError(f"features must be among 0 to {len(planes) - 1}, got {features!r}.")
    if ax is None:
        n_columns = math.ceil(math.sqrt(len(features)))
        n_rows = math.ceil(len(features) / n_columns)
        figure = pyplot().figure(figsize=(3 * n_columns, 2.4 * n_rows), layout="constrained")
        ax = [figure.add_subplot(n_rows, n_columns, at + 1) for at in range(len(features))]
    if len(panels := np.ravel(ax)) < len(features):
        raise ValueError(f"ax has {len(panels)} axes for {len(features)} features.")
    names = getattr(model, "feature_names_in_", [f"x{at}" for at in range(len(planes))])
    for panel, feature in zip(panels, features, strict=False):
        _draw_nodes(panel, model, planes[feature]).set_title(plain(names[feature]), size="medium")
    return panels


def _draw_nodes(ax: Any, model: Any, values: np.ndarray, scale: str = "") -> Any:
    ax, outline = axes(ax), _HEXAGON if as_fitted(model, "topology") == "hexagonal" else _SQUARE
    corners = model.positions_.reshape(-1, 1, 2) + outline
    shapes = add_shapes(ax, corners, array=values.ravel(), cmap="cividis", edgecolors="face")
    ax.set(aspect="equal", xmargin=0, ymargin=0)
    ax.yaxis.set_inverted(True)
    ax.set_axis_off()
    ax.figure.colorbar(shapes, ax=ax, label=scale, shrink=0.8)
    return ax
