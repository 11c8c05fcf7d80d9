"""How a column's values in a cluster differ from those in the other rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._core.columns import Column
from .wording import percent, rounded, shown, value_of

# A band of values is a trait only if it says clearly more than "high" or "low" does.
BAND_PRICE = 0.15


@dataclass(frozen=True)
class Trait:
    """`strength` goes from 0, for no difference, to 1, for values that no other row shares."""

    column: Any
    strength: float
    text: str

    def __str__(self) -> str:
        return self.text


def find_trait(column: Column, inside: np.ndarray, outside: np.ndarray) -> Trait:
    """From the known values of samples of the rows in and outside the cluster; neither is empty."""
    if column.kind == "categorical":
        return _category_trait(column, inside, outside)
    inside, outside = np.sort(inside), np.sort(outside)
    below = outside.searchsorted(inside, "left").mean() / len(outside)
    above = 1 - outside.searchsorted(inside, "right").mean() / len(outside)
    shift = float(below - above)  # Cliff's delta

    band = _quantiles(inside, [0.05, 0.95])
    narrowness = _share_within(inside, band) - _share_within(outside, band)
    if narrowness - BAND_PRICE > abs(shift):
        spread = (band[1] - band[0]) / 8
        band = np.array(
            [rounded(column, band[0], spread, np.floor), rounded(column, band[1], spread, np.ceil)]
        )
        low, high = (shown(value_of(column, end)) for end in band)
        span = f"= {low}" if low == high else f"from {low} to {high}"
        shares = _shares(_share_within(inside, band), _share_within(outside, band))
        return Trait(column.name, narrowness - BAND_PRICE, f"{shown(column.name)} {span}: {shares}")

    if column.levels is not None:
        middle, pair = "median", [_quantiles(values, [0.5])[0] for values in (inside, outside)]
    else:
        middle, pair = "median", [_middle(inside), _middle(outside)]
        if pair[0] == pair[1]:
            middle, pair = "mean", [inside.mean(), outside.mean()]
    own, rest = (
        shown(value_of(column, value))
        for value in rounded(column, pair, _least_digit(column, *pair))
    )
    side = ("early", "late") if column.is_date else ("low", "high")
    text = f"{side[shift > 0]} {shown(column.name)}: {middle} {own} (others {rest})"
    return Trait(column.name, abs(shift), text)


def _category_trait(column: Column, inside: np.ndarray, outside: np.ndarray) -> Trait:
    own, rest = (
        np.bincount(values.astype(np.intp), minlength=len(column.levels or ())) / len(values)
        for values in (inside, outside)
    )
    gains = own - rest
    level, lacking = int(gains.argmax()), int(gains.argmin())
    if -gains[lacking] > 1.5 * gains[level]:  # what a cluster is says more than what it is not
        level = lacking
    name, value = shown(column.name), shown(value_of(column, level))
    if gains[level] < 0:
        text = f"{name} != {value}: {_shares(1 - own[level], 1 - rest[level])}"
    else:
        text = f"{name} = {value}: {_shares(own[level], rest[level])}"
    return Trait(column.name, abs(float(gains[level])), text)


def _quantiles(ordered: np.ndarray, shares: list[float]) -> np.ndarray:
    return ordered[[round(share * (len(ordered) - 1)) for share in shares]]


def _middle(ordered: np.ndarray) -> float:
    return float(ordered[(len(ordered) - 1) // 2] + ordered[len(ordered) // 2]) / 2


def _share_within(ordered: np.ndarray, band: np.ndarray) -> float:
    count = ordered.searchsorted(band[1], "right") - ordered.searchsorted(band[0], "left")
    return float(count / len(ordered))


def _shares(own: float, rest: float) -> str:
    return f"{percent(own)} (others {percent(rest)})"


def _least_digit(column: Column, own: float, rest: float) -> float:
    """Four digits of a number, and more if the two would otherwise look alike."""
    gap = abs(own - rest) / 5
    return gap if column.kind == "time" else min(gap, max(abs(own), abs(rest)) / 1000)
