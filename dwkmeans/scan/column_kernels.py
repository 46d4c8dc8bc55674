"""The loops that summarise the columns of a sample. Their callers prepare the arguments."""

import numpy as np

from dwkmeans.scan.numba_internals import kernel, step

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


@step
def _join(sets: Array, one: int, other: int) -> None:
    left, right = one, other
    while sets[left] != left:
        left = sets[left]
    while sets[right] != right:
        right = sets[right]
    sets[left] = sets[right] = sets[one] = sets[other] = min(left, right)


@kernel
def join_forests(sets: Array, others: Array) -> None:
    for column in range(len(sets)):
        _join(sets, column, others[column])


@kernel
def summarize_pairs(
    correlations: Array, first: int, skews: Array, limits: Array, sets: Array, lanes: Array, result: Array
) -> None:
    """Summarise the squared correlations of the columns from `first` on, a row each, with all columns.

    `limits` has the squares above which two columns are linked, near-duplicates and copies. Copies add nothing
    to the largest square or the sum, and a pair of skewed columns counts for less. Linked columns join one set:
    `sets` is a forest, in which each column points at an earlier one. Summing in `lanes` lets the loop vectorise.
    """
    linked, near, same, one, zero = limits[0], limits[1], limits[2], np.float32(1), np.float32(0)
    largest, summed, total, n_near, n_same = lanes[0], lanes[1], lanes[2], lanes[3], lanes[4]
    for row in range(len(correlations)):
        own, cells, skew = first + row, correlations[row], skews[first + row]
        itself, cells[own] = cells[own] ** 2, 0
        lanes[:] = 0
        for start in range(0, len(cells), len(total)):
            part, other_skews = cells[start : start + len(total)], skews[start : start + len(total)]
            for at in range(len(part)):
                square = part[at] * part[at]
                total[at] += square
                n_near[at] += one if square > near else zero
                n_same[at] += one if square > same else zero
            for at in range(len(part)):
                square, damping = part[at] * part[at], one + skew * other_skews[at]
                square = zero if square > same else square / (damping * damping)
                largest[at] = square if square > largest[at] else largest[at]
                summed[at] += square
        result[2, own], result[3, own], result[4, own] = itself, itself > near, itself > same
        for at in range(len(total)):
            result[0, own] = max(result[0, own], largest[at])
            for line in range(1, len(lanes)):
                result[line, own] += lanes[line, at]
        for other in range(own if result[0, own] > linked else 0):
            square = cells[other] * cells[other]
            if linked * (one + skew * skews[other]) ** 2 < square <= same and sets[own] != sets[other]:
                _join(sets, own, other)
        cells[own] = np.sqrt(itself)


@kernel
def standardize(rows: Array, features: Array, levels: Array, mean: Array, unit: Array, points: Array) -> None:
    """Each column of `points` is a feature, or whether it has a level if that is not −1, as (x − mean) · unit."""
    for row in range(len(rows)):
        cells, point = rows[row], points[row]
        for at in range(len(point)):
            cell = cells[np.uint32(features[at])]
            value = cell if (levels[at] < 0) | (cell != cell) else np.float32(cell == levels[at])
            point[at] = (value - mean[at]) * unit[at]


@kernel
def add_histograms(rows: Array, weights: Array, low: Array, bins_per_unit: Array, heights: Array) -> None:
    """`heights` is (columns, bins). Cells outside the bins do not count."""
    for row in range(len(rows)):
        cells = rows[row]
        for column in range(len(cells)):
            place = (cells[column] - low[column]) * bins_per_unit[column]
            if 0 <= place < heights.shape[1]:
                heights[column, np.uint32(place)] += weights[row]
