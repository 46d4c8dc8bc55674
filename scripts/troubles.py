"""Planted tables with the troubles that real tables have. The tests and `accuracy.py` both use them."""

from functools import partial

import numpy as np

ROWS = 2000


def blobs(rows=ROWS, k=4, real=5, noise=10, gap=7.0, seed=0, shares=None, dtype="float64"):
    """Unit-variance clusters at least `gap` apart in the first `real` columns, and their labels."""
    rng = np.random.default_rng(seed)

    def least_gap(centers):
        return np.linalg.norm(centers[:, None] - centers, axis=2)[np.triu_indices(k, 1)].min()

    draws = rng.standard_normal((50, k, real))
    centers = max(((draw - draw.mean(axis=0)) / draw.std(axis=0) for draw in draws), key=least_gap)
    labels = rng.choice(k, rows, p=shares)
    values = rng.standard_normal((rows, real + noise))
    values[:, :real] += centers[labels] * gap / least_gap(centers)
    return values.astype(dtype), labels


def plain(**options):
    return lambda rng: blobs(seed=rng, **options)


def beside(make, **options):
    def table(rng):
        values, labels = blobs(seed=rng, **options)
        return np.column_stack([values, make(rng, values)]), labels

    return table


def spoilt(share, make, gap=9, whole_rows=False):
    def table(rng):
        values, labels = blobs(seed=rng, gap=gap)
        hit = rng.random((ROWS, 1) if whole_rows else values.shape) < share
        return np.where(hit, make(rng, values), values), labels

    return table


spoilt_rows = partial(spoilt, gap=7, whole_rows=True)


def lattice(gap):
    def table(rng):
        labels, values = rng.integers(6, size=ROWS), rng.standard_normal((ROWS, 14))
        values[:, :2] += gap * np.column_stack(np.divmod(labels, 3))
        return values, labels

    return table


def factor_blocks(rng, _):
    return np.repeat(2 * rng.standard_normal((ROWS, 4)), 8, axis=1) + rng.standard_normal((ROWS, 32))


def one_hot(rng, _):
    return np.hstack([np.eye(size)[rng.integers(size, size=ROWS)] for size in (2, 4, 4, 7)])


def heavy_tails(rng, _):
    return np.hstack([rng.standard_cauchy((ROWS, 4)), rng.pareto(1.2, (ROWS, 4))])


def spending(rng):
    values, labels = blobs(seed=rng)
    return np.where(rng.random(values.shape) < 0.02, -1, 40 * np.exp(0.6 * values)), labels


def skewed(make):
    def table(rng):
        values, labels = blobs(seed=rng)
        return make(rng, np.exp(0.7 * values)), labels

    return table


def survey(rng):
    values, labels = blobs(seed=rng)
    answers = np.clip(np.round(4 + 1.5 * values / values.std(axis=0)), 1, 7)
    return np.where(rng.random(values.shape) < 0.03, rng.choice([-9, 98, 99], values.shape), answers), labels


def uneven_spreads(rng, k):
    """Well-separated clusters, each with a spread of its own in each real column."""
    values, labels = blobs(seed=rng, k=k, gap=14)
    centers = np.array([values[labels == cluster, :5].mean(axis=0) for cluster in range(k)])[labels]
    values[:, :5] = centers + (values[:, :5] - centers) * rng.uniform(0.3, 2, (k, 5))[labels]
    return values, labels


CASES = {
    "lattice": lattice(6),
    "correlated noise": beside(factor_blocks),
    "weaker clusters beside correlated noise": beside(factor_blocks, gap=5),
    "copies of noise": beside(lambda rng, values: values[:, [-1] * 12]),
    "copies of a real column": beside(lambda rng, values: values[:, [0] * 30] + rng.normal(0, 0.05, (ROWS, 30))),
    "one-hot noise": beside(one_hot),
    "rare flags": beside(lambda rng, _: rng.random((ROWS, 20)) < 0.005),
    "ids and times": beside(lambda rng, _: np.arange(ROWS)[:, None] * [1, 60, 3600] + [0, 1.7e9, 1.7e9]),
    "heavy-tailed noise": beside(heavy_tails),
    "sentinels": spoilt(0.03, lambda rng, values: 99999),
    "gross outliers": spoilt(0.01, lambda rng, values: rng.normal(0, 1e6, values.shape)),
    "cells shifted far": spoilt(0.005, lambda rng, values: values + 1e6),
    "outliers at every distance": spoilt(0.01, lambda rng, values: rng.normal(0, 50, values.shape)),
    "rows in another unit": spoilt_rows(0.01, lambda rng, values: values * np.where(np.arange(15) < 3, 100, 1)),
    "rows of garbage": spoilt_rows(0.01, lambda rng, values: rng.normal(0, 20, values.shape)),
    "amounts with a code for unknown": spending,
    "survey answers with codes": survey,
    "debits with a few refunds": skewed(
        lambda rng, amounts: amounts * rng.choice([-1, 1], amounts.shape, p=[0.997, 0.003])
    ),
    "amounts above a base": skewed(lambda rng, amounts: 1000 + amounts),
    "amounts with gross outliers": skewed(
        lambda rng, amounts: np.where(rng.random(amounts.shape) < 0.005, 1e7, amounts)
    ),
    "small clusters": plain(rows=3000, shares=[0.96, 0.02, 0.01, 0.01], gap=10),
    "a small cluster in one column": plain(k=2, real=1, shares=[0.96, 0.04]),
    "many clusters": plain(rows=4000, k=40, real=8),
    "many clusters in two columns": plain(k=12, real=2),
    "few columns among many": plain(rows=300, noise=800),
}
#: Tables on which the defaults fall short of what the real columns alone would give.
LIMITS = {
    "overlapping lattice": lattice(3),
    "few columns among many, closer clusters": plain(rows=300, noise=995, gap=5),
}
