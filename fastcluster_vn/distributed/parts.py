"""Lists of values that Dask computes: the few shapes of graph that the estimators need."""

import math
import uuid
from collections.abc import Callable, Iterable, Sequence
from functools import partial, reduce
from operator import add, is_
from typing import Any

import dask
import dask.array as da
import numpy as np
from dask.distributed import futures_of
from dask.task_spec import Alias, DataNode, List, Task, TaskRef
from dask.utils import funcname
from scipy import sparse as sp
from sklearn.base import BaseEstimator

from .._core.memory import available_memory

FAN = 16  # the most parts that one task, or the client, merges


class Each(list):
    """An argument of `Parts.map` with one item for each part."""


class Parts:
    """A graph, and the keys of some of its results. Nothing runs until values are asked for."""

    def __init__(self, graph: dict, keys: list, is_inline: bool = False) -> None:
        self.graph, self.keys, self.is_inline = graph, keys, is_inline

    @classmethod
    def of(cls, collection: Any) -> "Parts":
        """The blocks of rows of a Dask array, or the partitions of a frame."""
        if isinstance(collection, da.Array):
            whole_rows = dict.fromkeys(range(1, collection.ndim), -1)
            blocks = list(collection.rechunk(whole_rows).to_delayed().flat)
        else:
            blocks = collection.to_delayed()
        # Optimising drops the futures of persisted blocks, which lazy results must keep alive.
        futures = {future.key: future for future in futures_of(collection)}
        return cls(dict(blocks[0].dask) | futures, [block.key for block in blocks])

    @classmethod
    def holding(cls, values: Sequence) -> "Parts":
        """Values from here. One that many tasks need is sent to each worker only once."""
        keys = _new_keys("value", len(values))
        return cls({key: DataNode(key, v) for key, v in zip(keys, values, strict=True)}, keys)

    def __len__(self) -> int:
        return len(self.keys)

    def select(self, positions: Iterable[int]) -> "Parts":
        return Parts(self.graph, [self.keys[at] for at in positions], self.is_inline)

    def inline(self) -> "Parts":
        """`map` makes these inside its own tasks, so that a thread holds only one at a time."""
        return Parts(self.graph, self.keys, True)

    def _input(self, key: Any) -> Any:
        node = self.graph[key]
        if self.is_inline and isinstance(node, Alias) and node.target != key:
            return self._input(node.target)
        return node if self.is_inline and isinstance(node, Task) else TaskRef(key)

    def map(self, function: Callable, *arguments: Any) -> "Parts":
        """`function(part, *arguments)`. Other `Parts` go along with these, or if one, with all."""
        graph: dict = {}
        columns = []
        for argument in (self, *arguments):
            if isinstance(argument, Parts):
                graph |= argument.graph
                refs = [argument._input(key) for key in argument.keys]
                columns.append(refs * len(self) if len(refs) == 1 else refs)
            else:
                columns.append(argument if isinstance(argument, Each) else [argument] * len(self))
        keys = _new_keys(funcname(function), len(self))
        for key, *given in zip(keys, *columns, strict=True):
            graph[key] = Task(key, _call, function, *given)
        return Parts(graph, keys)

    def grouped(self, merge: Callable[[list], Any], groups: Sequence[Iterable[int]]) -> "Parts":
        """For each group of positions, `merge` of the list of those parts."""
        graph, keys = dict(self.graph), _new_keys(funcname(merge), len(groups))
        for key, group in zip(keys, groups, strict=True):
            graph[key] = Task(key, _call, merge, List(*(TaskRef(self.keys[at]) for at in group)))
        return Parts(graph, keys)

    def compute(self) -> list:
        return _aligned(list(_scheduler()(self.graph, self.keys)))

    def merged(self, merge: Callable[[list], Any]) -> Any:
        """Merge up a tree, in the parts' order, so that no result depends on who finishes first."""
        return merge(self.reduced(merge, FAN).compute())

    def reduced(self, merge: Callable[[list], Any], n_left: int = 1) -> "Parts":
        """The workers' share of `merged`, which leaves at most `n_left` parts."""
        parts = self
        while len(parts) > n_left:
            every = range(len(parts))
            parts = parts.grouped(merge, [every[at : at + FAN] for at in every[::FAN]])
        return parts

    def sum(self) -> Any:
        return self.merged(_sum)

    def kept(self) -> "Parts":
        """The same parts, computed once and held. A cluster computes lost ones again."""
        if (client := current_client()) is None:
            return Parts.holding(self.compute())
        futures = client.get(self.graph, self.keys, sync=False)
        return Parts(dict(zip(self.keys, futures, strict=True)), self.keys)

    def exchanged(self, n_targets: int) -> "Parts":
        """From parts that are lists of (target, piece), the list of pieces for each target.

        They travel by one digit of the target at a time, so that tasks are not quadratic in number.
        """
        size = max(len(self), n_targets, 2)
        n_stages = math.ceil(math.log(size, FAN) - 1e-9)
        base = math.ceil(size ** (1 / n_stages) - 1e-9)
        parts, places = self, list(range(len(self)))
        for unit in (base**stage for stage in range(n_stages)):
            routes = [
                (at, digit, place + (digit - place // unit % base) * unit)
                for at, place in enumerate(places)
                for digit in range(base)
                if digit * unit + place % unit < n_targets
            ]
            sources, digits, _ = zip(*routes, strict=True)
            arrivals: dict[int, list[int]] = {}
            for number, (_, _, place) in enumerate(routes):
                arrivals.setdefault(place, []).append(number)
            places = sorted(arrivals)
            parts = parts.select(sources).map(_with_digit, Each(digits), unit, base)
            parts = parts.grouped(_sum, [arrivals[place] for place in places])
        return parts.map(_pieces)

    def as_array(self, sizes: Sequence[float], dtype: Any, row_shape: tuple = ()) -> da.Array:
        """The parts as the blocks of rows of an array; an unknown size is NaN."""
        name = _new_keys("rows", 1)[0][0]
        blocks: list = [(name, at, *(0 for _ in row_shape)) for at in range(len(self))]
        aliases = {block: Alias(block, key) for block, key in zip(blocks, self.keys, strict=True)}
        chunks = (tuple(sizes), *((length,) for length in row_shape))
        return da.Array(self.graph | aliases, name, chunks, dtype)


def worker_memories() -> list[int]:
    """The bytes that each worker may use. Without a cluster, or a limit, this machine's."""
    client = current_client()
    workers = client.scheduler_info(n_workers=-1)["workers"] if client else {}
    limits = [worker["memory_limit"] for worker in workers.values()] or [0]
    return [limit or available_memory() // len(limits) for limit in limits]


def _scheduler() -> Callable:
    return dask.base.get_scheduler() or dask.threaded.get


def current_client() -> Any:
    """None on Dask's own threads."""
    return getattr(_scheduler(), "__self__", None)


def _call(function: Callable, *arguments: Any) -> Any:
    return function(*_aligned(arguments))


def _aligned(value: Any) -> Any:
    """Dask unpacks arrays where they lie in a message, but kernels need their items aligned."""
    if isinstance(value, np.ndarray):
        return value if value.flags.aligned else value.copy(order="K")
    if type(value) in (list, tuple):
        items = type(value)(map(_aligned, value))
        return value if all(map(is_, items, value)) else items
    if isinstance(value, partial):
        keywords = {name: _aligned(item) for name, item in value.keywords.items()}
        return partial(value.func, *_aligned(value.args), **keywords)
    is_ours = type(value).__module__.startswith("fastcluster_vn.") and hasattr(value, "__dict__")
    if is_ours or isinstance(value, BaseEstimator) or sp.issparse(value):
        for name, item in list(vars(value).items()):
            value.__dict__[name] = _aligned(item)
    return value


def _new_keys(label: str, count: int) -> list[tuple[str, int]]:
    name = f"{label.strip('_')}-{uuid.uuid4().hex}"
    return [(name, at) for at in range(count)]


def _sum(values: list) -> Any:
    return reduce(add, values)


def _with_digit(parcels: list, digit: int, unit: int, base: int) -> list:
    return [parcel for parcel in parcels if parcel[0] // unit % base == digit]


def _pieces(parcels: list) -> list:
    return [piece for _, piece in parcels]
