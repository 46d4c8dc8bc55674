"""The loops over the stored cells of sparse rows. Their callers prepare the arguments."""

import numpy as np

from dwkmeans.scan.numba_internals import kernel
from dwkmeans.scan.simd import LANES, load, multiply_add, store

Array = np.ndarray
#: The cells, their columns, and where each row starts.
Csr = tuple[Array, Array, Array]


@kernel
def assign_sparse(
    csr: Csr, geometry: tuple[Array, Array, Array, Array], dots: Array, by_row: tuple[Array, Array, Array, Array]
) -> int:
    """Give each row its nearest centre. Returns a row whose distance is not finite, or −1.

    A squared distance is that of a row of zeros, corrected for each stored cell. `pulls` has −2·factor·centre for each
    vector of centres and column, and then a row of zeros.
    """
    (cells, columns, starts), (factors, centers, lengths, pulls) = csr, geometry
    labels, distances, margins, table = by_row
    k, width, n_used, lost = len(lengths), pulls.shape[1], 0, -1
    for factor in factors:
        n_used += factor > 0
    for row in range(len(labels)):
        own, at = cells[starts[row] : starts[row + 1]], columns[starts[row] : starts[row + 1]]
        square, n_missing, has_holes = 0.0, 0, False
        for i in range(len(own)):
            factor = factors[np.uint32(at[i])]
            square += factor * own[i] * own[i] if factor > 0 and own[i] == own[i] else 0.0
            has_holes |= not abs(own[i]) < np.inf
        for group in range(len(pulls)):
            first = group * width * LANES
            even = odd = load(pulls, first + (width - 1) * LANES)
            paired = 0 if has_holes else len(own) & ~1
            for i in range(0, paired, 2):  # two sums, so that neither waits for the other
                even = multiply_add(load(pulls, first + np.int64(at[i]) * LANES), own[i], even)
                odd = multiply_add(load(pulls, first + np.int64(at[i + 1]) * LANES), own[i + 1], odd)
            for i in range(paired, len(own)):
                if abs(own[i]) < np.inf:
                    even = multiply_add(load(pulls, first + np.int64(at[i]) * LANES), own[i], even)
            store(dots, group * LANES, even + odd)
        for i in range(len(own) if has_holes else 0):
            if own[i] != own[i]:
                n_missing += factors[at[i]] > 0
                for center in range(k):
                    dots[center] -= factors[at[i]] * centers[center, at[i]] ** 2

        label, best, second = 0, np.inf, np.inf
        for center in range(k):
            distance = square + lengths[center] + dots[center]
            second = min(second, max(distance, best))
            label, best = (center, distance) if distance < best else (label, best)
            if len(table):
                table[row, center] = distance
        labels[row], distances[row], margins[row] = label if n_missing < n_used else -1, max(best, 0.0), second - best
        lost = lost if best < np.inf else row
    return lost


@kernel
def tally_sparse(
    csr: Csr,
    weights: Array,
    members: tuple[Array, Array],
    centers: Array,
    scratch: Array,
    totals: tuple[Array, Array, Array, Array, Array],
) -> None:
    """Add up the residuals of one cluster after another, so that its sums stay in the cache, and then its zeros."""
    (cells, columns, starts), (order, edges) = csr, members
    sizes, sums, squares, absolutes, absent = totals
    for cluster in range(len(centers)):
        center, size = centers[cluster], 0.0
        for column in range(len(center)):
            scratch[column, 0], scratch[column, 1], scratch[column, 2], scratch[column, 3] = (
                center[column],
                0.0,
                0.0,
                0.0,
            )
        counts_absolutes = cluster < len(centers) - 1  # the last one has the rows with no label
        for row in order[edges[cluster] : edges[cluster + 1]]:
            weight = weights[row] if len(weights) else 1.0
            size += weight
            for i in range(starts[row], starts[row + 1] if weight else 0):
                at = np.uint32(columns[np.uint64(i)])
                gap = cells[np.uint64(i)] - scratch[at, 0]
                scratch[at, 1] += weight
                if gap == gap:
                    scratch[at, 2] += weight * gap
                    scratch[at, 3] += weight * gap * gap
                    absolutes[at] += weight * abs(gap) * counts_absolutes
                elif len(absent):
                    absent[cluster, at] += weight
                else:  # tells the caller to come again with room for the holes
                    sizes[0] = np.nan
                    return
        sizes[cluster] = size
        for column in range(len(center)):
            zeros = max(size - scratch[column, 1], 0.0)
            sums[cluster, column] = scratch[column, 2] - zeros * center[column]
            squares[cluster, column] = scratch[column, 3] + zeros * center[column] ** 2
            absolutes[column] += zeros * abs(center[column]) * counts_absolutes


@kernel
def survey_sparse(csr: Csr, weights: Array, found: Array) -> None:
    """For each column: the sums of `Survey.moments`, the weight missing, the cells stored and missing, the ends."""
    cells, columns, starts = csr
    for row in range(len(starts) - 1):
        weight = weights[row] if len(weights) else 1.0
        for i in range(starts[row], starts[row + 1]):
            value, column = np.float64(cells[np.uint64(i)]), np.uint32(columns[np.uint64(i)])
            found[column, 6] += 1
            if value != value:
                found[column, 5] += weight
                found[column, 7] += 1
                continue
            found[column, 0] += weight
            found[column, 1] += weight * value
            found[column, 2] += weight * value * value
            found[column, 3] += weight * abs(value)
            found[column, 4] += weight * (np.float64(value > 0) - np.float64(value < 0))
            found[column, 8], found[column, 9] = max(found[column, 8], -value), max(found[column, 9], value)


@kernel
def mark_stored_outside(csr: Csr, ranges: Array, marks: Array) -> None:
    cells, columns, starts = csr
    for row in range(len(marks)):
        is_outside = False
        for i in range(starts[row], starts[row + 1]):
            value, column = cells[np.uint64(i)], np.uint32(columns[np.uint64(i)])
            is_outside |= (value < ranges[column, 0]) | (value > ranges[column, 1])
        marks[row] |= is_outside


@kernel
def compress(rows: Array, is_kept: Array, csr: Csr) -> None:
    """The cells of dense rows that are not 0, in the columns that are kept. `csr` has room for one more."""
    (cells, columns, starts), count = csr, 0
    for row in range(rows.shape[0]):
        for column in range(rows.shape[1]):
            cells[count], columns[count] = rows[row, column], column
            count += (rows[row, column] != 0) & is_kept[column]
        starts[row + 1] = count


@kernel
def has_repeats(columns: Array, starts: Array, last_rows: Array) -> bool:
    """Whether a row stores a column twice. Unlike sorting the rows, finding out changes and copies nothing."""
    for row in range(len(starts) - 1):
        for column in columns[starts[row] : starts[row + 1]]:
            if last_rows[np.uint32(column)] == row:
                return True
            last_rows[np.uint32(column)] = row
    return False
