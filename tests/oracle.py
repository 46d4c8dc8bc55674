"""The method's formulas, written slowly and plainly."""

import numpy as np


def squared_distances(values, centers, factors):
    return np.nansum((values[:, None].astype(float) - centers) ** 2 * factors, axis=2)


def one_round(values, centers, weights, rule, beta):
    """The bare formula: labels, new centres, new weights and the inertia under the largest factor 1."""
    factors = weights ** (2 * beta if rule == "absolute" else beta)
    distances = squared_distances(values, centers, factors / factors.max())
    labels = distances.argmin(axis=1)
    means = np.array([values[labels == cluster].mean(axis=0) for cluster in range(len(centers))])
    spread = (np.abs(values - means[labels]) ** (1 if rule == "absolute" else 2)).sum(axis=0)
    new_weights = np.array([1 / ((own / spread) ** (1 / (beta - 1))).sum() for own in spread])
    return labels, means, new_weights, distances.min(axis=1).sum()
