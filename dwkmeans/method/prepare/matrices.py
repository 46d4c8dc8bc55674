"""Tables whose numbers are all in one unit, such as counts of words or the elements of an embedding."""

import numpy as np

from dwkmeans.model.schema import Column, Scale, Schema
from dwkmeans.model.statistics import ratio
from dwkmeans.model.survey import Survey

#: A matrix is wide and mostly zeros if a row has this many more zeros than other cells.
MORE_ZEROS = 100
#: Rows are of equal length if their squared lengths vary by this share of what independent columns would give.
EQUAL = 1e-4
FEWEST_ROWS, MOST_CELLS = 10, 20_000


def is_mostly_zeros(stored_per_row: float, n_columns: int) -> bool:
    return n_columns - 2 * stored_per_row >= MORE_ZEROS


def has_other_unit(rows: np.ndarray, most: float) -> bool:
    """Whether a well-filled column is `most` times the size of the usual cell, as an income is beside indicators."""
    sizes = np.abs(np.nan_to_num(rows))
    return bool(sizes.any() and np.median(sizes, axis=0).max() > most * np.median(sizes[sizes > 0]))


def have_equal_lengths(values: np.ndarray, features: np.ndarray) -> bool:
    """Rows of zeros do not count, and neither do indicators, which have equal lengths by their nature."""
    squares = (
        values[:: max(min(values.size // MOST_CELLS, len(values) // 100), 1)].take(features, axis=1).astype(float) ** 2
    )
    squares = squares[np.isfinite(squares).all(axis=1)]
    with np.errstate(over="ignore"):
        fourths = np.vdot(squares, squares)
    lengths = squares.sum(axis=1)
    lengths = lengths[lengths > 0]
    if (
        len(lengths) < FEWEST_ROWS
        or len(features) < 2
        or not np.isfinite(fourths)
        or ((squares == 0) | (squares == 1)).all()
    ):
        return False
    if_independent = fourths / len(lengths) - np.square(squares.sum(axis=0) / len(lengths)).sum()
    return bool(if_independent > 1e-9 * fourths / len(lengths) and lengths.var() < EQUAL * if_independent)


def with_sparse_scales(features: list[Column], survey: Survey) -> list[Column]:
    """From the whole table's sums. Only the mean absolute deviation needs the sample, for cells below the mean."""
    stored, sums, squares, sizes, signs, present = survey.moments
    means, matrix = ratio(sums, present), survey.sample.matrix
    deviations = np.sqrt(np.maximum(ratio(squares, present) - means**2, 0)) * (survey.high > survey.low)
    own = means[matrix.indices]
    shortfalls = 2 * np.fmax(np.abs(own) - np.abs(matrix.data), 0) * (own * matrix.data > 0) + np.abs(own) * (
        matrix.data == 0
    )
    missed = survey.sample_weights @ survey.sample.with_stored(shortfalls).matrix
    absolutes = ratio((present - stored) * np.abs(means) + sizes - means * signs + missed, present).clip(
        1e-6 * deviations, deviations
    )
    scales = map(Scale, means.tolist(), deviations.tolist(), absolutes.tolist(), strict=True)
    return [column._replace(scale=scale) for column, scale in zip(features, scales, strict=True)]


def relative_variances(schema: Schema) -> np.ndarray:
    """(p,) within a group of one unit, each variance over the mean one. 1 for any other feature."""
    result = np.ones(len(schema.features))
    if schema.unit_groups:
        variances = schema.scales[1] ** 2
        for group in schema.unit_groups:
            result[group] = variances[group] / variances[group].mean()
    return result
