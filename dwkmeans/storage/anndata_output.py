"""Writes sparse rows as an AnnData store."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import zarr

from dwkmeans.storage.locations import Location
from dwkmeans.storage.ownership import MARK
from dwkmeans.storage.zarr_output import ColumnWriter, check_names, create_array

CHUNK_CELLS = 500_000
INDEX = "_index"


def write_anndata(
    place: Location,
    matrices: Iterable[Any],
    n_rows: int,
    names: Sequence[str],
    obs: Iterable[Any],
    row_names: str | None,
) -> None:
    """`obs` has Arrow tables of the kept columns, with the one called `row_names` among them."""
    store = place.zarr_store(read_only=False)
    zarr.open_group(store, mode="a", attributes=_encoding("anndata", "0.1.0") | {MARK: ["X", "obs", "var"]})
    _write_matrix(store, matrices, (n_rows, len(names)))
    _write_frame(place, "var", [], len(names), None, names)
    _write_frame(place, "obs", obs, n_rows, row_names, None if row_names else [*map(str, range(n_rows))])


def _encoding(kind: str, version: str) -> dict[str, Any]:
    return {"encoding-type": kind, "encoding-version": version}


def _write_matrix(store: Any, matrices: Iterable[Any], shape: tuple[int, int]) -> None:
    zarr.open_group(store, path="X", mode="a", attributes=_encoding("csr_matrix", "0.1.0") | {"shape": shape})
    arrays: list[zarr.Array] = []
    starts = [np.zeros(1, np.int64)]
    for matrix in matrices:
        parts = {"data": matrix.data, "indices": matrix.indices.astype(np.int32)}
        for name, cells in () if arrays else parts.items():
            arrays.append(create_array(store, f"X/{name}", (CHUNK_CELLS,), cells.dtype))
            arrays[-1].resize((0,))
        for array, cells in zip(arrays, parts.values(), strict=True):
            array.append(cells)
        starts.append(starts[-1][-1] + matrix.indptr[1:].astype(np.int64))
    create_array(store, "X/indptr", (shape[0] + 1,), np.int64)[:] = np.concatenate(starts)


def _write_frame(
    place: Location, path: str, tables: Iterable[Any], n_rows: int, index: str | None, labels: Sequence[str] | None
) -> None:
    store = place.zarr_store(read_only=False)
    group = zarr.open_group(store, path=path, mode="a")
    writers: dict[str, ColumnWriter] = {}
    if labels is not None:
        create_array(store, f"{path}/{INDEX}", (n_rows,), np.dtype("T"))[:] = np.array(labels, "T")
    for table in tables:
        if not writers:
            check_names(table.column_names)
            writers = {
                field.name: ColumnWriter(place, f"{path}/{field.name}", field.type, n_rows) for field in table.schema
            }
        for name, writer in writers.items():
            writer.append(table[name])
    group.attrs.update(
        _encoding("dataframe", "0.2.0")
        | {INDEX: index or INDEX, "column-order": [name for name in writers if name != index]}
    )
    for _, array in group.arrays():
        array.attrs.update(_encoding("string-array" if array.dtype.kind == "T" else "array", "0.2.0"))
