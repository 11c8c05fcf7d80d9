"""Results on standard output, and progress on standard error. A table's text is never markup."""

import json
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

_UNLIMITED = 10_000  # columns of a file or a pipe


def _printable(value: Any) -> str:
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(value))


def _console() -> Console:
    return Console(width=None if sys.stdout.isatty() else _UNLIMITED)


def say(text: str = "", style: str = "") -> None:
    if style:
        _console().print(Text(_printable(text), style), soft_wrap=True)
    else:
        print(_printable(text))


def heading(text: str) -> None:
    say()
    say(text, "bold")


def show_pairs(pairs: Mapping[Any, str]) -> None:
    width = min(30, max((len(str(name)) for name in pairs), default=0))
    for name, value in pairs.items():
        say(f"  {name!s:{width}}  {value}")


def show_table(header: Sequence[str], rows: Sequence[Sequence[Any]], align: str) -> None:
    """`align` has "<" or ">" for each column."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False)
    for name, side in zip(header, align, strict=True):
        justify: Any = "left" if side == "<" else "right"
        table.add_column(Text(name), justify=justify, overflow="fold")
    for row in rows:
        table.add_row(*(Text(_printable(cell)) for cell in row))
    _console().print(table)


def show_json(data: Any) -> None:
    # JSON has no NaN or infinity, so they go through once more and become null.
    text = json.dumps(data, default=lambda v: v.tolist() if hasattr(v, "tolist") else str(v))
    print(json.dumps(json.loads(text, parse_constant=lambda _: None), indent=2))


def complain(kind: str, message: Any) -> None:
    print(f"{kind}: {_printable(' '.join(str(message).splitlines()))}", file=sys.stderr)


def duration(seconds: float) -> str:
    return f"{seconds * 1000:.3g} ms" if seconds < 0.9995 else f"{seconds:,.2f} s"


@contextmanager
def stage(label: str, verbose: bool = False) -> Iterator[None]:
    """A spinner on a terminal; a lasting line, anywhere, if `verbose`."""
    if verbose:
        print(f"{_printable(label)}...", file=sys.stderr)
    if verbose or not sys.stderr.isatty():
        yield
        return
    with Console(stderr=True).status(Text(_printable(label))):
        yield
