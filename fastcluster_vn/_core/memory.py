"""Refusing, before it is allocated, what cannot fit in memory."""

from contextlib import suppress
from pathlib import Path

import psutil

ALWAYS_FITS = 1 << 25  # not worth asking the system about


def available_memory() -> int:
    """Bytes that this process can still take, within its container's limit if it has one."""
    available = psutil.virtual_memory().available
    with suppress(OSError, ValueError):  # no such file, or it holds "max"
        limit = int(Path("/sys/fs/cgroup/memory.max").read_text())
        available = min(available, limit - psutil.Process().memory_info().rss)
    return available


def require_memory(n_bytes: float, what: str, advice: str) -> None:
    """Raise MemoryError, with the size and `advice`, if `what` needs more than there is."""
    if n_bytes > ALWAYS_FITS and n_bytes > (available := available_memory()):
        raise MemoryError(
            f"{what} needs {n_bytes / 1e9:,.1f} GB, but {available / 1e9:,.1f} GB is available. "
            f"{advice}"
        )
