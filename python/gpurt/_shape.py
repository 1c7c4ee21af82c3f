"""Grids and blocks."""

import operator
from collections.abc import Sequence
from typing import SupportsIndex, TypeAlias

Dim3: TypeAlias = tuple[int, int, int]
Extent: TypeAlias = SupportsIndex | Sequence[SupportsIndex]

_USUAL_BLOCK_THREADS = 256
_USUAL_BLOCK_SIDE = 16
_MOST_BLOCK_DEPTH = 64


def as_dim3(what: str, extent: Extent) -> Dim3:
    if type(extent) is int and extent >= 0:
        return extent, 1, 1
    try:
        sides = extent if isinstance(extent, Sequence) else (extent,)
        x, y, z = (*map(operator.index, sides), *(1,) * (3 - len(sides)))
    except (TypeError, ValueError):
        sides = ()
    if not sides:
        raise TypeError(f"`{what}` is {extent!r}, but must be an int, or one to three of them")
    if min(x, y, z) < 0:
        raise OverflowError(f"`{what}` is {extent!r}, but cannot be negative")
    return x, y, z


def choose_block(threads: Dim3, most: int) -> Dim3:
    """No more threads along an axis than were asked for, so a small launch has none to spare."""
    room = min(most, _USUAL_BLOCK_THREADS)
    x, y, z = threads[0] or 1, threads[1] or 1, threads[2] or 1
    x = min(x, room if y == 1 else min(room, _USUAL_BLOCK_SIDE))
    y = min(y, room // x)
    return x, y, min(z, room // (x * y), _MOST_BLOCK_DEPTH)


def cover(threads: Dim3, block: Dim3) -> Dim3:
    """The grid that has at least so many threads. The library reports a block with a zero."""
    if 0 in threads or 0 in block:
        return 0, 1, 1
    return (-(-threads[0] // block[0]), -(-threads[1] // block[1]), -(-threads[2] // block[2]))
