"""The innermost loop: the nearest centres of a tile of rows. The passes and the starts share it.

Numba's cache watches only the file of a kernel: touch the files of kernels after changing this one.
"""

from typing import Any

import numpy as np

from dwkmeans.scan.numba_internals import step
from dwkmeans.scan.simd import (
    PITCH,
    REGISTER_BYTES,
    STRIP_BYTES,
    TILE,
    cells_in,
    full_strip,
    if_less,
    if_present,
    load_strip,
    multiply_add,
    prefetch,
    store,
)

#: Centres that are compared with a strip of rows at once.
GROUP = 4
#: What is found for each row: the nearest centre, its distance, and that of the next.
RANKS = 3

#: Cache lines that are asked for with each step.
FETCHES = 2 if REGISTER_BYTES == 64 else 1

Array = np.ndarray


@step
def _add_square(total: Any, strip: Any, center: float, holes: bool) -> Any:
    # The difference itself is squared, since x² − 2xc + c² loses its digits far from the origin.
    gap = strip - center
    if holes:
        gap = if_present(strip, gap, 0)
    return multiply_add(gap, gap, total)


@step
def _rank(distance: Any, center: int, ranks: Any) -> Any:
    """The nearest centre, its distance and that of the next, once this centre has had its turn."""
    label, best, second = ranks
    beaten = if_less(distance, best, best, distance)
    return (
        if_less(distance, best, center, label),
        if_less(distance, best, distance, best),
        if_less(beaten, second, beaten, second),
    )


@step
def find_nearest(
    tile: Array, targets: Array, starts: Array, stride: int, holes: bool, found: Array, ahead: Any
) -> None:
    """Put each row's nearest centre in found[0], and its two least squared distances in found[1] and found[2].

    The first columns of the tile count, as many as `targets` has. Any further rows of `found` get the distances to
    all centres. The distances to each group of centres start from its part of `starts`, which lie `stride` apart.
    `ahead` is an array, where to start fetching it, and how far to go on with each step of the arithmetic.
    """
    cells, line, pace = ahead
    for row in range(0, TILE, cells_in(STRIP_BYTES, tile)):
        ranks = full_strip(tile, 0), full_strip(tile, np.inf), full_strip(tile, np.inf)
        for group in range(len(targets)):
            at = group * stride + row
            a, b = load_strip(starts, at), load_strip(starts, at + TILE)
            c, d = load_strip(starts, at + 2 * TILE), load_strip(starts, at + 3 * TILE)
            for column in range(targets.shape[1]):
                strip = load_strip(tile, column * PITCH + row)
                a = _add_square(a, strip, targets[group, column, 0], holes)
                b = _add_square(b, strip, targets[group, column, 1], holes)
                c = _add_square(c, strip, targets[group, column, 2], holes)
                d = _add_square(d, strip, targets[group, column, 3], holes)
                for _ in range(FETCHES):  # a branch here would spill the sums
                    prefetch(cells, line)
                    line += pace
            first = GROUP * group
            ranks = _rank(d, first + 3, _rank(c, first + 2, _rank(b, first + 1, _rank(a, first, ranks))))
            if len(found) > RANKS:
                at = (RANKS + first) * TILE + row
                store(found, at, a)
                store(found, at + TILE, b)
                store(found, at + 2 * TILE, c)
                store(found, at + 3 * TILE, d)
        store(found, row, ranks[0])
        store(found, TILE + row, ranks[1])
        store(found, 2 * TILE + row, ranks[2])
