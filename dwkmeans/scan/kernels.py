"""The loops over cells. They are serial and release the GIL; Dask supplies the threads.

Nothing here checks a shape: their callers prepare the arguments.
"""

import math
from typing import Any

import numpy as np

from dwkmeans.scan.nearest import FETCHES, GROUP, RANKS, find_nearest
from dwkmeans.scan.numba_internals import kernel, step
from dwkmeans.scan.shape_kernels import add_shapes
from dwkmeans.scan.simd import (
    FEW_LANES,
    LANES,
    PITCH,
    QUAD_BYTES,
    REGISTER_BYTES,
    STRIP_BYTES,
    TILE,
    any_missing,
    cell,
    cells_in,
    full_strip,
    if_present,
    load,
    load_few,
    load_strip,
    magnitude,
    multiply_add,
    prefetch,
    store,
    transpose,
    widen,
)

Array = np.ndarray
COUNT_ROWS = 4


@step
def _has_holes(cells: Array, start: int, width: int) -> bool:
    """True if a cell of the tile may be missing."""
    total = full_strip(cells, 0)
    for at in range(start, start + TILE * width, cells_in(STRIP_BYTES, cells)):
        total = total + load_strip(cells, at)
    return any_missing(total)


@step
def _stage(cells: Array, start: int, width: int, staging: Any, tile: Array) -> None:
    """Turn the columns in use of a tile of rows into centred, weighted columns of `tile`."""
    quads, places, origin, roots = staging
    for row in range(0, TILE, cells_in(REGISTER_BYTES, cells)):
        for at in range(len(quads)):
            column = quads[at]
            source = cells, start + row * width + column, width
            transpose(source, (tile, row, places, column), (origin, column), (roots, column))


@step
def _find_usable(tile: Array, counted: Array, usable: Array) -> None:
    """Above 0 for each row that has a cell with some weight."""
    for row in range(0, TILE, cells_in(STRIP_BYTES, tile)):
        seen = full_strip(tile, 0)
        for column in range(len(counted)):
            seen = if_present(load_strip(tile, column * PITCH + row), seen + counted[column], seen)
        store(usable, row, seen)


@step
def _look_up(cells: Array, start: int, size: int, width: int, levels: Any) -> None:
    """Find the level of each category's cell in a tile, and add up each row's distances to all centres."""
    features, firsts, distances, identity, places, _, codes, by_row, starts = levels
    missing, padded = len(distances) - 1, distances.shape[1]
    for row in range(size):
        for at in range(len(features)):
            code = cell(cells, start + row * width + features[at])
            codes[row, at] = firsts[at] + np.int32(code) if code == code else missing
        for center in range(0, padded, LANES):
            total = load(distances, missing * padded)
            for at in range(len(features)):
                total = total + load(distances, codes[row, at] * padded + center)
            store(by_row, row * padded + center, total)
    for row in range(0, TILE, cells_in(REGISTER_BYTES, cells)):
        for center in range(0, padded, cells_in(QUAD_BYTES, cells)):
            source = by_row, row * padded + center, padded
            transpose(source, (starts, row, places, center), (identity, 0), (identity, LANES))


@step
def _count_levels(labels: Array, weights: Array, levels: Any) -> None:
    counts, codes = levels[5], levels[6]
    for row in range(len(labels)):
        for at in range(codes.shape[1]):
            counts[np.uint32(codes[row, at]), np.uint32(max(labels[row], 0))] += weights[row]


