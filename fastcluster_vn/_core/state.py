"""An estimator is fitted or not: a fit either succeeds or leaves it as it was."""

from sklearn.utils.validation import check_is_fitted


class keeping_state:
    """Put the estimator's attributes back on any error. Arrays changed in place are not undone."""

    __slots__ = ("_before", "_estimator")

    def __init__(self, estimator: object) -> None:
        self._estimator, self._before = estimator, estimator.__dict__.copy()

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        if kind is not None:
            self._estimator.__dict__ = self._before


def check_fitted(estimator: object, attribute: str) -> None:
    """scikit-learn's check takes longer than a one-row `predict`, so it only words the error."""
    if not hasattr(estimator, attribute):
        check_is_fitted(estimator, attribute)
