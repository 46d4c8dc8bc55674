"""Blanks the numbers that stand for a missing cell, in any kind of table that `transform` returns."""

import sys
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np


def without_codes(table: Any, codes: Sequence[float]) -> Any:
    """The same kind of object, and as lazy as it was."""
    if isinstance(table, np.ndarray):
        return _in_array(codes, table)
    if "xarray" in sys.modules and isinstance(table, sys.modules["xarray"].DataArray):
        return table.copy(data=without_codes(table.data, codes))
    if hasattr(table, "data_vars"):
        return table.map(without_codes, keep_attrs=True, codes=codes)
    if hasattr(table, "map_partitions"):
        return table.map_partitions(partial(_in_pandas, codes))
    if hasattr(table, "map_blocks"):
        return table.map_blocks(partial(_in_array, codes), dtype=_float_type(table.dtype))
    return _in_pandas(codes, table) if hasattr(table, "iloc") else _in_other_frame(codes, table)


def _float_type(stored: np.dtype) -> np.dtype:
    return np.result_type(stored, np.float32)


def _as_stored(codes: Sequence[float], stored: Any) -> np.ndarray:
    """−9.9 is another number in float32."""
    with np.errstate(over="ignore"):
        return np.array(codes, stored if np.dtype(stored).kind == "f" else float)


def _in_array(codes: Sequence[float], cells: np.ndarray) -> np.ndarray:
    blanked = cells.astype(_float_type(cells.dtype))
    blanked[np.isin(cells, _as_stored(codes, cells.dtype))] = np.nan
    return blanked


def _in_pandas(codes: Sequence[float], frame: Any) -> Any:
    import pandas as pd

    blanked = frame.copy(deep=False)
    for at, (_, column) in enumerate(frame.items()):
        if isinstance(column.dtype, np.dtype) and column.dtype.kind in "iuf":
            blanked.isetitem(at, _in_array(codes, column.to_numpy()))
        elif column.dtype.kind != "b":
            numbers = pd.to_numeric(column, errors="coerce")
            stored = getattr(numbers.dtype, "numpy_dtype", numbers.dtype)
            blanked.isetitem(
                at, column.mask(np.isin(numbers.to_numpy(float, na_value=np.nan), _as_stored(codes, stored)))
            )
    return blanked


def _in_other_frame(codes: Sequence[float], native: Any) -> Any:
    import narwhals as nw

    frame = nw.from_native(native)
    blanked = []
    for name, kind in frame.collect_schema().items():
        if kind.is_numeric():
            stored = _as_stored(codes, np.float32 if kind == nw.Float32 else float).tolist()
            blanked.append(nw.when(~nw.col(name).cast(nw.Float64).is_in(stored)).then(nw.col(name)).alias(name))
    return frame.with_columns(blanked).to_native()
