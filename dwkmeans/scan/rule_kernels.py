"""The loops that find a few conditions for each cluster, on rows whose cells are put in bins."""

import numpy as np

from dwkmeans.scan.numba_internals import kernel, step

Array = np.ndarray
#: The last bin has the missing cells.
BINS = 128
MISSING = BINS - 1
#: What a condition accepts: the bins up to one, those after it, some levels, all others, or the missing cells.
AT_MOST, ABOVE, ONE_OF, NONE_OF, IS_MISSING = range(5)
MOST_NAMED_LEVELS = 4
#: A condition must add this much to a rule's F score, or it is not worth reading.
LEAST_GAIN = 0.01


@kernel
def put_in_bins(rows: Array, cuts: Array, bins: Array) -> None:
    """A cell's bin is the number of its column's cuts that lie below it. `cuts` is padded with infinity."""
    for row in range(rows.shape[0]):
        for column in range(rows.shape[1]):
            value, at, span = rows[row, column], 0, BINS // 2
            while span:
                at += span * (cuts[column, np.uint32(at + span - 1)] < value)
                span //= 2
            bins[row, column] = at if value == value else MISSING


@step
def _f_score(hits: float, others: float, size: float) -> float:
    return 2 * hits / (hits + others + size)


@step
def _count(
    bins: Array, labels: Array, weights: Array, cluster: int, rule: Array, accepts: Array, counts: Array
) -> None:
    """Weigh the other rows and the cluster's own in each bin, among those that meet the rule."""
    counts[:] = 0
    for row in range(len(bins)):
        meets = True
        for slot in range(len(rule)):
            meets &= accepts[slot, bins[row, np.uint32(rule[slot, 0])]]
        if meets:
            own, weight = counts[np.uint32(labels[row] == cluster)], weights[row]
            for column in range(bins.shape[1]):
                own[column, bins[row, column]] += weight


@step
def _best_cut(others: Array, hits: Array, n_cuts: int, size: float, accepted: Array) -> tuple[float, int]:
    """Where several cuts score the same, as across a gap, the middle one is taken."""
    best, kind, first, last = -1.0, AT_MOST, 0, 0
    all_hits, all_others, low_hits, low_others = hits[:MISSING].sum(), others[:MISSING].sum(), 0.0, 0.0
    for at in range(n_cuts):
        low_hits, low_others = low_hits + hits[at], low_others + others[at]
        below, above = (
            _f_score(low_hits, low_others, size),
            _f_score(all_hits - low_hits, all_others - low_others, size),
        )
        if max(below, above) > best:
            best, kind, first, last = max(below, above), AT_MOST if below >= above else ABOVE, at, at
        elif last == at - 1 and hits[at] + others[at] == 0:
            last = at
    for at in range(BINS):
        accepted[at] = at != MISSING and (at <= (first + last) // 2) == (kind == AT_MOST)
    return best, kind


@step
def _best_levels(others: Array, hits: Array, n_levels: int, size: float, kind: int, accepted: Array) -> float:
    """Take or drop one level after another, for as long as that helps."""
    sign = 1 if kind == ONE_OF else -1
    accepted[:MISSING], accepted[MISSING] = kind == NONE_OF, False
    own, other = (0.0, 0.0) if kind == ONE_OF else (hits[:MISSING].sum(), others[:MISSING].sum())
    best = -1.0
    for _ in range(MOST_NAMED_LEVELS):
        chosen, score = -1, best + LEAST_GAIN
        for at in range(n_levels):
            if accepted[at] == (kind == NONE_OF):
                tried = _f_score(own + sign * hits[at], other + sign * others[at], size)
                chosen, score = (at, tried) if tried > score else (chosen, score)
        if chosen < 0:
            break
        accepted[chosen], best = kind == ONE_OF, score
        own, other = own + sign * hits[chosen], other + sign * others[chosen]
    return best


@kernel
def find_conditions(
    bins: Array,
    labels: Array,
    weights: Array,
    columns: Array,
    cluster: int,
    result: tuple[Array, Array, Array],
    scratch: tuple[Array, Array],
) -> None:
    """Choose each condition as the best one given the others, in two turns.

    `columns` has each one's number of cuts or levels, and whether it is a category. `result` gets, for each slot: its
    column and kind, the bins that it accepts, and what it adds to the score. A slot that adds nothing accepts all bins.
    """
    (rule, accepts, gains), (counts, accepted) = result, scratch
    size = 0.0
    for row in range(len(labels)):
        size += weights[row] * (labels[row] == cluster)
    for turn in range(2 * len(rule)):
        slot = turn % len(rule)
        if not gains[slot] and slot and not gains[slot - 1]:  # the slot before it has just failed at the same task
            continue
        accepts[slot, :], gains[slot] = True, 0
        _count(bins, labels, weights, cluster, rule, accepts, counts)
        without = _f_score(counts[1, 0].sum(), counts[0, 0].sum(), size)
        best = without + LEAST_GAIN
        for column in range(len(columns)):
            others, hits, count = counts[0, column], counts[1, column], columns[column, 0]
            for kind in (ONE_OF, NONE_OF, IS_MISSING):
                if kind == IS_MISSING:
                    accepted[:MISSING], accepted[MISSING] = False, True
                    score = _f_score(hits[MISSING], others[MISSING], size)
                elif columns[column, 1]:
                    score = _best_levels(others, hits, count, size, kind, accepted)
                elif kind == ONE_OF:
                    score, kind = _best_cut(others, hits, count, size, accepted)
                else:
                    continue
                if score > best + 1e-9:
                    best, rule[slot, 0], rule[slot, 1], gains[slot] = score, column, kind, score - without
                    for at in range(BINS):
                        accepts[slot, at] = accepted[at]
