"""The part of the kernel that measures a tile of rows against adaptive clusters."""

from typing import Any

import numpy as np

from dwkmeans.scan.numba_internals import step
from dwkmeans.scan.simd import (
    PITCH,
    STRIP_BYTES,
    TILE,
    any_missing,
    cells_in,
    full_strip,
    if_less,
    if_present,
    load_strip,
    multiply_add,
    store,
)

Array = np.ndarray


@step
def _standardise(
    tile: Array, row: int, columns: Array, terms: Array, first: int, last: int, holes: bool, gaps: Array
) -> Any:
    """Over some columns: the sum of the squared gaps, of the log variances, and the number of missing cells."""
    squares = logs = missing = full_strip(tile, 0)
    for at in range(first, last):
        cells = load_strip(tile, columns[at] * PITCH + row)
        gap = (cells - terms[at, 0]) * terms[at, 1]
        if holes:
            gap, missing = if_present(cells, gap, 0), missing + if_present(cells, 0, 1)
        squares, logs = (
            multiply_add(gap, gap, squares),
            logs + (if_present(cells, terms[at, 2], 0) if holes else full_strip(tile, terms[at, 2])),
        )
        store(gaps, ((at - first) & (len(gaps) - 1)) * TILE, gap)
    return squares, logs, missing


@step
def _combine(gaps: Array, coefficients: Array, at: int, count: int) -> Any:
    total = full_strip(gaps, 0)
    for other in range(count):
        total = multiply_add(load_strip(gaps, other * TILE), coefficients[at, other], total)
    return total


@step
def add_shapes(tile: Array, holes: bool, has_levels: bool, shapes: Any, costs: Array) -> None:
    """Add the numbers and the prior to each cluster's `costs`, and keep their part that is a squared distance."""
    columns, edges, all_terms, whitening, precisions, constants, gaps, distances = shapes
    for cluster in range(len(all_terms)):
        terms, own_whitening, own_precisions = all_terms[cluster], whitening[cluster], precisions[cluster]
        for row in range(0, TILE, cells_in(STRIP_BYTES, tile)):
            distance, logs, _ = _standardise(tile, row, columns, terms, edges[-1], len(columns), holes, gaps)
            for bundle in range(len(edges) - 1):
                first, last = edges[bundle], edges[bundle + 1]
                plain, own_logs, missing = _standardise(tile, row, columns, terms, first, last, holes, gaps)
                joint, determinant = full_strip(tile, 0), full_strip(tile, constants[cluster, 1 + bundle])
                for at in range(first, last):
                    whitened = _combine(gaps, own_whitening, at, at - first + 1)
                    joint = multiply_add(whitened, whitened, joint)
                    cells = load_strip(tile, columns[at] * PITCH + row)
                    if holes and any_missing(cells):  # integrate the cell out
                        pull = _combine(gaps, own_precisions, at, last - first)
                        joint = joint - if_present(cells, 0, pull * pull * terms[at, 3])
                        determinant = determinant + if_present(cells, 0, terms[at, 4])
                distance = distance + if_less(missing, 2, if_less(joint, 0, 0, joint), plain)
                logs = logs + own_logs + if_less(missing, 2, determinant, 0)
            if has_levels:
                distance = distance + load_strip(costs, cluster * TILE + row)
            store(distances, cluster * TILE + row, distance)
            store(costs, cluster * TILE + row, distance + logs + constants[cluster, 0])
    costs[len(all_terms) :] = np.inf  # spare centres are never nearest
