"""Finds the numbers that stand for "unknown" at the ends of a column, such as 99 beside answers from 1 to 5.

They can lie too near to be told by distance, so they are known by how people spell them.
"""

import re
from itertools import product, takewhile

import numpy as np

SPELLING = re.compile(r"-[1-9]|9|-?(9+[5-9]|77+|88+)")
FEWEST_REPEATS = 3
#: More than this is a cluster of whole numbers.
MOST_CODES, MOST_ONE_DIGIT_CODES, LARGEST_SHARE = 4, 2, 0.2
FEW_VALUES = 10


def fence_off_codes(distinct: np.ndarray, counts: np.ndarray) -> tuple[float, float]:
    """Limits that leave the codes out, given a column's sorted values and how often each occurs."""
    low, high = distinct[0] / 2 if _starts_with_a_negative(distinct, counts) else -np.inf, np.inf
    # A real value at the end may be spelt like a code too, as in answers from 1 to 9.
    for below, above in product(_possible_codes(distinct, counts), _possible_codes(distinct[::-1], counts[::-1])):
        rest = distinct[below : len(distinct) - above]
        if len(rest) < 2 or (len(rest) < FEW_VALUES and (np.diff(rest) != 1).any()):
            continue  # a few uneven levels, such as prices of 9, 19 and 99
        least_gap = max((rest[-1] - rest[0]) / 2, 2)
        if below and distinct[below - 1] <= min(rest[0] - least_gap, 0):
            low = max(low, (rest[0] + distinct[below - 1]) / 2)
        if above and distinct[-above] >= max(rest[-1] + least_gap, 0):
            high = min(high, (rest[-1] + distinct[-above]) / 2)
    return low, high


def _possible_codes(values: np.ndarray, counts: np.ndarray) -> list[int]:
    """How many of the first values could be codes."""
    spelt = np.array([*takewhile(lambda value: SPELLING.fullmatch(f"{value:.17g}"), values[:MOST_CODES])])
    cells = np.cumsum(counts[: len(spelt)])
    are_few = (cells <= LARGEST_SHARE * counts.sum()) & (np.cumsum(np.abs(spelt) < 10) <= MOST_ONE_DIGIT_CODES)
    return [0, *(np.flatnonzero(are_few & (cells >= FEWEST_REPEATS)) + 1).tolist()]


def _starts_with_a_negative(distinct: np.ndarray, counts: np.ndarray) -> bool:
    """Whether one repeated negative value, however it is spelt, stands apart in a column of amounts or answers."""
    if len(distinct) < 5 or counts[0] < FEWEST_REPEATS or not distinct[0] < 0 <= distinct[1]:
        return False
    if len(distinct) < 2 * FEW_VALUES:
        return distinct[1] - distinct[0] >= 2 and bool((np.diff(distinct[1:]) == 1).all())
    return distinct[1] - distinct[0] > distinct[4] - distinct[1]
