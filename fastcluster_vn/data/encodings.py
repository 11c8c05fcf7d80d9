"""How one column of a table becomes features.

scikit-learn's transformers learn what a column's moments and counts do not already tell, and the
result is kept as a few plain numbers. In every encoding a distance of 1 is one unit of the column:
one standard deviation (or what else the scaling takes) of a number, or one change of category.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder, RobustScaler, StandardScaler

from .._core.columns import Column
from .._core.sampling import sample_rows
from .._core.tables import codes_as_fitted, numbers_as_fitted
from ._moments import moments
from .spelled import spelled_values

SCALINGS = {
    "standard": "scaled by the standard deviation",
    "robust": "scaled by the interquartile range",
    "range": "scaled to the range 0 to 1",
}
HEAVY_KURTOSIS = 6.0  # a normal distribution has 3, an exponential one 9
# A compressed column is cut off here, in standard deviations. Further out, a fraction of a percent
# of the rows carries enough of the column's variance to win a cluster of its own.
TAIL_LIMIT = 4.0
FARTHEST = 1e3  # in spreads of a column's core; a value past it must not set the column's scale
RARE_SHARE = 0.005
TWO_VALUES = "two values, as 0 and 1"
NORMAL_IQR = 1.3489795003921634


@dataclass
class NumberEncoding:
    """(value - pivot) / unit; if there are `limits`, asinh of that within them; then scaled."""

    name: Any
    kind: str
    levels: list | None  # of ordered categories, whose ranks are the numbers
    fill: float
    pivot: float
    unit: float
    limits: tuple[float, float] | None = None
    center: float = 0.0
    scale: float = 1.0

    def feature_names(self, name: str) -> list[str]:
        return [name]

    def read(self, column: Column) -> np.ndarray:
        """The numbers to encode, from a column of a table to transform."""
        if self.levels is None:
            return numbers_as_fitted(spelled_values(column) or column, self.kind)
        ranks = codes_as_fitted(column, self.levels)
        return np.where(ranks < 0, np.nan, ranks)


class Numbers:
    """Several number encodings, applied at once."""

    def __init__(self, encodings: list[NumberEncoding]) -> None:
        fields = np.array([(e.fill, e.pivot, e.unit, e.center, e.scale) for e in encodings])
        fills, self.pivots, units, centers, scales = fields.reshape(-1, 5).T.copy()
        self.fills = fills - self.pivots
        self.compressed = [at for at, e in enumerate(encodings) if e.limits is not None]
        self.limits = np.array([e.limits for e in encodings if e.limits is not None]).T
        self.units = units[self.compressed]
        units[self.compressed] = 1
        self.centers, self.scales = centers * units, scales * units

    def encode(self, values: np.ndarray) -> np.ndarray:
        """`values` has a column for each encoding."""
        result = values - self.pivots
        if (missing := np.isnan(result)).any():
            np.copyto(result, self.fills, where=missing)
        if self.compressed:
            tails = np.arcsinh(result[:, self.compressed] / self.units)
            result[:, self.compressed] = np.clip(tails, *self.limits)
        result -= self.centers
        result /= self.scales
        return result


@dataclass
class CategoryEncoding:
    """A row of `table` for each of `levels`, then one for missing and one for any other value."""

    name: Any
    kind: str
    levels: list
    table: np.ndarray

    def feature_names(self, name: str) -> list[str]:
        labels = [level_of(level, self.kind) for level in self.levels]
        width = self.table.shape[1]
        shown = labels[-1:] if width == 1 else [*labels, "(other)"][:width]
        return [f"{name}={label}" for label in shown]

    def read(self, column: Column) -> np.ndarray:
        """The rows of `table`, from a column of a table to transform."""
        codes = codes_as_fitted(column, self.levels)
        return np.where(np.isnan(codes), -2, codes).astype(np.intp)


Encoding = NumberEncoding | CategoryEncoding


def level_of(level: Any, kind: str) -> Any:
    """A category as its table wrote it: True or 3, rather than 1.0 or 3.0."""
    if kind == "boolean":
        return bool(level)
    return int(level) if isinstance(level, float) and level.is_integer() else level


def learn_number(column: Column, scaling: str, compress: bool) -> tuple[NumberEncoding, str]:
    """The encoding of a column of numbers, times or ranks, and what it does, in words."""
    values = column.known()
    low, high, mean, deviation, kurtosis = moments(values)
    if not 1e-300 < high - low < 1e300 or not math.isfinite(mean):
        raise ValueError(f"The scale of column {column.name!r} is too extreme; rescale it.")
    n_missing = len(column.values) - len(values)
    is_stepped = _is_stepped(values, low, high)
    if is_stepped:
        fill = low + (high - low) * mean
    else:
        fill = median_of(values if n_missing else values[sample_rows(len(values))])
    encoding = NumberEncoding(column.name, column.kind, column.levels, fill, low, high - low)
    done = {"time": ["read as elapsed time"], "ordered": ["ranked"]}.get(column.kind, [])
    if n_missing:
        done.append(
            f"{n_missing:,} missing filled with the {'average' if is_stepped else 'median'}"
        )
    if is_stepped:
        has_middle = ((values > low) & (values < high)).any()
        steps = "three values, as 0, 0.5 and 1" if has_middle else TWO_VALUES
        return encoding, ", ".join([steps, *done])

    is_heavy = compress and kurtosis > HEAVY_KURTOSIS
    if not is_heavy and scaling != "robust":  # the moments say it all
        if scaling == "standard":
            encoding.center, encoding.scale = mean, deviation
        return encoding, ", ".join([*done, SCALINGS[scaling]])

    if not is_heavy:
        scaled = (values - low) / (high - low)
    else:
        done.append("heavy tails compressed")
        encoding.pivot, encoding.unit = fill, _core_spread(values, fill)
        scaled = np.arcsinh(np.clip((values - fill) / encoding.unit, -FARTHEST, FARTHEST))
        middle, reach = float(scaled.mean()), TAIL_LIMIT * float(scaled.std())
        farthest = float(np.arcsinh(FARTHEST))
        encoding.limits = (max(middle - reach, -farthest), min(middle + reach, farthest))
        if scaling == "range":
            scaled = np.clip(scaled, *encoding.limits)
    if scaling == "robust" and np.ptp(np.percentile(scaled, [25, 75])) < 1e-14:
        scaling = "standard"  # most values are the same one
    encoding.center, encoding.scale = _center_and_scale(scaled[:, None], scaling)
    return encoding, ", ".join([*done, SCALINGS[scaling]])


def median_of(values: np.ndarray) -> float:
    """Several times sooner than `np.median`, which selects two places and looks for NaN."""
    half, parted = len(values) // 2, values.copy()
    parted.partition(half)
    upper = parted.item(half)
    return upper if len(values) % 2 else (parted.item(parted[:half].argmax()) + upper) / 2


def _is_stepped(values: np.ndarray, low: float, high: float) -> bool:
    """Whether the values are only two, or three even steps that repeat.

    Such a column is a category in all but type, and weighs as one. Scaled as a measurement, its
    gaps would draw the clusters' borders whatever the other columns say.
    """
    steps = 2 if len(values) > 6 else 1
    for value in values[:8].tolist():
        if (value - low) / (high - low) * steps % 1:
            return False
    places = (values - low) / (high - low) * steps
    return bool((places == np.rint(places)).all())


def _core_spread(values: np.ndarray, median: float) -> float:
    """A standard deviation that ignores the tails, even if most values are the same one."""
    lower, upper = np.percentile(values[sample_rows(len(values))], [25, 75])
    if upper > lower:
        return float(upper - lower) / NORMAL_IQR
    return float(np.median(np.abs(values[values != median] - median)))


def _center_and_scale(X: np.ndarray, scaling: str) -> tuple[float, float]:
    with config_context(assume_finite=True, transform_output="default"):
        if scaling == "range":
            scaler = MinMaxScaler().fit(X)
            return float(scaler.data_min_[0]), float(scaler.data_range_[0])
        if scaling == "robust":
            scaler = RobustScaler(unit_variance=True).fit(X)
            return float(scaler.center_[0]), float(scaler.scale_[0])
        scaler = StandardScaler().fit(X)
        return float(scaler.mean_[0]), float(scaler.scale_[0])


def learn_category(column: Column, max_categories: int) -> tuple[CategoryEncoding | None, str]:
    """As `learn_number`; there is no encoding if every category is rare."""
    categories = column.as_categories()
    levels = categories.levels or []
    codes = categories.known().astype(np.intp)
    common = np.arange(len(levels))
    counts = np.bincount(codes, minlength=len(levels))
    if len(levels) > 2 and (
        len(levels) >= max_categories or counts.min() < 2 * RARE_SHARE * len(codes)
    ):
        encoder = OneHotEncoder(min_frequency=RARE_SHARE, max_categories=max_categories)
        encoder.fit(codes[sample_rows(len(codes)), None])
        rare = encoder.infrequent_categories_[0]
        common = np.setdiff1d(encoder.categories_[0], () if rare is None else rare)
        if not len(common):
            return None, f"{len(levels):,} categories, each of them rare"

    n_rare = len(levels) - len(common)
    width = len(common) + (n_rare > 0)
    shares = counts[common] / len(codes)
    shares = np.append(shares, 1 - shares.sum())[:width]
    # Two categories are then at a distance of 1. The average row stands in for a missing value.
    corners = np.eye(width) / np.sqrt(2)
    if width == 2:
        corners = np.array([[1.0], [0.0]] if n_rare else [[0.0], [1.0]])
    average = shares @ corners
    table = np.vstack([corners[: len(common)], average, corners[-1] if n_rare else average])

    done = [TWO_VALUES if len(levels) == 2 else f"{len(levels):,} categories, one-hot"]
    if n_rare:
        done.append(f"{n_rare:,} rare ones as 'other'" if n_rare > 1 else "1 rare one as 'other'")
    if n_missing := len(column.values) - len(codes):
        done.append(f"{n_missing:,} missing filled with the average")
    kept = [levels[at] for at in common]
    return CategoryEncoding(column.name, column.kind, kept, table), ", ".join(done)
