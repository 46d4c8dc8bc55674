"""The loops that summarise the columns of a sample. Their callers prepare the arguments."""

import numpy as np

from dwkmeans.scan.numba_internals import kernel

Array = np.ndarray


@kernel
def outline_columns(ordered: Array, core_share: float, most_dropped: int, distinct: Array, result: Array) -> None:
    """For each row of `ordered`, a sorted column: its number of values, the span of its core, and its bulk.

    The core is the shortest run of distinct values that holds `core_share` of them, or all but `most_dropped`.
    The bulk goes on from there, up to the first gap that is wider than the core.
    """
    for column in range(len(ordered)):
        count = 0
        for value in ordered[column]:
            distinct[count] = value
            count += value == value and (count == 0 or value != distinct[count - 1])
        if count == 0:
            result[0, column] = 0
            continue
        kept = min(max(min(int(count * core_share), count - most_dropped), 2), count)
        first, reach = 0, np.inf
        for start in range(count - kept + 1):
            if distinct[start + kept - 1] - distinct[start] < reach:
                first, reach = start, distinct[start + kept - 1] - distinct[start]
        last = first + kept - 1
        # Without the slack, rounding would decide whether evenly spaced values have a gap.
        while first > 0 and distinct[first] - distinct[first - 1] <= 1.001 * reach:
            first -= 1
        while last < count - 1 and distinct[last + 1] - distinct[last] <= 1.001 * reach:
            last += 1
        result[0, column], result[1, column] = last - first + 1, reach
        result[2, column], result[3, column] = distinct[first], distinct[last]


@kernel
def add_moments(rows: Array, weights: Array, low: Array, high: Array, origin: Array, unit: Array, sums: Array) -> None:
    """Over the cells from `low` to `high`, add up the powers 0 to 3 of (x − origin) · unit, and its size."""
    counts, firsts, seconds, thirds, sizes = sums[0], sums[1], sums[2], sums[3], sums[4]
    for row in range(len(rows)):
        cells = rows[row]
        for column in range(len(cells)):
            inside = (cells[column] >= low[column]) & (cells[column] <= high[column])
            gap = (cells[column] - origin[column]) * unit[column] if inside else 0.0
            weighted = gap * weights[row]
            counts[column] += weights[row] if inside else 0.0
            firsts[column] += weighted
            seconds[column] += weighted * gap
            thirds[column] += weighted * gap * gap
            sizes[column] += abs(weighted)


@kernel
def summarize_pairs(correlations: Array, first: int, skews: Array, limits: Array, sets: Array, result: Array) -> None:
    """Summarise the squared correlations of the columns from `first` on, a row each, with all columns.

    `limits` has the squares above which two columns are linked, near-duplicates and copies. Copies add nothing
    to the largest square or the sum, and a pair of skewed columns counts for less. Linked columns join one set:
    `sets` is a forest, in which each column points at an earlier one.
    """
    linked, near, same = limits[0], limits[1], limits[2]
    for row in range(len(correlations)):
        own, cells = first + row, correlations[row]
        largest = summed = total = 0.0
        n_near = n_same = 0
        for other in range(len(cells)):
            square = cells[other] * cells[other]
            total += square
            n_near, n_same = n_near + (square > near), n_same + (square > same)
            square = 0.0 if square > same or other == own else square / (1 + skews[own] * skews[other]) ** 2
            largest, summed = max(largest, square), summed + square
            if square > linked and sets[own] != sets[other]:
                left, right = own, other
                while sets[left] != left:
                    left = sets[left]
                while sets[right] != right:
                    right = sets[right]
                sets[left] = sets[right] = sets[own] = sets[other] = min(left, right)
        result[0, own], result[1, own], result[2, own] = largest, summed, total
        result[3, own], result[4, own] = n_near, n_same


@kernel
def indicate(rows: Array, levels: Array) -> None:
    """Replace each code by whether it is its column's level. A column with the level −1 holds numbers, and stays."""
    for row in range(rows.shape[0]):
        for column in range(rows.shape[1]):
            cell = rows[row, column]
            stays = (levels[column] < 0) | (cell != cell)
            rows[row, column] = cell if stays else np.float32(cell == levels[column])
