"""Applies the transforms of all columns to a block at once."""

from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np

from dwkmeans.model.schema import AS_IT_IS, Log, Schema, Transform, level_key
from dwkmeans.model.sparse_rows import SparseRows, Values
from dwkmeans.scan.block import frozen
from dwkmeans.scan.kernels import blank_and_cap, recode

SLAB_CELLS = 100_000  # few enough to stay in the cache while columns are picked out


class Transformer:
    def __init__(
        self,
        transforms: Sequence[Transform],
        levels: Mapping[int, Sequence[str]] | None = None,
        missing_words: Sequence[str] = (),
    ) -> None:
        missing = dict.fromkeys(map(level_key, missing_words), np.nan)
        self._levels = {
            at: {level_key(text): code for code, text in enumerate(own)} for at, own in (levels or {}).items()
        }
        self._numbers = {at: missing | own for at, own in self._levels.items()}
        self._width, self._changed = (
            len(transforms),
            {at: each for at, each in enumerate(transforms) if each is not AS_IT_IS and each != AS_IT_IS},
        )
        logs = {at: transform.log for at, transform in self._changed.items() if transform.log}
        self._logged, self._logs = np.array(list(logs), int), np.array(list(logs.values()), float).reshape(-1, 2).T

    @staticmethod
    def of(schema: Schema) -> Transformer:
        levels = {at: column.levels for at, column in enumerate(schema.features) if column.is_category}
        return Transformer([column.transform for column in schema.features], levels, schema.missing_words)

    def apply(self, values: Values, dictionaries: Mapping[int, Sequence[str]] | None = None) -> Values:
        """A category's codes, which are those of `dictionaries`, become the numbers of its levels."""
        if not self._changed and not self._levels:
            return values
        if isinstance(values, SparseRows):  # whose numbers have no transforms
            self._recode(
                (values := values.copy()).beside, values.places.searchsorted(list(self._levels)), dictionaries or {}
            )
            return values
        result = np.empty(values.shape, values.dtype)
        with np.errstate(over="ignore"):  # a fence past float32's range is no fence
            blank_and_cap(frozen(values), *self._limits.astype(values.dtype), result)
        if len(self._logged):
            self._take_logs(result)
        if self._levels:
            self._recode(result, np.array(list(self._levels)), dictionaries or {})
        return result

    def without_logs(self, transformed: np.ndarray) -> np.ndarray:
        values = transformed.copy()
        values[:, self._logged] = Log(*self._logs).undo(values[:, self._logged])
        return values

    @cached_property
    def _limits(self) -> np.ndarray:
        limits = np.tile(np.array([*AS_IT_IS.fence, *AS_IT_IS.cap])[:, None], self._width)
        for at, transform in self._changed.items():
            limits[:, at] = *transform.fence, *transform.cap
        return limits

    def _recode(self, rows: np.ndarray, places: np.ndarray, dictionaries: Mapping[int, Sequence[str]]) -> None:
        tables = [self._level_numbers(at, dictionaries[at]) for at in self._levels]
        recode(rows, places, np.cumsum([0, *map(len, tables)]), np.concatenate(tables).astype(rows.dtype))

    def _take_logs(self, values: np.ndarray) -> None:
        log, step = Log(*self._logs.astype(values.dtype)), max(SLAB_CELLS // values.shape[1], 1)
        for start in range(0, len(values), step):
            slab = values[start : start + step]
            slab[:, self._logged] = log.apply(slab.take(self._logged, axis=1))

    def _level_numbers(self, feature: int, texts: Sequence[str]) -> np.ndarray:
        """A text that is no named level belongs to the pooled one, which comes last."""
        numbers, pooled = self._numbers[feature], len(self._levels[feature])
        if not pooled:
            return np.zeros(len(texts))
        return np.array([numbers.get(level_key(text), pooled) for text in texts], float)
