"""Importing scikit-learn, which is most of a run on a small file, in half the time."""

import sys
from importlib import import_module
from types import ModuleType
from typing import Any


def import_sklearn() -> None:
    """It would also import pandas and `scipy.stats`, which the command has no use for."""
    stand_ins: dict[str, Any] = {"pandas": None, "scipy.stats": _Deferred("scipy.stats")}
    stand_ins = {name: module for name, module in stand_ins.items() if name not in sys.modules}
    sys.modules.update(stand_ins)  # None makes an import fail
    try:
        import_module("sklearn.preprocessing")
    finally:
        for name, module in stand_ins.items():
            if sys.modules.get(name) is module:
                del sys.modules[name]


class _Deferred(ModuleType):
    """A module that is imported only when one of its names is asked for."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") and name != "__path__":
            raise AttributeError(name)
        if sys.modules.get(self.__name__) is self:
            del sys.modules[self.__name__]
        return getattr(import_module(self.__name__), name)
