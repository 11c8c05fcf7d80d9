"""How good a clustering is, and what its clusters are like."""

from typing import Any

import numpy as np

from .. import metrics
from .._core.sampling import sample_rows
from .style import INK, PALETTE, axes, color_of, plain


def silhouette(
    X: Any, labels: Any, *, metric: Any = "euclidean", sample_size: int = 20_000, ax: Any = None
) -> Any:
    """Each row's silhouette, sorted within its cluster, and their mean. Noise is left out.

    Parameters
    ----------
    X : array-like, frame or CSR matrix of shape (n_samples, n_features)
    labels : array-like of shape (n_samples,)
    metric : str or callable, default="euclidean"
    sample_size : int, default=20_000
        Time is quadratic, so only this many rows are drawn from a larger X.
    ax : matplotlib.axes.Axes, optional
    """
    labels = np.asarray(labels)
    if len(labels) > sample_size and metric != "precomputed":
        rows = sample_rows(len(labels), sample_size)
        X, labels = X.iloc[rows] if hasattr(X, "iloc") else X[rows], labels[rows]
    values = metrics.silhouette_samples(X, labels, metric=metric)
    ax = axes(ax, "silhouette", "cluster")
    found = np.unique(labels[labels >= 0])
    top, gap, ticks = 0.0, 0.1 * np.count_nonzero(labels >= 0) / len(found), []
    for label in found.tolist():
        own = -np.sort(-values[labels == label])
        heights = top + np.arange(len(own) + 1)
        ax.fill_betweenx(heights, np.append(own, own[-1]), step="post", color=color_of(label), lw=0)
        ticks.append(top + len(own) / 2)
        top += len(own) + gap
    mean, step = np.nanmean(values), -(-len(found) // 25)
    ax.axvline(mean, color=INK, ls="--", lw=1)
    ax.set_title(f"mean {mean:.3f}", size="medium")
    ax.set_yticks(ticks[::step], found[::step])
    ax.set(xlim=(min(np.nanmin(values) - 0.02, 0), 1), ylim=(top, -gap))
    return ax


def k_curve(choice: Any, *, ax: Any = None) -> Any:
    """The score of each number of clusters, with the chosen one marked.

    Parameters
    ----------
    choice : the result of `choose_k`
    ax : matplotlib.axes.Axes, optional
    """
    names = {"bic": "BIC", "gap": "gap statistic", "elbow": "cost"}
    ax = axes(ax, "number of clusters", names.get(choice.criterion, choice.criterion))
    ax.plot(choice.k_values, choice.scores, "o-", color=PALETTE[1], ms=4)
    ax.axvline(choice.n_clusters, color=PALETTE[0], ls="--", lw=1)
    chosen = f"k = {choice.n_clusters}" if choice.n_clusters > 1 else "no clusters"
    ax.set_title(chosen, size="medium")
    ax.locator_params(axis="x", integer=True)
    return ax


def profiles(explanation: Any, *, max_features: int = 20, ax: Any = None) -> Any:
    """How far each cluster's mean lies from the overall mean, column by column.

    Parameters
    ----------
    explanation : the result of `explain`
    max_features : int, default=20
        Only those that set some cluster furthest apart are shown.
    ax : matplotlib.axes.Axes, optional
    """
    profile, groups = np.nan_to_num(explanation.profile), explanation.clusters
    if not profile.size:
        raise ValueError("The explanation has no clusters or no columns to show.")
    shown = np.sort(np.argsort(-np.abs(profile).max(axis=0), kind="stable")[:max_features])
    values = profile[:, shown].T
    size = (min(4.5 + 0.55 * len(groups), 14), max(3, 1.2 + 0.3 * len(shown)))
    ax, reach = axes(ax, "cluster", size=size), float(np.clip(np.abs(values).max(), 0.5, 3))
    image = ax.imshow(values, cmap="RdBu_r", vmin=-reach, vmax=reach, aspect="auto")
    step = -(-len(groups) // 30)
    ax.set_xticks(range(0, len(groups), step), [group.label for group in groups[::step]])
    ax.set_yticks(range(len(shown)), [plain(explanation.profile_names[at][:40]) for at in shown])
    ax.spines[:].set_visible(False)
    ax.tick_params(length=0)
    if len(groups) <= 15:
        for (row, column), value in np.ndenumerate(values):
            color = "white" if abs(value) > 0.6 * reach else INK
            ax.text(column, row, f"{value:+z.1f}", ha="center", va="center", size=8, color=color)
    ax.figure.colorbar(image, ax=ax, label="standard deviations from the mean")
    return ax
