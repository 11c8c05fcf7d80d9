"""The parameters that say what a fitted model's arrays mean, as they were when it was fitted."""

from typing import Any


def note_parameters(model: Any, names: tuple[str, ...]) -> None:
    model._as_fitted = {name: getattr(model, name) for name in names}


def as_fitted(model: Any, name: str) -> Any:
    """A model that was given its attributes by hand has only the parameter itself."""
    return vars(model).get("_as_fitted", {}).get(name, getattr(model, name))


def require_unchanged(model: Any, method: str) -> None:
    for name, value in vars(model).get("_as_fitted", {}).items():
        if getattr(model, name) != value:
            raise ValueError(
                f"{method} cannot go on after {name} has changed from {value!r} to "
                f"{getattr(model, name)!r}. Set it back, or begin with a new model."
            )
