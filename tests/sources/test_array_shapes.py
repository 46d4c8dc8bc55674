"""Cubes, images, calendars and text."""

import sys

import dask.array as da
import fsspec
import numpy as np
import pytest
import xarray as xr
import zarr
from arrays import SMALL_BLOCKS, cells
from tables import ari, blobs
from zarr.dtype import VariableLengthBytes

from dwkmeans import InputError, WKMeans, open_table
from dwkmeans.jobs.inputs import Input
from dwkmeans.model.schema import Kind
from dwkmeans.scan.block import Block
from dwkmeans.sources.arrays.matrix import open_matrix
from dwkmeans.sources.arrays.npy import open_npy
from dwkmeans.storage.locations import Location

pytestmark = pytest.mark.filterwarnings("ignore")
VALUES, LABELS = blobs(600, k=3, real=3, noise=1, gap=9)


@pytest.mark.parametrize("shape", [(600,), (20, 30), (1, 20, 30)])
@pytest.mark.parametrize("axis", [0, 1, -1])
@pytest.mark.parametrize("form", ["numpy", "dask", "zarr", "npy", "remote npy", "remote Fortran npy"])
def test_an_axis_number_gives_the_features(tmp_path, form, axis, shape):
    cube = np.moveaxis(VALUES.reshape(*shape, 4), -1, axis).copy("F" if "Fortran" in form else "C")
    if form == "zarr":
        source = open_table(zarr.create_array(tmp_path, data=cube), feature_dim=str(axis)).source
    elif "npy" in form:
        url = f"memory://{tmp_path}/c.npy" if "remote" in form else f"{tmp_path}/c.npy"
        with fsspec.open(url, "wb") as file:
            np.save(file, cube)
        source = open_npy(Location.of(url), str(axis))
    else:
        source = open_matrix(da.from_array(cube, 7) if form == "dask" else cube, feature_dim=axis)
    np.testing.assert_array_equal(cells(source), VALUES)
    opened, names = Input(source, {}), ["x3", "x0"]
    blocks = opened.values(names, opened.plan(names, SMALL_BLOCKS))
    labels = opened.label(
        names, lambda block: (block.values[:, 0] > block.values[:, 1]).astype("i4"), lambda: blocks.map(Block)
    )
    np.testing.assert_array_equal(labels, (VALUES[:, 3] > VALUES[:, 0]).reshape(shape))


@pytest.mark.parametrize("given", [None, 3, "band"])
def test_the_axis_of_a_cube_is_asked_for(given):
    with pytest.raises(InputError, match="a number from 0 to 2, with --feature-dim"):
        open_matrix(VALUES.reshape(20, 30, 4), feature_dim=given)


def test_a_lone_array_may_have_its_features_first(tmp_path):
    attributes = {"columns": list("abcd")}
    zarr.create_array(tmp_path, data=VALUES.T.copy(), dimension_names=("feature", "sample"), attributes=attributes)
    assert open_table(tmp_path).features == list("abcd")
    np.testing.assert_array_equal(cells(tmp_path), VALUES)


@pytest.mark.parametrize("inside", ["", "full"])
@pytest.mark.parametrize("zarr_format", [2, 3])
def test_an_ome_image(tmp_path, zarr_format, inside):
    kinds = {"t": "time", "c": "channel", "z": "space", "y": "space", "x": "space"}
    scales = {"axes": [{"name": name, "type": kind} for name, kind in kinds.items()]}
    ome = {
        "multiscales": [scales | {"datasets": [{"path": "full"}, {"path": "half"}]}],
        "omero": {"channels": [{"label": label} for label in ("DAPI", "GFP", "RFP", "Cy5")]},
    }
    group = zarr.create_group(tmp_path, zarr_format=zarr_format, attributes=ome if zarr_format == 2 else {"ome": ome})
    image = VALUES.T.reshape(1, 4, 1, 20, 30).copy()
    group.create_array("full", data=image, chunks=(1, 1, 1, 2, 16))
    group.create_array("half", data=image[..., ::2, ::2].copy())
    np.testing.assert_array_equal(cells(tmp_path / inside), VALUES)  # in blocks far smaller than the image
    model = WKMeans(3, random_state=0).fit(tmp_path / inside)
    assert model.feature_names_in_.tolist() == ["DAPI", "GFP", "RFP", "Cy5"]
    assert dict(model.labels_.sizes) == {"t": 1, "z": 1, "y": 20, "x": 30}
    assert ari(LABELS, model.labels_.values.ravel()) > 0.99


@pytest.mark.parametrize("calendar", ["noleap", "360_day", "standard"])
@pytest.mark.parametrize("has_cftime", [False, True])
def test_labels_keep_the_times_of_any_calendar(cli, monkeypatch, calendar, has_cftime):
    if has_cftime:
        pytest.importorskip("cftime")
    else:
        monkeypatch.setitem(sys.modules, "cftime", None)
    units = {"units": "days since 2000-01-01", "calendar": calendar}
    columns = {name: ("time", column) for name, column in zip("abcd", VALUES.T, strict=True)}
    edges = (("time", "side"), np.arange(600)[:, None] + [0, 1])
    time = ("time", np.arange(600), units | {"bounds": "edges"})
    xr.Dataset(columns | {"edges": edges, "seen": ("time", np.arange(600), units)}, {"time": time}).to_zarr("t.zarr")
    assert open_table("t.zarr").left_out == {"seen": "dates", "edges": "another shape"}
    cli("fit t.zarr -k 3 -o run")
    labels = xr.open_zarr("run/labels.zarr", decode_times=False, consolidated=False)
    assert labels.time.values.tolist() == list(range(600))
    assert labels.time.units.startswith("days since 2000-01-01")
    assert labels.time.calendar == calendar.replace("standard", "proleptic_gregorian")


@pytest.mark.parametrize("zarr_format", [2, 3])
@pytest.mark.parametrize("dtype", ["S4", "U4", str, VariableLengthBytes()])
def test_text_in_a_group_is_a_category_and_can_be_kept(tmp_path, dtype, zarr_format):
    group = zarr.create_group(tmp_path, zarr_format=zarr_format)
    group.create_array("a", data=VALUES[:, 0].copy())
    texts = group.create_array("name", shape=(600,), chunks=(300,), dtype=dtype)
    text = "ab" if texts.dtype.kind in "UT" else b"ab"
    texts[:300] = np.array([text] * 300, texts.dtype)
    opened = open_table(tmp_path)
    assert [column.kind for column in opened.schema.features] == [Kind.NUMBER, Kind.CATEGORY]
    (block,) = opened.table(["name"], np.array([0, 600])).blocks.collect("Reading")
    assert block.dictionaries == {0: ["ab"]}
    np.testing.assert_array_equal(block.values[:, 0], [0] * 300 + [np.nan] * 300)
    (records,) = opened.kept(["name"], np.array([0, 600])).collect("Reading")
    assert records["name"].to_pylist() == [text] * 300 + [text[:0]] * 300


def test_bytes_name_the_features(tmp_path):
    xr.Dataset({"v": (("row", "band"), VALUES)}, {"band": np.array([b"r", b"g", b"b", b"ir"])}).to_zarr(tmp_path)
    assert open_table(tmp_path).features == ["r", "g", "b", "ir"]
