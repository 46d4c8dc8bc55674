"""Finds the files behind a Dask array or an xarray object, so that a change to them is noticed."""

import os
import sys
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import dask.base

from dwkmeans.sources.arrays.grid import Grid
from dwkmeans.sources.watch import Watch
from dwkmeans.storage.locations import Location


def watch_backing(grid: Grid, cells: Sequence[Any], sources: Sequence[Any] = ()) -> None:
    """`sources` are the paths that xarray has noted. Their files count where no Zarr array is found.

    Dask names an array by its path, so the files must also be part of a checkpoint's identity.
    """
    arrays = {id(array): array for each in cells for array in _zarr_arrays(each)}.values()
    if arrays:
        from dwkmeans.sources.arrays.zarr.address import address_of_node
        from dwkmeans.sources.arrays.zarr.watch import watch_over

        addressed = [(address_of_node(array), array) for array in arrays]
        grid.watch = watch_over(addressed)
        grid.identity += [partial(address.fingerprint, array) for address, array in addressed]
    elif paths := sorted({source for source in sources if isinstance(source, str) and os.path.exists(source)}):
        places = [Location.of(path) for path in paths]
        grid.watch = Watch.of(places)
        grid.identity += [place.fingerprint for place in places]


def _zarr_arrays(cells: Any) -> Iterator[Any]:
    if "zarr" not in sys.modules:
        return
    for held in _wrapped(cells) if dask.base.is_dask_collection(cells) else [cells]:
        if type(held).__module__.startswith("xarray."):
            from dwkmeans.sources.arrays.xarray_internals import zarr_behind

            held = zarr_behind(held)
        if isinstance(held, sys.modules["zarr"].Array):
            yield held


def _wrapped(collection: Any) -> Iterator[Any]:
    """The objects that `from_array` and `from_zarr` have put into a graph, each as a layer of its own."""
    for name, layer in sorted(getattr(collection.__dask_graph__(), "layers", {}).items()):
        if name.startswith("original-"):
            yield from (getattr(value, "value", value) for value in layer.values())
