"""How alike two partitions are."""

import numpy as np


def adjusted_rand_index(first: np.ndarray, second: np.ndarray) -> float:
    """1 for the same partition, and about 0 for unrelated ones. The label −1 is a cluster like any other."""

    def pairs(labels: np.ndarray) -> float:
        counts = np.bincount(labels).astype(float)
        return counts @ (counts - 1)

    first, second = first.astype(np.int64) + 1, second + 1
    both, left, right = pairs(first * (second.max() + 1) + second), pairs(first), pairs(second)
    expected = left * right / max(len(first) * (len(first) - 1), 1)
    room = (left + right) / 2 - expected
    return (both - expected) / room if room else 1.0
