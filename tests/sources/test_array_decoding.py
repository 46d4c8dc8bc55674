"""No-data and packed values read alike, however a store is given."""

import numpy as np
import pytest
import xarray as xr
import zarr
from arrays import cells

from dwkmeans import InputError, open_table
from dwkmeans.jobs.inputs import Input

pytestmark = pytest.mark.filterwarnings("ignore")
RAW = np.arange(3 * 10 * 8).reshape(3, 10, 8) % 7
ROWS = RAW.reshape(3, -1).T
ROUTES = {
    "path": lambda path: path,
    "array path": lambda path: path / "v",
    "array": lambda path: zarr.open_array(path / "v", mode="r"),
    "group": lambda path: zarr.open_group(path, mode="r"),
    "dask": lambda path: xr.open_zarr(path).v,
    "on disk": lambda path: xr.open_zarr(path, chunks=None),
    "memory": lambda path: xr.open_zarr(path).load().v,
    "raw dask": lambda path: xr.open_zarr(path, decode_cf=False),
    "raw on disk": lambda path: xr.open_zarr(path, decode_cf=False, chunks=None).v,
    "raw memory": lambda path: xr.open_zarr(path, decode_cf=False).load().v,
}


def without(codes, values=ROWS):
    return np.where(codes == ROWS, np.nan, values)


CASES = {
    "float fill": (RAW.astype("f4"), {"_FillValue": 0.0}, without(0)),
    "packed": (RAW.astype("i2"), {"_FillValue": 6, "scale_factor": 0.5, "add_offset": 9.0}, without(6, ROWS / 2 + 9)),
    "nodata": (RAW.astype("u2"), {"nodata": 0}, without(0)),
    "packed nodata": (RAW.astype("u2"), {"nodata": 3, "scale_factor": 0.1}, without(3, ROWS * 0.1)),
    "nodata that no cell can hold": (RAW.astype("u1"), {"nodata": -255}, ROWS),
    "nodatavals": (RAW.astype("i4"), {"nodatavals": [1, None, 5]}, without([1, -1, 5])),
    "unsigned": (-RAW.astype("i1"), {"_Unsigned": "true", "_FillValue": -1}, without(1, -ROWS % 256)),
}


@pytest.mark.parametrize("zarr_format", [2, 3])
@pytest.mark.parametrize("case", CASES)
def test_every_route_gives_the_same_values(tmp_path, case, zarr_format):
    raw, attributes, expected = CASES[case]
    data = xr.Dataset({"v": (("band", "y", "x"), raw, attributes)})
    data.to_zarr(tmp_path, zarr_format=zarr_format, encoding={"v": {"chunks": (2, 4, 8)}})
    for route, give in ROUTES.items():
        np.testing.assert_allclose(cells(give(tmp_path)), expected, err_msg=route)
        source, names = open_table(give(tmp_path)).source, ["x2", "x0"]
        edges = np.array([0, 80])
        taken = Input(source, {}).take(names, lambda: edges)  # noqa: B023
        taken = taken.v if isinstance(taken, xr.Dataset) else taken
        rows = np.asarray(taken).reshape(2, -1).T if taken.ndim == 3 else np.asarray(taken)
        np.testing.assert_allclose(rows, expected[:, [2, 0]], err_msg=route)


@pytest.mark.parametrize("zarr_format", [2, 3])
@pytest.mark.parametrize("attributes", [{}, {"_ARRAY_DIMENSIONS": ["row", "band"]}])
def test_the_default_fill_value_of_a_plain_array_is_a_value(tmp_path, zarr_format, attributes):
    zarr.create_array(tmp_path / "a", data=ROWS, zarr_format=zarr_format, attributes=attributes)
    np.testing.assert_array_equal(cells(tmp_path / "a"), ROWS)


def test_bands_as_variables_keep_the_codes_of_their_dataset():
    cube = xr.DataArray(RAW, {"band": list("rgb")}, ("band", "y", "x"), attrs={"nodatavals": (1, np.nan, 5)})
    np.testing.assert_array_equal(cells(cube.to_dataset("band")), without([1, -1, 5]))


def test_codes_that_fit_no_bands_are_refused():
    with pytest.raises(InputError, match="nodatavals of values has 2 different values"):
        open_table(xr.DataArray(RAW, dims=("band", "y", "x"), attrs={"nodatavals": (1, 2)}))
