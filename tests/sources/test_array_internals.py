"""The private parts of zarr-python, xarray and Dask that we use. A failure here means that one has moved."""

import dask.array as da
import numpy as np
import xarray as xr
import zarr

from dwkmeans.sources.arrays import backing, xarray_internals
from dwkmeans.sources.arrays.zarr import internals as zarr_internals


def test_zarr_still_has_its_event_loop_and_buffers():
    array = zarr.create_array({}, data=np.arange(1, 4, dtype="u1"), compressors=None)
    assert zarr_internals.sync(zarr_internals.get(array.store, "c/0")) == b"\1\2\3"
    assert zarr_internals.sync(zarr_internals.get(array.store, "c/1")) is None


def test_xarray_still_shows_what_is_behind_a_variable(tmp_path):
    xr.Dataset({"v": ("row", np.arange(3.0))}).to_zarr(tmp_path, consolidated=False)
    variable = xr.open_zarr(tmp_path, chunks=None, consolidated=False).v.variable
    assert not xarray_internals.is_loaded(variable)
    assert xarray_internals.zarr_behind(xarray_internals.lazy_cells(variable)).path == "v"
    assert xarray_internals.is_loaded(variable.load())


def test_xarray_still_reads_our_cells_late():
    variable = xr.Variable("row", xarray_internals.unloaded(zarr.create_array({}, data=np.arange(3))))
    assert not xarray_internals.is_loaded(variable)
    assert variable[[2, 0]].values.tolist() == [2, 0]


def test_dask_still_shows_the_array_that_it_wraps():
    array = zarr.create_array({}, data=np.arange(3))
    assert [each.shape for each in backing._zarr_arrays(da.from_zarr(array) + 1)] == [(3,)]
