"""A column's values as its table would write them."""

import datetime as dt
import math
from typing import Any

import numpy as np

from .._core.columns import Column
from ..data.encodings import level_of

DAY = 86400.0
_TIME_STEPS = (1.0, 60.0, 3600.0, DAY)


def value_of(column: Column, value: float) -> Any:
    """One of `column.values` as None, text, a boolean or a number; times are text."""
    if value != value:
        return None
    if column.levels is not None:
        return level_of(column.levels[int(value)], column.kind)
    if column.kind == "time":
        if column.is_date:
            moment = np.datetime64(round(value), "s")
            return np.datetime_as_string(moment, "s" if value % DAY else "D").replace("T", " ")
        return f"{'-' if value < 0 else ''}{dt.timedelta(seconds=abs(value))}"
    return level_of(float(value), column.kind) if abs(value) < 1e15 else float(value)


def rounded(column: Column, values: Any, spread: float, how: Any = np.rint) -> np.ndarray:
    """`values` without the digits that are small beside `spread`; `how` rounds to an integer."""
    values = np.asarray(values, dtype=np.float64)
    if column.levels is not None:
        return how(values)
    if not 1e-290 < spread < np.inf:
        return values
    if column.kind == "time" and spread >= 1:
        step = max(step for step in _TIME_STEPS if step <= spread)
        return how(values / step) * step
    exponent = math.floor(math.log10(spread))
    power = 10.0 ** abs(exponent)  # exact, where its reciprocal is not
    with np.errstate(over="ignore"):
        result = how(values / power) * power if exponent >= 0 else how(values * power) / power
    return np.where(np.isinf(result), values, result + 0.0)


def shown(value: Any) -> str:
    """Text for one line of a terminal: control characters are written as escapes."""
    if isinstance(value, float):
        return f"{value:.12g}"
    text = "missing" if value is None else str(value)
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def percent(share: float) -> str:
    """Only all is 100%, and only none is 0%."""
    if 0 < share < 0.005 or 0.995 <= share < 1:
        return "<1%" if share < 0.5 else ">99%"
    return f"{share:.0%}"
