"""The file that a subcommand reads."""

import re
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from ..data.cells import Cells, read_array, read_cells
from ..data.table import find_columns, naming
from ..data.values import ColumnReader
from .app import Options
from .imports import import_sklearn
from .methods import ON_SPHERE

_COORDINATES = (r"(lat|latitude|vĩ độ|vi do)", r"(lon|lng|long|longitude|kinh độ|kinh do)")
Reading = Future[tuple["Source", Any, list[str]]]  # with the result of `_chosen_columns`


class Source:
    """A .npy file stays an array, since it may be a matrix of many thousand columns."""

    def __init__(self, path: Path, options: Options) -> None:
        self.path, self.options = path, options
        self.array: np.ndarray | None = None
        self.notes: list[str] = []
        self.of_numbers: set[str] = set()  # the columns that have been read as such
        if path.suffix.lower() == ".npy":
            with naming(path):
                self.array = read_array(path)
            self.names = [f"column_{at + 1}" for at in range(self.array.shape[1])]
            self.row_numbers, separator = np.arange(1, len(self.array) + 1), None
        else:
            self.names, self.row_numbers = self.cells.frame.columns, self.cells.row_numbers
            self.notes, separator = self.cells.notes, self.cells.separator
        kinds = dict.fromkeys(self.find(options.text), "text")
        self.reader = ColumnReader(
            self.row_numbers,
            separator,
            options.decimal,
            options.dates,
            options.missing or (),
            kinds,
            self.notes,
        )

    @cached_property
    def cells(self) -> Cells:
        options = self.options
        with naming(self.path):
            return read_cells(
                self.path, options.sep, options.encoding, options.sheet, options.header
            )

    def find(self, lists: Sequence[str] | None) -> list[str]:
        """The columns that an option names. Commas part names, unless they belong to one."""
        wanted = [
            name
            for text in lists or ()
            for name in ([text] if text in self.names else filter(None, text.split(",")))
        ]
        with naming(self.path):
            return find_columns(wanted, self.names)

    def typed(self, names: list[str]) -> Any:
        """These columns, as a frame of typed columns or as an array."""
        if self.array is not None:
            places = {name: at for at, name in enumerate(self.names)}
            return self.array if names == self.names else self.array[:, [places[n] for n in names]]
        with naming(self.path):
            table = self.reader.read(self.cells.frame[names])
        self.of_numbers.update(column.name for column in table if column.dtype.is_numeric())
        return table.rechunk()  # so that NumPy can view the columns


def start_reading(path: Path, options: Options, method: str | None = None) -> Reading:
    """Read on another thread, while this one imports scikit-learn, which takes as long."""

    def read() -> tuple[Source, Any, list[str]]:
        source = Source(path, options)
        return source, *_chosen_columns(source, method)

    pool = ThreadPoolExecutor(1)
    reading = pool.submit(read)
    pool.shutdown(wait=False)
    import_sklearn()
    return reading


def _chosen_columns(source: Source, method: str | None) -> tuple[Any, list[str]]:
    """The typed columns that the options ask for, and their names."""
    options = source.options
    excluded = set(source.find(options.exclude))
    names = [name for name in source.find(options.columns) or source.names if name not in excluded]
    if not options.columns and len(names) > 1:  # the labels of an earlier run
        names = [name for name in names if not re.fullmatch(r"cluster(_\d+)?", name)] or names
    if options.metric in ON_SPHERE or (method == "sting" and not options.columns):
        names = _coordinates(names) or names
    if not names:
        raise ValueError("--exclude leaves no column to cluster.")
    return source.typed(names), names


def _coordinates(names: list[str]) -> list[str]:
    """The latitude and the longitude, if their names tell."""
    words = {name: re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", name).lower() for name in names}
    found = [[n for n in names if re.search(rf"\b{word}\b", words[n])] for word in _COORDINATES]
    return [found[0][0], found[1][0]] if len(found[0]) == len(found[1]) == 1 else []