@step
def _tally_lanes(take: Any, source: Any, column: int, rows: Any, centers: Array, holes: bool, totals: Any) -> None:
    """Add up the residuals in as many columns as `take` loads, in float64."""
    (cells, start, width), (size, offsets, weights), (_, sums, absent, spreads) = source, rows, totals
    first, padded = column // LANES * centers.shape[1] * LANES + column % LANES, spreads.shape[1]
    squares, absolutes = take(spreads, column), take(spreads, padded + column)
    for row in range(size):
        at = first + offsets[row]
        gap = widen(take(cells, start + row * width + column)) - take(centers, at)
        if holes:
            store(absent, at, take(absent, at) + if_present(gap, 0, weights[row]))
            gap = if_present(gap, gap, 0)
        weighted = gap * weights[row]
        store(sums, at, take(sums, at) + weighted)
        squares, absolutes = multiply_add(weighted, gap, squares), absolutes + magnitude(weighted)
        # Fetch the next tile while the arithmetic runs.
        for line in range(0, LANES, cells_in(64, cells)):
            prefetch(cells, start + TILE * (width + column) + row * LANES + line)
    store(spreads, column, squares)
    store(spreads, padded + column, absolutes)


@step
def _tally(source: Any, rows: Any, centers: Array, holes: bool, totals: Any) -> None:
    """Lanes past the last column gather values that nobody reads."""
    column, width = 0, source[2]
    while width - column > 2 * FEW_LANES:
        _tally_lanes(load, source, column, rows, centers, holes, totals)
        column += LANES
    while column < width:
        _tally_lanes(load_few, source, column, rows, centers, holes, totals)
        column += FEW_LANES


