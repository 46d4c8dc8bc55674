"""Planted tables in which a value that repeats far from the rest is real, and marks a cluster."""

import numpy as np
from troubles import ROWS, blobs


def flat_tariff(rng):
    labels = (rng.random(ROWS) < 0.6).astype(int)
    values = rng.standard_normal((ROWS, 6))
    values[:, 0] = np.where(labels, 99, 20 + 3 * values[:, 0])
    values[:, 1] += 1.5 * labels
    return values, labels


def identical_rows(rng):
    values, labels = blobs(seed=rng, k=3)
    values[:60], labels[:60] = 50, 3
    return values, labels


def price_tiers(rng):
    labels, values = rng.integers(3, size=ROWS), rng.standard_normal((ROWS, 6))
    values[:, 0] = np.array([5, 10, 99])[labels]
    values[:, 1:3] += 6 * (labels == 0)[:, None]
    return values, labels


LEVELS = {"a flat tariff": flat_tariff, "identical rows": identical_rows, "price tiers": price_tiers}
