"""The tables in which the kernel finds the shape of each cluster."""

import numpy as np

from dwkmeans.model.clusters import Clusters
from dwkmeans.model.shapes import MOST_IN_BUNDLE, Shapes
from dwkmeans.scan.simd import TILE, aligned


def shape_tables(clusters: Clusters, shapes: Shapes, targets: np.ndarray) -> tuple[np.ndarray, ...]:
    """`targets` are the centres in the units of a tile, where each column is multiplied by the root of its factor."""
    k, bundled = len(clusters), [bundle.features for bundle in shapes.bundles]
    edges = np.cumsum([0, *map(len, bundled)])
    columns = np.concatenate([*bundled, np.setdiff1d(clusters.used_numbers, np.concatenate([[-1], *bundled]))])
    variances = (shapes.variances * clusters.factors)[:, columns]
    whitening, precisions = np.zeros((2, k, edges[-1], MOST_IN_BUNDLE), targets.dtype)
    diagonal = np.ones(variances.shape)
    for bundle, first, last in zip(shapes.bundles, edges, edges[1:], strict=False):
        whitening[:, first:last, : last - first] = bundle.whitening()
        precisions[:, first:last, : last - first] = own = bundle.precisions()
        diagonal[:, first:last] = own.diagonal(axis1=1, axis2=2)
    terms = np.stack(
        [targets[:k, columns], variances**-0.5, np.log(variances), 1 / diagonal, np.log(diagonal)], axis=-1
    )
    constants = np.column_stack([-2 * np.log(shapes.priors), *(bundle.log_determinants() for bundle in shapes.bundles)])
    terms, constants = (np.ascontiguousarray(each, targets.dtype) for each in (terms, constants))
    scratch = aligned((MOST_IN_BUNDLE, TILE), targets.dtype), aligned((k, TILE), targets.dtype)
    return columns, edges, terms, whitening, precisions, constants, *scratch
