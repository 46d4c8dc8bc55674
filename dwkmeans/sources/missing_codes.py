"""Blanks the numbers that the user gave as marks of a missing cell."""

import sys
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from dwkmeans.errors import InputError
from dwkmeans.model.schema import Kind
from dwkmeans.model.sparse_rows import SparseRows
from dwkmeans.scan.block import Block
from dwkmeans.sources.columns import SourceColumn, is_number


def as_stored(codes: Sequence[float], dtypes: Iterable[Any]) -> np.ndarray:
    """(codes, columns), as columns of these types hold them: −9.9 is another number in float32."""
    float_types = (dtype if dtype is not None and np.dtype(dtype).kind == "f" else float for dtype in dtypes)
    with np.errstate(over="ignore"):
        return np.array([np.array(codes, dtype) for dtype in float_types], float).T


def for_columns(codes: Sequence[float], columns: Sequence[SourceColumn]) -> np.ndarray | None:
    """As `as_stored`, but NaN, which no cell equals, for a category or a date. None if there are no codes."""
    if not codes or not columns:
        return None
    stored = as_stored(codes, (column.dtype for column in columns))
    return np.where([column.kind is Kind.NUMBER for column in columns], stored, np.nan)


def is_code(stored_codes: np.ndarray, cells: Any) -> np.ndarray:
    """Each of the `stored_codes` is one number for all cells, or a number for each column."""
    cells = np.asarray(cells)
    return np.any([cells == code for code in stored_codes], axis=0)


def blank(stored_codes: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """A copy in floats, with NaN for each code."""
    blanked = cells.astype(_float_type(cells.dtype))
    blanked[is_code(stored_codes, cells)] = np.nan
    return blanked


def blank_block(stored_codes: np.ndarray | None, block: Block) -> Block:
    if stored_codes is None:
        return block
    if not isinstance(rows := block.values, SparseRows):
        return block._replace(values=blank(stored_codes, rows))
    if (stored_codes == 0).any():
        raise InputError("0 cannot mark a missing cell in a sparse matrix. Leave it out of na_values.")
    stored = rows.with_stored(blank(stored_codes[:, rows.matrix.indices], rows.matrix.data))
    return block._replace(values=replace(stored, beside=blank(stored_codes[:, rows.places], rows.beside)))


def without_codes(table: Any, codes: Sequence[float]) -> Any:
    """Any table that `transform` returns, as the same kind of object and as lazy as it was."""
    if isinstance(table, np.ndarray):
        return _in_array(codes, table)
    if sparse.issparse(table):
        blanked = table.tocsr().astype(_float_type(table.dtype))
        blanked.data = _in_array(codes, blanked.data)
        return blanked
    if hasattr(table, "var_names"):  # an AnnData object, which is a copy already
        table.X = without_codes(table.X, codes)
        return table
    if "xarray" in sys.modules and isinstance(table, sys.modules["xarray"].DataArray):
        return table.copy(data=without_codes(table.data, codes))
    if hasattr(table, "data_vars"):
        return table.map(without_codes, keep_attrs=True, codes=codes)
    if hasattr(table, "map_partitions"):
        return table.map_partitions(partial(_in_pandas, codes))
    if hasattr(table, "map_blocks"):
        return table.map_blocks(partial(without_codes, codes=codes), dtype=_float_type(table.dtype))
    return _in_pandas(codes, table) if hasattr(table, "iloc") else _in_other_frame(codes, table)


def _float_type(stored: np.dtype) -> np.dtype:
    return np.result_type(stored, np.float32) if is_number(stored) else stored


def _in_array(codes: Sequence[float], cells: np.ndarray) -> np.ndarray:
    return blank(as_stored(codes, [cells.dtype]).ravel(), cells) if is_number(cells.dtype) else cells


def _in_pandas(codes: Sequence[float], frame: Any) -> Any:
    import pandas as pd

    blanked = frame.copy(deep=False)
    for at, (_, column) in enumerate(frame.items()):
        if isinstance(column.dtype, np.dtype) and column.dtype.kind in "iuf":
            blanked.isetitem(at, _in_array(codes, column.to_numpy()))
        elif column.dtype.kind not in "bM":
            numbers = pd.to_numeric(column, errors="coerce")
            stored = getattr(numbers.dtype, "numpy_dtype", numbers.dtype)
            is_missing = is_code(as_stored(codes, [stored]), numbers.to_numpy(float, na_value=np.nan))
            blanked.isetitem(at, column.mask(is_missing))
    return blanked


def _in_other_frame(codes: Sequence[float], native: Any) -> Any:
    import narwhals as nw

    frame = nw.from_native(native)
    blanked = []
    for name, dtype in frame.collect_schema().items():
        if dtype.is_numeric():
            stored_codes = as_stored(codes, [np.float32 if dtype == nw.Float32 else float])
            is_missing = nw.col(name).cast(nw.Float64).is_in(stored_codes.ravel().tolist())
            blanked.append(nw.when(~is_missing).then(nw.col(name)).alias(name))
    return frame.with_columns(blanked).to_native()
