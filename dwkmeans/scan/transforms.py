"""Applies the transforms of all columns to a block at once."""

from collections.abc import Sequence

import numpy as np

from dwkmeans.model.schema import Log, Schema, Transform
from dwkmeans.scan.block import frozen
from dwkmeans.scan.kernels import blank_and_cap

SLAB_CELLS = 100_000  # few enough to stay in the cache while columns are picked out


class Transformer:
    def __init__(self, transforms: Sequence[Transform]) -> None:
        self._is_needed = any(transform.has_limits or transform.log for transform in transforms)
        self._limits = np.array([(*transform.fence, *transform.cap) for transform in transforms]).T.copy()
        self._logged = np.flatnonzero([transform.log is not None for transform in transforms])
        self._logs = np.array([transform.log for transform in transforms if transform.log], float).reshape(-1, 2).T

    @staticmethod
    def of(schema: Schema) -> "Transformer":
        return Transformer([column.transform for column in schema.features])

    def apply(self, values: np.ndarray) -> np.ndarray:
        if not self._is_needed:
            return values
        result = np.empty(values.shape, values.dtype)
        with np.errstate(over="ignore"):  # a fence past float32's range is no fence
            blank_and_cap(frozen(values), *self._limits.astype(values.dtype), result)
        if len(self._logged):
            self._take_logs(result)
        return result

    def _take_logs(self, values: np.ndarray) -> None:
        log, step = Log(*self._logs.astype(values.dtype)), max(SLAB_CELLS // values.shape[1], 1)
        for start in range(0, len(values), step):
            slab = values[start : start + step]
            slab[:, self._logged] = log.apply(slab.take(self._logged, axis=1))
