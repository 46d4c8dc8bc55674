"""Plain k-means for the starts: seeds, Lloyd's steps and Ward's merging. Their callers prepare the arguments.

The points are laid out once as `tiles`, which are (tiles, columns, PITCH), with weights of 0 past the last point.
"""

from typing import Any

import numpy as np

from dwkmeans.scan.nearest import GROUP, RANKS, find_nearest
from dwkmeans.scan.numba_internals import kernel, step
from dwkmeans.scan.simd import TILE

Array = np.ndarray


@step
def _aim(targets: Array, at: int, center: Array) -> None:
    for column in range(len(center)):
        targets[at // GROUP, column, at % GROUP] = center[column]


@step
def _draw(odds: Array, lane_totals: Array, weights: Array, share: float) -> int:
    """The point at this share of the weighted odds, which are counted lane by lane."""
    left, lane = share * lane_totals.sum(), 0
    while lane < TILE - 1 and left >= lane_totals[lane]:
        left, lane = left - lane_totals[lane], lane + 1
    drawn = 0
    for tile in range(len(odds)):
        if left >= 0 and odds[tile, lane] * weights[tile, lane] > 0:
            drawn, left = tile * TILE + lane, left - odds[tile, lane] * weights[tile, lane]
    return drawn


@kernel
def choose_seeds(
    tiles: Array, points: Array, weights: Array, draws: Array, geometry: Any, scratch: Any, chosen: Array
) -> None:
    """Greedy k-means++: of a few points drawn by their distance, each seed is the one that helps most."""
    targets, starts, found = geometry
    nearest, totals, tried, lane_totals, candidates = scratch
    for seed in range(len(draws)):
        trials = draws.shape[1] if seed else 1
        for trial in range(trials):
            candidates[trial] = _draw(nearest, totals, weights, draws[seed, trial])
            _aim(targets, trial, points[candidates[trial]])
        lane_totals[:] = 0
        for tile in range(len(tiles)):
            find_nearest(tiles[tile], targets, starts, 0, False, found, (tiles, 0, 0))
            for trial in range(trials):
                distances, own, sums = found[RANKS + trial], tried[trial, tile], lane_totals[trial]
                before, own_weights = nearest[tile], weights[tile]
                for lane in range(len(own)):
                    own[lane] = before[lane] if seed > 0 and before[lane] < distances[lane] else distances[lane]
                for lane in range(len(own)):
                    sums[lane] += own[lane] * own_weights[lane]
        best = 0
        for trial in range(trials):
            best = trial if lane_totals[trial].sum() < lane_totals[best].sum() else best
        chosen[seed] = candidates[best]
        for tile in range(len(tiles)):
            _copy(tried[best, tile], nearest[tile])
        _copy(lane_totals[best], totals)


@step
def _copy(source: Array, target: Array) -> None:
    for at in range(len(source)):
        target[at] = source[at]


@step
def _add_point(point: Array, weight: float, sums: Array, present: Array) -> None:
    for column in range(len(point)):
        is_present = point[column] == point[column]
        sums[column] += weight * point[column] if is_present else 0.0
        present[column] += weight if is_present else 0.0


@kernel
def run_lloyd(
    tiles: Array, points: Array, weights: Array, holes: bool, limits: Any, geometry: Any, state: Any
) -> float:
    """Move the centres until the inertia stops falling, and return it. Only points that change cluster are summed."""
    targets, starts, found = geometry
    centers, labels, sums, present, lane_totals = state
    most_steps, tolerance = limits
    previous = within = np.inf
    for _ in range(most_steps):
        for center in range(len(centers)):
            _aim(targets, center, centers[center])
        lane_totals[:] = 0
        n_moved = 0
        for tile in range(len(tiles)):
            if holes:
                find_nearest(tiles[tile], targets, starts, 0, True, found, (tiles, 0, 0))
            else:
                find_nearest(tiles[tile], targets, starts, 0, False, found, (tiles, 0, 0))
            own, own_weights, winners, distances, changes = labels[tile], weights[tile], found[0], found[1], 0
            for lane in range(len(own)):
                lane_totals[lane] += distances[lane] * own_weights[lane]
                changes += np.int32(winners[lane]) != own[lane]
            for lane in range(len(own) if changes else 0):
                old, own[lane], weight = own[lane], np.int32(winners[lane]), own_weights[lane]
                if own[lane] != old and weight > 0:
                    point, n_moved = points[tile * TILE + lane], n_moved + 1
                    _add_point(point, np.float64(weight), sums[own[lane]], present[own[lane]])
                    if old >= 0:
                        _add_point(point, -np.float64(weight), sums[old], present[old])
        inertia = within = lane_totals.sum()
        for center in range(len(centers)):
            for column in range(centers.shape[1]):
                if present[center, column] > 1e-9:
                    mean = sums[center, column] / present[center, column]
                    within -= present[center, column] * (mean - centers[center, column]) ** 2
                    centers[center, column] = mean
        if n_moved == 0 or inertia >= (1 - tolerance) * previous:
            break
        previous = inertia
    return within


@step
def _find_partner(own: int, gaps: Array, sizes: Array, alive: Array, partners: Array, costs: Array) -> None:
    costs[own] = np.inf
    for other in range(len(sizes)):
        cost = gaps[own, other] * sizes[own] * sizes[other] / max(sizes[own] + sizes[other], 1e-300)
        if alive[other] and other != own and cost < costs[own]:
            partners[own], costs[own] = other, cost


@kernel
def merge_by_ward(centers: Array, sizes: Array, gaps: Array, k: int, alive: Array, scratch: Any) -> None:
    """Join the pair whose union adds least to the inertia, until k are alive. `gaps` has their squared distances."""
    partners, costs = scratch
    for own in range(len(sizes)):
        _find_partner(own, gaps, sizes, alive, partners, costs)
    for _ in range(len(sizes) - k):
        first = costs.argmin()
        kept, gone = min(first, partners[first]), max(first, partners[first])
        sizes[kept] += sizes[gone]
        share, between = sizes[gone] / max(sizes[kept], 1e-300), gaps[kept, gone]
        alive[gone], costs[gone] = False, np.inf
        for column in range(centers.shape[1]):
            centers[kept, column] += (centers[gone, column] - centers[kept, column]) * share
        for other in range(len(sizes)):  # Stewart's theorem
            gap = (1 - share) * gaps[kept, other] + share * gaps[gone, other] - share * (1 - share) * between
            gaps[kept, other] = gaps[other, kept] = gap
        # A union is never cheaper to join than both its parts, so only their partners need to look again.
        for own in range(len(sizes)):
            if alive[own] and (own == kept or partners[own] == kept or partners[own] == gone):
                _find_partner(own, gaps, sizes, alive, partners, costs)


@kernel
def count_along_lines(
    points: Array, labels: Array, neighbours: Array, centers: Array, lines: Array, counts: Array
) -> None:
    """For each cluster: the points of it and its neighbour near its centre, halfway, and near the other centre."""
    for row in range(len(labels)):
        for own in range(len(centers)):
            if labels[row] == own or labels[row] == neighbours[own]:
                along = 0.0
                for column in range(points.shape[1]):
                    along += (points[row, column] - centers[own, column]) * lines[own, column]
                place = min(max(np.floor(2 * along + 0.5), 0), 2)
                counts[own, int(place)] += abs(along - place / 2) < 1 / 6
