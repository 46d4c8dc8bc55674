#!/usr/bin/env python
"""Score the default settings against known clusters, beside k-means on z-scores, and print Markdown tables."""

import numpy as np
from benchmark import Table, print_table
from sklearn import datasets
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score
from sklearn.preprocessing import scale
from troubles import CASES, LIMITS, blobs, uneven_spreads

from dwkmeans import WKMeans

SEEDS = range(100, 110)


def scores(make) -> list[str]:
    """The mean adjusted Rand index of k-means, then our mean and our least."""
    found = []
    for seed in SEEDS:
        values, truth = make(np.random.default_rng(seed))
        k = truth.max() + 1
        theirs = KMeans(k, n_init=10, random_state=seed).fit_predict(scale(values))
        ours = WKMeans(k, random_state=seed).fit_predict(values)
        found.append([adjusted_rand_score(truth, labels) for labels in (theirs, ours)])
    return [f"{score:.2f}" for score in (*np.mean(found, axis=0), np.min(found, axis=0)[1])]


def planted() -> Table:
    """Planted tables."""
    yield ["Table", "k-means", "dwkmeans", "Its worst seed"]
    for name, make in (CASES | LIMITS).items():
        yield [name, *scores(make)]


def real() -> Table:
    """The tables that scikit-learn ships, against their published classes."""
    yield ["Table", "k-means", "dwkmeans", "k-means, with 100 noise columns", "dwkmeans, with them"]
    for name in ("iris", "wine", "breast_cancer", "digits"):
        values, truth = getattr(datasets, f"load_{name}")(return_X_y=True)

        def noisy(rng, values=values, truth=truth):
            return np.hstack([values, rng.standard_normal((len(values), 100))]), truth

        yield [name, *scores(lambda _, table=(values, truth): table)[:2], *scores(noisy)[:2]]


def choices() -> Table:
    """`n_clusters="auto"` on well-separated clusters, with k from 2 to 12."""
    yield ["Tables", "The right k", "Exactly the real columns"]
    kinds = {
        "with noise columns": lambda rng, k: blobs(k=k, seed=rng),
        "with none": lambda rng, k: blobs(k=k, seed=rng, noise=0),
        "with noise columns and uneven spreads": uneven_spreads,
    }
    for name, make in kinds.items():
        hits = []
        for seed in SEEDS[:5]:
            for k in range(2, 13):
                model = WKMeans("auto", random_state=seed).fit(make(np.random.default_rng([seed, k]), k)[0])
                hits.append([model.n_clusters_ == k, model.get_support(indices=True).tolist() == [*range(5)]])
        yield [name, *(f"{count} of {len(hits)}" for count in np.sum(hits, axis=0))]


if __name__ == "__main__":
    for section in (planted, real, choices):
        print_table(section.__doc__, section())
