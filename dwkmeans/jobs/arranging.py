"""Chooses whether a job holds its blocks as sparse rows. That depends on the cells, and not on how they were stored."""

from functools import partial

import numpy as np

from dwkmeans.jobs.inputs import Input
from dwkmeans.method.prepare.matrices import MORE_ZEROS, has_other_unit, is_mostly_zeros
from dwkmeans.model.fitted import Model
from dwkmeans.model.schema import AS_IT_IS, Column, Kind, Role, Shared
from dwkmeans.model.settings import Settings
from dwkmeans.model.sparse_rows import SparseRows
from dwkmeans.scan.arrangement import Arrangement
from dwkmeans.scan.block import Block

#: A well-filled column that is so many times the size of the usual cell is in another unit. Arrays rarely mix units.
OTHER_UNIT_IN_TABLE, OTHER_UNIT_IN_ARRAY = 30, 1000
PROBED_CELLS = 200_000


def for_fit(data: Input, settings: Settings) -> Input:
    features = data.schema.features
    beside, shaping = _beside(features), [column for column in features if column.role is Role.FEATURE]
    stored = None
    if len(shaping) >= MORE_ZEROS and all(column.kind is Kind.NUMBER for column in shaping):
        stored = _stored_per_row(data, [column.name for column in shaping], is_one_unit=settings.normalize is not None)
    return data.arranged(arrangement=Arrangement(stored is not None, settings.normalize, beside), stored_per_row=stored)


def for_model(data: Input, model: Model, columns: np.ndarray) -> Input:
    features = [model.schema.features[at] for at in columns]
    beside = _beside(features)
    can_be = not model.clusters.shapes and not model.clusters.used[columns[list(beside)]].any()
    # By the rule of a fit, since the two kernels round differently.
    is_wide = data.source.is_sparse and is_mostly_zeros(data.source.stored_per_row or 0, len(data.source.names))
    is_sparse = can_be and (is_wide or model.schema.shared is Shared.MOSTLY_ZEROS)
    is_sparse = is_sparse and all(column.transform == AS_IT_IS for column in features)
    stored = data.source.stored_per_row or len(features) / 10  # only the cache and a refit's sample go by it
    return data.arranged(arrangement=Arrangement(is_sparse, model.settings.normalize, beside), stored_per_row=stored)


def as_dense(data: Input) -> Input:
    return data.arranged(arrangement=data.arrangement._replace(is_sparse=False))


def _beside(features: list[Column]) -> tuple[int, ...]:
    return tuple(at for at, column in enumerate(features) if column.is_category or column.role is not Role.FEATURE)


def _stored_per_row(data: Input, names: list[str], *, is_one_unit: bool) -> float | None:
    """None unless these columns are one wide matrix of mostly zeros. Telling may take a read of one block."""
    stored = data.source.stored_per_row
    if stored is not None:
        stored *= len(names) / len(data.source.names)
    else:
        probe = data.arranged(arrangement=Arrangement(is_sparse=True))
        blocks = data.stored_blocks(names, data.plan(names, probe.block_size(names, 1))).middle()
        most = np.inf if is_one_unit else OTHER_UNIT_IN_TABLE if data.source.tabular else OTHER_UNIT_IN_ARRAY
        (stored,) = blocks.map(partial(_probe, most)).collect()
    return stored if is_mostly_zeros(stored, len(names)) else None


def _probe(other_unit: float, block: Block) -> float:
    """The cells in a row that are not 0, or all of them if the columns are in several units."""
    (n, p), values = block.values.shape, block.values
    if isinstance(values, SparseRows):
        return values.matrix.nnz / max(n, 1)
    rows = values[:: max(min(values.size // PROBED_CELLS, n // 100), 1)]
    rows = rows[~np.isnan(rows).all(axis=1)]
    stored = np.count_nonzero(rows) / len(rows) if len(rows) else p
    return p if is_mostly_zeros(stored, p) and has_other_unit(rows, other_unit) else stored
