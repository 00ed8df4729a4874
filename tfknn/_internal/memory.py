"""Refuses work that cannot fit, before the system kills the process for trying."""

import pathlib

import psutil

from tfknn.errors import InputError

# A container sees the host's memory, and only these files tell its own limit.
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
_ALWAYS_FITS = 2**26
_FEWER_ROWS = (
    "use fewer rows (`train_size`), or shard them over several machines with TF_CONFIG "
    "(see docs/scaling.md)"
)


def require_memory(needed: int, purpose: str, advice: str = _FEWER_ROWS) -> None:
    """Raises `InputError` unless `needed` more bytes are free."""
    if needed > _ALWAYS_FITS and needed > (free := _free_bytes()):
        raise InputError(
            f"{purpose} needs about {needed / 1e9:,.1f} GB of memory, and {free / 1e9:,.1f} GB is "
            f"free; {advice}"
        )


def _free_bytes() -> int:
    free = psutil.virtual_memory().available
    for path in map(pathlib.Path, _CONTAINER_LIMITS):
        if path.exists() and (limit := path.read_text().strip()).isdigit():
            free = min(free, int(limit) - psutil.Process().memory_info().rss)
    return free
