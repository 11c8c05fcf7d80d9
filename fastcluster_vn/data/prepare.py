"""From a raw table to features that a distance can use."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .._core.cache import derived
from .._core.checks import check_bool, check_choice, check_int
from .._core.columns import Column, is_number_array, positions_of
from .._core.sampling import sample_rows
from .._core.state import check_fitted
from .._core.tables import (
    check_table,
    checked_columns,
    columns_to_apply,
    plain_names,
    record_columns,
)
from .encodings import SCALINGS, Encoding, learn_category, learn_number
from .features import Features
from .screening import screen

REDUNDANT = 0.9  # the share of a column's variance that one earlier column must explain


class Prepare(TransformerMixin, BaseEstimator):
    """Turn a table of numbers, categories and dates into features for clustering.

    Each column gets the same weight, however many features it takes: a distance of 1 is one
    unit of a number's scale, or one change of category. Missing values are filled. Constant
    columns, identifiers and free text are dropped. `summary_` says what was done to each column.

    Parameters
    ----------
    scaling : {"standard", "robust", "range"}, default="standard"
        The unit of a number: its standard deviation, its interquartile range over 1.349, or its
        range.
    compress_tails : bool, default=True
        Put a column whose kurtosis is over 6 through asinh, which is straight near the median
        and logarithmic far from it, and cut it off at 4 standard deviations.
    drop_redundant : bool, default=False
        Drop a column if one earlier column explains 90% of its variance.
    max_categories : int, default=50
        The most features for one column. The rarest categories share one, as do all that have
        under 0.5% of the rows.
    keep : list of names or positions, default=()
        Columns to use even if they look like identifiers, free text or duplicates.

    Attributes
    ----------
    summary_ : dict
        For each column's name, what was done to it. An array's columns are named 0, 1, ...
    kept_, dropped_ : list
        The names of the columns that are used, and of the others. `transform` finds the kept
        ones in a frame by name, and ignores the rest.
    encodings_ : list
        The numbers that encode each kept column. Nothing is stored of a dropped one's values.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Only if the columns are named by strings.

    Notes
    -----
    Time and memory are linear in the size of the result, a C-ordered float64 array.

    Examples
    --------
    >>> import pandas as pd
    >>> from fastcluster_vn import Prepare
    >>> table = pd.DataFrame(
    ...     {"id": list("abcde"), "age": [23, 25, None, 61, 67], "plan": list("xxxyy")}
    ... )
    >>> prepare = Prepare()
    >>> prepare.fit_transform(table).shape
    (5, 2)
    >>> for name, done in prepare.summary_.items():
    ...     print(f"{name}: {done}")
    id: dropped: an identifier
    age: 1 missing filled with the median, scaled by the standard deviation
    plan: two values, as 0 and 1
    """

    def __init__(
        self,
        scaling: str = "standard",
        *,
        compress_tails: bool = True,
        drop_redundant: bool = False,
        max_categories: int = 50,
        keep: Any = (),
    ) -> None:
        self.scaling = scaling
        self.compress_tails = compress_tails
        self.drop_redundant = drop_redundant
        self.max_categories = max_categories
        self.keep = keep

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn each column's encoding from a frame or a 2-D array."""
        self._learn(X)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> np.ndarray:
        """`fit`, then `transform`, reading the table once."""
        columns = self._learn(X)
        features = self._features()
        if features.all_plain and is_number_array(X):
            del columns  # which are copies
            return features.of_array(X)
        return features.of_columns(columns)

    def transform(self, X: Any) -> np.ndarray:
        """The features of these rows. A category that is new counts as rare, or as missing."""
        check_fitted(self, "encodings_")
        features = self._features()
        if (array := features.as_whole(X)) is not None:
            return features.of_array(array)
        return features.of_columns(columns_to_apply(X, self, list(self.summary_), self.kept_))

    def _features(self) -> Features:
        return derived(self, self.encodings_, lambda: Features(self.encodings_, self.summary_))

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """A number's feature has the column's name, and a category's is "name=value"."""
        check_is_fitted(self)
        named = hasattr(self, "feature_names_in_")
        names = [name if isinstance(name, str) else f"x{name}" for name in self.summary_]
        if input_features is not None:
            if len(input_features) != len(names):
                raise ValueError(f"input_features should have length equal to {len(names)}.")
            if named and list(input_features) != names:
                raise ValueError("input_features is not equal to feature_names_in_.")
            names = list(input_features)
        shown = dict(zip(self.summary_, names, strict=True))
        features = [name for e in self.encodings_ for name in e.feature_names(shown[e.name])]
        return np.array(features, dtype=object)

    def _learn(self, X: Any) -> list[Column]:
        """Fit, and return the kept columns."""
        check_choice("scaling", self.scaling, SCALINGS)
        check_bool("compress_tails", self.compress_tails)
        check_bool("drop_redundant", self.drop_redundant)
        check_int("max_categories", self.max_categories, 2)
        table = check_table(X)
        names = plain_names(table)
        spared = [names[at] for at in positions_of(self.keep, names, "keep")]

        summary, encodings, kept = {}, [], []
        bases: dict[Any, np.ndarray] = {}
        for column in checked_columns(table):
            encoding, done = self._encoding(column, column.name in spared)
            if encoding is not None and self.drop_redundant:
                twins = _add_unless_redundant(bases, encoding, column, column.name in spared)
                if twins:
                    encoding, done = None, f"redundant with {twins[0]}"
            summary[column.name] = done if encoding else f"dropped: {done}"
            if encoding is not None:
                encodings.append(encoding)
                kept.append(column)
        if not kept:
            reasons = "; ".join(f"{name!r} {done}" for name, done in list(summary.items())[:10])
            raise ValueError(
                f"No column of X, which has {table.shape[0]} sample(s), is left to "
                f"cluster: {reasons}."
            )

        record_columns(self, names)
        self.summary_, self.encodings_ = summary, encodings
        self.kept_ = [column.name for column in kept]
        self.dropped_ = [name for name in names if summary[name].startswith("dropped")]
        return kept

    def _encoding(self, column: Column, keep: bool) -> tuple[Encoding | None, str]:
        screened = screen(column, keep)
        if isinstance(screened, str):
            return None, screened
        if screened.kind in ("categorical", "boolean"):
            return learn_category(screened, self.max_categories)
        return learn_number(screened, self.scaling, self.compress_tails)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.categorical = tags.input_tags.string = True
        return tags


def _add_unless_redundant(
    bases: dict[Any, np.ndarray], encoding: Encoding, column: Column, keep: bool
) -> list:
    """The names of the earlier columns that explain this one; if none, it joins `bases`."""
    sample = replace(column, values=column.values[sample_rows(len(column.values))])
    block = Features([encoding], [column.name]).of_columns([sample])
    block = block - block.mean(axis=0)
    enough = REDUNDANT * np.square(block).sum()
    twins = [name for name, basis in bases.items() if np.square(basis.T @ block).sum() > enough]
    if twins and not keep:
        return twins
    axes, spreads, _ = np.linalg.svd(block, full_matrices=False)
    bases[column.name] = axes[:, spreads > 1e-8 * spreads[0]]
    return []
