"""Writing the features of a table, by the encodings of its columns."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from .._core.columns import Column, column_names, is_frame, is_number_array
from .._core.conversion import plain_values
from .._core.memory import require_memory
from .encodings import Encoding, NumberEncoding, Numbers

BLOCK_ITEMS = 1 << 16  # features that are written at a time, so that they stay in the cache
FEW_ROWS = 10_000  # of a frame, which is then copied sooner than its columns are fetched
NARROW = 32  # with fewer columns, NumPy's loops are faster along the columns than along the rows


class Features:
    """`names` are those of all the columns of the fit, dropped ones included."""

    def __init__(self, encodings: list[Encoding], names: Iterable) -> None:
        self.encodings, self.names = encodings, list(names)
        self.starts = np.cumsum([0, *(len(e.feature_names("")) for e in encodings)]).tolist()
        numbers = {at: e for at, e in enumerate(encodings) if isinstance(e, NumberEncoding)}
        self.numbers, self.of_numbers = Numbers(list(numbers.values())), list(numbers)
        self.places = _as_index([self.starts[at] for at in numbers])
        positions = {name: at for at, name in enumerate(self.names)}
        self.sources = _as_index([positions[encoding.name] for encoding in encodings])
        self.all_plain = all(e.kind == "numeric" for e in encodings) and len(numbers) == len(
            encodings
        )

    def of_columns(self, columns: list[Column]) -> np.ndarray:
        """From the column of each encoding."""
        lines = [e.read(column) for e, column in zip(self.encodings, columns, strict=True)]
        features = self._empty(len(lines[0]))
        for rows in _blocks(features):
            if self.of_numbers:
                block = np.array([lines[at][rows] for at in self.of_numbers]).T
                features[rows, self.places] = self.numbers.encode(block)
            for at, encoding in enumerate(self.encodings):
                if not isinstance(encoding, NumberEncoding):
                    places = slice(self.starts[at], self.starts[at + 1])
                    features[rows, places] = encoding.table.take(lines[at][rows], axis=0)
        return features

    def as_whole(self, X: Any) -> np.ndarray | None:
        """X as an array, if it holds numbers that need not be taken apart into columns."""
        if not self.all_plain:
            return None
        if is_frame(X) and X.shape[0] < FEW_ROWS and column_names(X) == self.names:
            X = plain_values(X)[0]
        fits = is_number_array(X) and X.shape[1:] == (len(self.names),)
        return X if fits and len(X) and not np.isinf(X).any() else None

    def of_array(self, X: np.ndarray) -> np.ndarray:
        features = self._empty(len(X))
        order: Any = "F" if features.shape[1] < NARROW else "K"
        for rows in _blocks(features, 1):
            features[rows] = self.numbers.encode(np.asarray(X[rows, self.sources], float, order))
        return features

    def _empty(self, n_samples: int) -> np.ndarray:
        require_memory(
            8.0 * n_samples * self.starts[-1],
            f"A table of {n_samples:,} rows by {self.starts[-1]:,} features",
            "Lower max_categories, or use KPrototypes, which needs no encoding.",
        )
        return np.empty((n_samples, self.starts[-1]))


def _blocks(features: np.ndarray, fewest_rows: int = 1024) -> Iterator[slice]:
    height = max(BLOCK_ITEMS // features.shape[1], fewest_rows)
    return (slice(start, start + height) for start in range(0, len(features), height))


def _as_index(places: list[int]) -> np.ndarray | slice:
    """A slice if the rising places are adjacent, since that spares a copy."""
    if places and places[-1] - places[0] == len(places) - 1:
        return slice(places[0], places[-1] + 1)
    return np.array(places, dtype=np.intp)
