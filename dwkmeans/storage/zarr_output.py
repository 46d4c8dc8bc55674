"""The Zarr stores that jobs write: labels, a matrix, or a group of columns."""

import math
import warnings
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import zarr
from numpy.typing import DTypeLike
from zarr.codecs import BloscCodec

from dwkmeans.errors import InputError
from dwkmeans.model.schema import own_name
from dwkmeans.scan.judge import Verdicts
from dwkmeans.storage.chunks import EVERY_CHUNK, ChunkWriter, Stretch, chunk_shape
from dwkmeans.storage.layout import Layout
from dwkmeans.storage.locations import Location
from dwkmeans.storage.ownership import MARK

CHUNK_BYTES, COLUMN_CHUNK_BYTES = 8 << 20, 512 << 10
NAMES_ATTRIBUTE = "columns"
CATEGORIES_ATTRIBUTE = "categorical"  # or a postcode would open again as a number
LABEL_CHUNK_ROWS = 1 << 19


def create_matrix(place: Location, n_rows: int, names: Sequence[str], dtype: np.dtype) -> ChunkWriter:
    """One array of rows by columns, in full-width chunks, with the names as an attribute."""
    store, attributes = place.zarr_store(read_only=False), {NAMES_ATTRIBUTE: list(names), MARK: []}
    array = create_array(store, None, (n_rows, len(names)), dtype, attributes=attributes)
    return ChunkWriter(place, [""], array.shape[:1], array.chunks[:1])


def write_group(place: Location, tables: Iterable[Any], n_rows: int, categories: Sequence[str] = ()) -> None:
    """Arrow tables as a group with one array for each column, in the column's own type."""
    store = place.zarr_store(read_only=False)
    writers: list[ColumnWriter] = []
    for table in tables:
        if not writers:
            names = table.column_names
            check_names(names)
            attributes = {NAMES_ATTRIBUTE: names, CATEGORIES_ATTRIBUTE: list(categories), MARK: names}
            zarr.open_group(store, mode="a", attributes=attributes)
            writers = [ColumnWriter(place, field.name, field.type, n_rows) for field in table.schema]
        for writer, column in zip(writers, table.columns, strict=True):
            writer.append(column)


def check_names(names: Sequence[str]) -> None:
    for name in names:
        if "/" in name or "\\" in name or name.strip(".") == "" or name.startswith("__") or name == "zarr.json":
            raise InputError(
                f"These columns need an array each to stay exact, and {name!r} cannot name a Zarr array. "
                "Rename the column, or write Parquet."
            )


class ColumnWriter:
    """A missing cell is NaN, NaT, empty text or, among whole numbers, the attribute `_FillValue`."""

    def __init__(self, place: Location, name: str, kind: Any, n_rows: int) -> None:
        import pyarrow as pa

        if pa.types.is_boolean(kind):
            kind = pa.int8()
        elif pa.types.is_date(kind):
            kind = pa.timestamp("ms")
        is_native = pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_timestamp(kind)
        self._kind = kind if is_native else pa.string()
        dtype = pa.array([], kind).to_numpy().dtype if is_native else np.dtype("T")
        self._array = create_array(place.zarr_store(read_only=False), name, (n_rows,), dtype, COLUMN_CHUNK_BYTES)
        self._chunks, self._written = ChunkWriter(place, [name], (n_rows,), self._array.chunks), 0
        self._waiting: list[Stretch] = []

    def append(self, column: Any) -> None:
        column, dtype = column.cast(self._kind), self._array.dtype
        if column.null_count and dtype.kind in "iu":
            limits = np.iinfo(dtype)
            self._array.attrs["_FillValue"] = fill = int(limits.min or limits.max)
            column = column.fill_null(fill)
        cells = column.fill_null("").to_pylist() if dtype.kind == "T" else column.to_numpy()
        self._waiting = self._chunks.merge([self._waiting, [Stretch(self._written, [np.asarray(cells, dtype)])]])
        self._written += len(cells)


def create_labels(place: Location, dtype: np.dtype, shape: tuple[int, ...], layout: Layout | None) -> ChunkWriter:
    """A group with an array for each verdict, which xarray opens with the input's dimensions and coordinates."""
    store, attributes = place.zarr_store(read_only=False), {}
    if layout and layout.coords:
        import xarray

        coordinates = xarray.Dataset(coords=layout.coords).drop_encoding()
        with warnings.catch_warnings(action="ignore"):  # text has no settled type in format 3
            coordinates.to_zarr(store, consolidated=False, zarr_format=3, write_empty_chunks=True)
        if extra := [str(name) for name in layout.coords if name not in layout.dims]:
            attributes = {"coordinates": " ".join(extra)}
    coords = [*map(str, layout.coords if layout else ())]
    names = [own_name(name, [*coords, *(layout.dims if layout else ())]) for name in Verdicts._fields]
    zarr.open_group(store, mode="a").attrs[MARK] = [*names, *coords]
    dims = layout.dims if layout else ("row",)
    chunks = chunk_shape(shape, LABEL_CHUNK_ROWS)
    options: dict[str, Any] = {"dimension_names": dims, "attributes": attributes, "chunks": chunks}
    for name, cells, fill in zip(names, Verdicts.none(dtype), (-1, np.nan, np.nan, False), strict=True):
        create_array(store, name, shape, cells.dtype, fill_value=fill, **options)
    return ChunkWriter(place, names, shape, chunks)


def create_array(
    store: Any, name: str | None, shape: tuple[int, ...], dtype: DTypeLike, nbytes: int = CHUNK_BYTES, **options: Any
) -> zarr.Array:
    """Unless the `options` say otherwise, a chunk has whole rows of about `nbytes`."""
    rows = chunk_shape(shape[:1], nbytes // (math.prod(shape[1:]) * np.dtype(dtype).itemsize))
    options.setdefault("chunks", (*rows, *shape[1:]))
    codec = BloscCodec(cname="lz4", shuffle="shuffle")  # faster than the default, both ways
    return zarr.create_array(
        store, name=name, shape=shape, dtype=np.dtype(dtype), compressors=codec, config=EVERY_CHUNK, **options
    )