@kernel
def assign_and_tally(
    rows: Array,
    row_weights: Array,
    geometry: tuple[Any, ...],
    levels: tuple[Array, ...],
    shapes: tuple[Array, ...] | None,
    scratch: tuple[Array, ...],
    by_row: tuple[Array, Array, Array, Array],
    totals: tuple[Array, Array, Array, Array],
) -> int:
    """Give each row its nearest centre and add its residuals to `totals`, in one read.

    Empty `row_weights` count every row once. Empty `totals`, or empty arrays `by_row`, are not filled.
    Returns a row whose distance is infinite, or −1.
    """
    staging, counted, targets, centers = geometry
    has_levels, starts = len(levels[0]) > 0, levels[8]
    stride = GROUP * TILE if has_levels or shapes is not None else 0
    tile, last_tile, found, usable, tile_labels, offsets, weights = scratch
    labels, distances, margins, all_distances = by_row
    counts = totals[0]
    n_rows, width = rows.shape
    lost, steps = -1, max(FETCHES * targets.size // GROUP, 1)
    pace = min((width * cells_in(STRIP_BYTES, rows) + steps // 2) // steps, cells_in(64, rows))
    for first in range(0, n_rows, TILE):
        size = min(TILE, n_rows - first)
        cells, start = rows, first * width
        if (n_rows - first - TILE) * width < LANES:  # a vector would reach past the end of `rows`
            for row in range(size):
                for column in range(width):
                    last_tile[row, column] = rows[first + row, column]
            cells, start = last_tile, 0

        holes = _has_holes(cells, start, width)
        _stage(cells, start, width, staging, tile)
        ahead = cells, start + TILE * width, pace
        if has_levels:
            _look_up(cells, start, size, width, levels)
        if shapes is not None:
            add_shapes(tile, holes, has_levels, shapes, starts)
        if holes:  # a constant argument makes a copy of the loop without the test
            _find_usable(tile, counted, usable)
            find_nearest(tile, targets, starts, stride, True, found, ahead)
        else:
            usable[:] = 1
            find_nearest(tile, targets, starts, stride, False, found, ahead)
        winners, least, is_lost = found[0], found[1], False
        for row in range(size):
            winner = np.int32(winners[row])
            tile_labels[row], offsets[row] = winner if usable[row] > 0 else -1, winner * LANES
            is_lost |= least[row] == np.inf
        for row in range(size if is_lost else 0):
            lost = first + row if least[row] == np.inf else lost
        own = slice(first, first + size)
        own_labels, own_distances, own_margins, own_table = (
            labels[own],
            distances[own],
            margins[own],
            all_distances[own],
        )
        for row in range(len(own_labels)):
            own_labels[row], own_distances[row] = tile_labels[row], found[1, row]
            own_margins[row] = found[2, row] - found[1, row]
        if shapes is not None:
            for row in range(len(own_labels)):
                own_distances[row] = shapes[-1][np.uint32(found[0, row]), row]
        for row in range(len(own_table)):
            for center in range(own_table.shape[1]):
                own_table[row, center] = found[RANKS + center, row]
        if not len(counts):
            continue

        for row in range(size):
            weight = row_weights[first + row] if len(row_weights) else 1.0
            weights[row] = weight if usable[row] > 0 else 0.0
        for row in range(size):  # in several rows of counts, so that one addition need not wait for the last
            counts[np.uint32(row % COUNT_ROWS), np.uint32(offsets[row] // LANES)] += weights[row]
        if has_levels:
            _count_levels(tile_labels[:size], weights, levels)
        if holes:
            _tally((cells, start, width), (size, offsets, weights), centers, True, totals)
        else:
            _tally((cells, start, width), (size, offsets, weights), centers, False, totals)
    return lost


@kernel
def find_extremes(cells: Array, low: Array, high: Array, low_at: Array, high_at: Array, holes: Array) -> None:
    """Read flat `cells` as lines of `len(low)`, and find each position's extremes and their first lines."""
    for line in range((len(cells) + len(low) - 1) // len(low)):
        values = cells[line * len(low) : (line + 1) * len(low)]
        for i in range(len(values)):
            value = values[i]
            lower, higher = value < low[i], value > high[i]
            low[i], low_at[i] = (value, np.int32(line)) if lower else (low[i], low_at[i])
            high[i], high_at[i] = (value, np.int32(line)) if higher else (high[i], high_at[i])
            holes[i] += value != value


@kernel
def blank_and_cap(rows: Array, low: Array, high: Array, floor: Array, ceiling: Array, result: Array) -> None:
    """Copy `rows`, with NaN for each cell outside its column's fences, and the others within its caps."""
    for row in range(rows.shape[0]):
        for column in range(rows.shape[1]):
            value = rows[row, column]
            capped = floor[column] if value < floor[column] else value
            capped = ceiling[column] if value > ceiling[column] else capped
            result[row, column] = capped if (value >= low[column]) & (value <= high[column]) else np.nan


@kernel
def recode(rows: Array, features: Array, firsts: Array, levels: Array) -> None:
    """Replace each code in the columns `features`, which is a place in `levels` after that column's first."""
    for row in range(len(rows)):
        for at in range(len(features)):
            code = rows[row, np.uint32(features[at])]
            if code == code:
                rows[row, np.uint32(features[at])] = levels[np.uint64(firsts[at] + np.int64(code))]


@kernel
def complete_distances(
    raw: Array,
    transformed: Array,
    labels: Array,
    columns: Array,
    terms: Array,
    centers: Array,
    result: tuple[Array, Array],
) -> None:
    """Add to each row's squared distance what its cells in `columns` did not, and count those that were set aside.

    `terms` has, for each of those columns: the factor, the usual squared distance, the caps, and the log's origin
    and unit. A missing cell adds the usual distance, and a cell that was set aside or capped its real one.
    """
    distances, set_aside = result
    for row in range(len(labels)):
        added = 0.0
        for at in range(len(columns)):
            value, used = raw[row, columns[at]], transformed[row, columns[at]]
            added += terms[at, 1] if value != value else 0.0
            if (value == value) & ((used != used) | (value < terms[at, 2]) | (value > terms[at, 3])):
                set_aside[columns[at]] += used != used
                if terms[at, 0] > 0:
                    center = centers[max(labels[row], 0), columns[at]]
                    real = math.asinh((value - terms[at, 4]) / terms[at, 5]) if terms[at, 5] else value
                    added += terms[at, 0] * ((real - center) ** 2 - ((used - center) ** 2 if used == used else 0.0))
        distances[row] += added
