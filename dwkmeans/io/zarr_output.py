"""Writes Zarr stores from a stream of row blocks."""

import math
import warnings
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import zarr
from numpy.typing import DTypeLike
from zarr.codecs import BloscCodec

from dwkmeans.io.grid import Layout
from dwkmeans.io.locations import Location

CHUNK_BYTES = 8 << 20
NAMES_ATTRIBUTE = "columns"
# A chunk that is left out because it holds only the fill value would look like a lost one.
EVERY_CHUNK: Any = {"write_empty_chunks": True}


def write_matrix(
    place: Location, blocks: Iterable[np.ndarray], n_rows: int, names: Sequence[str], dtype: DTypeLike
) -> None:
    """One array of rows by columns, in full-width chunks, with the names as an attribute."""
    store, attributes = place.zarr_store(read_only=False), {NAMES_ATTRIBUTE: list(names)}
    _fill(_create(store, None, (n_rows, len(names)), dtype, attributes=attributes), blocks)


def write_labels(place: Location, blocks: Iterable[np.ndarray], shape: tuple[int, ...], layout: Layout | None) -> None:
    """A group with the array `cluster`, which xarray opens with the input's dimensions and coordinates."""
    store, attributes = place.zarr_store(read_only=False), {}
    if layout and layout.coords:
        import xarray

        coordinates = xarray.Dataset(coords=layout.coords).drop_encoding()
        with warnings.catch_warnings(action="ignore"):  # text has no settled type in format 3
            coordinates.to_zarr(store, consolidated=False, zarr_format=3, write_empty_chunks=True)
        if extra := [str(name) for name in layout.coords if name not in layout.dims]:
            attributes = {"coordinates": " ".join(extra)}
    zarr.open_group(store, mode="a")
    dims = layout.dims if layout else ("row",)
    array = _create(store, "cluster", shape, np.int32, fill_value=-1, dimension_names=dims, attributes=attributes)
    _fill(array, (block.reshape(-1, *shape[1:]) for block in blocks))


def _create(store: Any, name: str | None, shape: tuple[int, ...], dtype: DTypeLike, **options: Any) -> zarr.Array:
    length = min(max(CHUNK_BYTES // (math.prod(shape[1:]) * np.dtype(dtype).itemsize), 1), shape[0])
    codec = BloscCodec(cname="lz4", shuffle="shuffle")  # faster than the default, both ways
    return zarr.create_array(
        store,
        name=name,
        shape=shape,
        dtype=np.dtype(dtype),
        chunks=(length, *shape[1:]),
        compressors=codec,
        config=EVERY_CHUNK,
        **options,
    )


def _fill(array: zarr.Array, blocks: Iterable[np.ndarray]) -> None:
    """Write whole chunks only, each once."""
    waiting: list[np.ndarray] = []
    written, step = 0, array.chunks[0]
    for block in blocks:
        waiting.append(block)
        available = sum(map(len, waiting))
        ready = available if written + available == array.shape[0] else available // step * step
        if ready:
            rows = np.concatenate(waiting)
            array[written : written + ready] = rows[:ready]
            waiting, written = [rows[ready:]], written + ready
