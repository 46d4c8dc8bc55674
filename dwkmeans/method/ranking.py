"""Puts all the columns of a fit in order."""

import math

import numpy as np

from dwkmeans.method.embedding import Embedding
from dwkmeans.method.search.correlation import relatedness, unit_columns
from dwkmeans.method.selection import forward_order, in_tiers
from dwkmeans.model.settings import Settings
from dwkmeans.model.sparse_rows import SparseRows
from dwkmeans.model.stages import Start, State
from dwkmeans.model.statistics import ratio
from dwkmeans.scan.block import Sample

#: The rows on which the columns are put in order.
ORDERING_ROWS = 2000
#: Of sparse rows, only this many of the most important columns are compared with each other.
MOST_SPARSE_COLUMNS = 500


def rank(
    sample: Sample, start: Start, state: State, importances: np.ndarray, is_relevant: np.ndarray, settings: Settings
) -> tuple[np.ndarray, np.ndarray]:
    """The importances, and the order of the columns."""
    if not settings.skip_duplicates:
        return importances, np.argsort(-importances, kind="stable")
    # Relevant columns come first, then those that vary with others, then noise, and last those that cannot count.
    tiers = np.select([is_relevant, importances == 0, start.shares > 0], [0, 3, 1], 2)
    rows, schema = slice(None, None, math.ceil(len(sample.weights) / ORDERING_ROWS)), start.schema
    compared, values, weights = np.arange(len(tiers)), sample.values[rows], sample.weights[rows]
    if isinstance(values, SparseRows):
        compared = np.sort(np.lexsort([-state.stats.explained, tiers])[:MOST_SPARSE_COLUMNS])
        schema, values = schema.take(compared), values.take(compared)
        sample = Sample(values, weights)

    embedding = Embedding.of(schema, sample)
    units = unit_columns(Sample(embedding.points(values), weights))
    influence = state.weights.factors[compared] * schema.scales[1] ** 2
    influence, closeness = influence[embedding.features] * embedding.variances, state.stats.explained.copy()
    closeness[compared] += embedding.averaged(relatedness(units, embedding, influence > 0), len(compared))
    importances = in_tiers(
        np.where(is_relevant, importances, (closeness + np.finfo(float).eps) * (importances > 0)), tiers
    )

    count = 0 if isinstance(settings.n_features_to_select, str) else settings.n_features_to_select
    by_importance = np.argsort(-importances[compared], kind="stable")
    order = compared[
        forward_order(
            units, ratio(influence, influence.max()), tiers[compared], by_importance, count, embedding.features
        )
    ]
    others = np.argsort(-importances, kind="stable")
    order = np.append(order, others[~np.isin(others, compared)])
    return importances, order[np.argsort(tiers[order], kind="stable")]
