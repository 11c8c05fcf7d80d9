"""Telling the columns that describe rows from those that cannot: constants, names, free text."""

import re

import numpy as np

from .._core.columns import Column
from .spelled import spelled_values

MANY_LEVELS = 50  # with more, decimals or dates in text are measurements rather than categories
# The last word of a name. The first kind marks a label whatever the values; the second kind only
# if they are all different, since "page number" or "price index" can be a measurement.
_LABEL_WORDS = {"id", "uid", "uuid", "guid", "zip", "zipcode", "postcode", "phone", "code"}
_COUNTER_WORDS = {"no", "nr", "num", "number", "key", "index", "idx", "row", "stt"}


def screen(column: Column, keep: bool = False) -> Column | str:
    """The column as it should be read, or the reason to leave it out.

    `keep` spares identifiers and free text. A number that is named as a code becomes a category,
    and text that spells many different decimals or dates becomes those.
    """
    column = _as_measured(column, keep) or column
    values = column.known()
    if not len(values):
        return "empty"
    if values[0] == values[-1] and values.min() == values.max():
        return "constant"
    if keep:
        return column
    if column.kind == "numeric" and isinstance(column.name, str) and _is_whole(values):
        word = _last_word(column.name)
        if _is_counter(values, word in _COUNTER_WORDS):
            return "an identifier"
        if word in _LABEL_WORDS:
            column = column.as_categories()
    if column.kind == "categorical" and _is_mostly_unique(len(column.levels or ()), len(values)):
        first = (column.levels or [])[:100]
        wordy = sum(str(level).count(" ") for level in first) >= 2 * len(first)
        return "free text" if wordy else "an identifier"
    return column


def _as_measured(column: Column, keep: bool) -> Column | None:
    """Decimals or dates in text that would be lost as categories. Digits alone are a label."""
    if column.kind != "categorical" or _last_word(str(column.name)) in _LABEL_WORDS:
        return None
    levels = column.levels or []
    is_unique = _is_mostly_unique(len(levels), len(column.known()))
    if not is_unique and (keep or len(levels) <= MANY_LEVELS):
        return None
    text = "".join(map(str, levels))
    spelled = spelled_values(column) if "." in text or "-" in text else None
    return spelled if spelled and (spelled.kind == "time" or "." in text) else None


def _last_word(name: str) -> str:
    words = re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))
    return words[-1].lower() if words else ""


def _is_whole(values: np.ndarray) -> bool:
    return not any(v % 1 for v in values[:8].tolist()) and bool((values == np.rint(values)).all())


def _is_mostly_unique(n_distinct: int, count: int) -> bool:
    return n_distinct > max(count / 2, 10) or n_distinct == count > 4


def _is_counter(values: np.ndarray, named_so: bool) -> bool:
    """Whether whole numbers were handed out, one to a row, rather than measured."""
    count, low, high = len(values), float(values.min()), float(values.max())
    if high - low + 1 < 0.9 * count:
        return False
    repeats = count - 1 - np.count_nonzero(np.diff(np.sort(values)))
    if not repeats and (named_so or (count >= 10 and low in (0, 1) and high - low + 1 == count)):
        return True
    # Measurements would repeat by chance at least as often as evenly spread ones do.
    by_chance = count + (high - low + 1) * np.expm1(-count / (high - low + 1))
    return bool(by_chance > 20 and repeats < by_chance / 10)
