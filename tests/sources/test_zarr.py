import logging
import shutil

import numcodecs
import numpy as np
import pytest
import xarray as xr
import zarr
from hypothesis import given
from hypothesis import strategies as st
from tables import ari, blobs, frame, store

from dwkmeans import InputError, WKMeans, open_table
from dwkmeans.sources.arrays.zarr.array import ZarrArray

LAYOUTS = {
    "default": {},
    "uncompressed": {"compressors": None},
    "blosc": {"compressors": zarr.codecs.BloscCodec()},
    "gzip": {"compressors": zarr.codecs.GzipCodec()},
    "big-endian": {"serializer": zarr.codecs.BytesCodec(endian="big")},
    "transposed": {"filters": [zarr.codecs.TransposeCodec(order=(1, 0))]},
    "sharded": {"shards": (60, 12)},
    "sharded, index first": {"shards": {"shape": (60, 12), "index_location": "start"}},
    "format 2": {"zarr_format": 2},
    "format 2, Fortran, Blosc": {"zarr_format": 2, "order": "F", "compressors": numcodecs.Blosc()},
    "format 2, filtered": {"zarr_format": 2, "filters": [numcodecs.Shuffle(8)]},
}
VALUES = blobs(200, noise=7)[0]


@pytest.fixture(scope="module")
def stores(tmp_path_factory):
    folder = tmp_path_factory.mktemp("layouts")
    paths = [
        store(folder / f"{name}{width}", VALUES, (30, width), **layout)
        for name, layout in LAYOUTS.items()
        for width in (4, 12)
    ]
    paths.append(store(folder / "swapped", VALUES.astype(">f8"), (30, 12), zarr_format=2))
    return [ZarrArray(zarr.open_array(path, mode="r"), None, strict=True) for path in paths]


@given(st.integers(0, 199), st.integers(1, 200), st.none() | st.sets(st.integers(0, 11), min_size=1))
def test_reads_what_was_written_in_every_layout(stores, start, length, columns):
    rows, columns = slice(start, min(start + length, 200)), np.array(sorted(columns)) if columns else slice(None)
    for array in stores:
        np.testing.assert_array_equal(array.read((rows, columns)), VALUES[rows][:, columns])


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("kept", [0, 0.02, 0.5, 0.99])
def test_a_truncated_chunk_is_named(tmp_path, layout, kept):
    path = store(tmp_path / "data.zarr", VALUES, (30, 12), **LAYOUTS[layout])
    (chunk,) = (file for file in (path / "c/1/0", path / "1.0") if file.exists())
    chunk.write_bytes(chunk.read_bytes()[: int(chunk.stat().st_size * kept)])
    with pytest.raises(InputError, match=r"Cannot read Chunk (c/1/0|1\.0) of .*data\.zarr"):
        WKMeans(4).fit(path)


@pytest.mark.parametrize("layout", ["default", "sharded"])
def test_a_store_that_vanishes_is_not_read_as_zeros(tmp_path, layout):
    path = store(tmp_path / "data.zarr", VALUES, (30, 12), **LAYOUTS[layout])
    opened, labels = open_table(path), WKMeans(4).fit(path).labels_
    shutil.rmtree(path / "c/1")
    for work in (labels.compute, lambda: WKMeans(4).fit(opened)):
        with pytest.raises(InputError, match=r"c/1/0 of .*data\.zarr is not there"):
            work()


def test_absent_chunks_are_counted_or_refused(tmp_path, caplog):
    path = store(tmp_path / "data.zarr", VALUES, (30, 12), fill_value=np.nan)
    (path / "c/2/0").unlink()
    with caplog.at_level(logging.WARNING):
        labels = WKMeans(4).fit(path).labels_.compute()
    assert "1 of the 7 chunks" in caplog.text
    assert np.flatnonzero(labels < 0).tolist() == list(range(60, 90))
    with pytest.raises(InputError, match="absent, such as c/2/0"):
        open_table(path, strict=True)


def test_a_wrong_path_is_named_and_not_created(tmp_path):
    with pytest.raises(InputError, match=r"nothing at .*typo\.zarr"):
        WKMeans().fit(tmp_path / "typo.zarr")
    assert not any(tmp_path.iterdir())


def test_an_array_opened_by_a_relative_path_stays_found(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    labels = WKMeans(4).fit(zarr.open_array(store("data.zarr", VALUES))).labels_
    monkeypatch.chdir("/")
    assert ari(blobs(200, noise=7)[1], labels.compute()) == 1


def test_a_group_of_columns(tmp_path):
    table, labels = frame()
    group = zarr.open_group(tmp_path / "group.zarr", mode="w")
    for name, chunk in zip(table, (50, 600, 70, 100, 100), strict=True):
        group.create_array(name, data=table[name].to_numpy(), chunks=(chunk,))
    group.create_array("when", data=np.arange(600).astype("M8[D]"))
    model = WKMeans(3, random_state=0).fit(tmp_path / "group.zarr")
    assert ari(labels, model.labels_.compute()) > 0.99
    assert model.left_out_ == {"when": "dates"}
    np.testing.assert_array_equal(model.transform(group).compute(), table[["a", "b", "c"]])


@pytest.fixture
def cube():
    values, labels = blobs(40 * 30, real=3, noise=2, gap=9)
    values[:30], labels[:30] = np.nan, -1
    coords = {
        "y": np.arange(40.0) * 10,
        "x": np.arange(30),
        "band": list("rgbnt"),
        "height": (("y", "x"), np.ones((40, 30))),
    }
    return xr.DataArray(
        values.reshape(40, 30, 5), dims=("y", "x", "band"), coords=coords, name="light"
    ), labels.reshape(40, 30)


@pytest.mark.parametrize("zarr_format", [2, 3])
@pytest.mark.parametrize("path", ["cube.zarr", "cube.zarr/light"])
def test_a_packed_cube_gets_labels_with_its_coordinates(cli, cube, zarr_format, path):
    packing = {"dtype": "int16", "scale_factor": 0.01, "add_offset": 5, "_FillValue": -32768, "chunks": (2, 7, 11)}
    cube[0].transpose("band", "y", "x").to_dataset().to_zarr(
        "cube.zarr", zarr_format=zarr_format, encoding={"light": packing}, consolidated=False
    )
    cli(f"fit {path} -k 4 -o run --seed 0")
    found = xr.open_zarr("run/labels.zarr", consolidated=False).cluster.compute()
    assert (found.dims, found.dtype) == (("y", "x"), np.int32)
    xr.testing.assert_equal(found.coords.to_dataset(), cube[0].isel(band=0, drop=True).coords.to_dataset())
    assert (found[0] == -1).all() and ari(cube[1].ravel(), found.values.ravel()) > 0.99
    model = WKMeans.load("run")
    assert model.get_feature_names_out().tolist() == ["r", "g", "b"]
    np.testing.assert_allclose(model.cluster_centers_[0], cube[0].values[found.values == 0].mean(axis=0), atol=0.01)


@pytest.mark.parametrize("form", ["numpy", "dask", "dataset", "on disk", "not decoded"])
def test_xarray_objects(cube, tmp_path, form):
    cube[0].to_dataset().to_zarr(tmp_path / "c.zarr", consolidated=False, encoding={"light": {"_FillValue": -99.0}})
    data = {
        "numpy": lambda: cube[0],
        "dask": lambda: cube[0].chunk(y=7, x=11, band=2),
        "dataset": lambda: cube[0].to_dataset("band"),
        "on disk": lambda: xr.open_zarr(tmp_path / "c.zarr", chunks=None, consolidated=False).light,
        "not decoded": lambda: xr.open_zarr(tmp_path / "c.zarr", decode_cf=False, consolidated=False).light,
    }[form]()
    model = WKMeans(4, random_state=0).fit(data)
    assert model.labels_.dims == ("y", "x") and model.labels_.y[1] == 10
    assert ari(cube[1].ravel(), model.labels_.values.ravel()) > 0.99
    selected = model.transform(data)
    assert type(selected) is type(data)
    assert list(selected if form == "dataset" else selected.band.values) == ["r", "g", "b"]


@pytest.mark.parametrize("form", ["memory", "path", "unloaded"])
def test_a_transposed_variable_is_aligned_by_its_dimensions(tmp_path, form):
    table = frame()[0]
    data = xr.Dataset({name: (("y", "x", "t"), cells.to_numpy().reshape(10, 10, 6)) for name, cells in table.items()})
    data["b"] = data.b.transpose("x", "t", "y")
    data.to_zarr(path := tmp_path / "d.zarr", consolidated=False)
    given = {"memory": data, "path": path, "unloaded": xr.open_zarr(path, chunks=None, consolidated=False)}[form]
    found, expected = (WKMeans(3, random_state=0).fit(each) for each in (given, table))
    np.testing.assert_array_equal(found.labels_.transpose("y", "x", "t").values.ravel(), expected.labels_)
    assert found.inertia_ == pytest.approx(expected.inertia_)


def test_an_unclear_feature_dimension_is_asked_for(cube):
    unclear = cube[0].rename(band="depth")
    with pytest.raises(InputError, match="y, x, depth holds the features"):
        WKMeans(4).fit(unclear)
    assert WKMeans(4).fit(open_table(unclear, feature_dim="depth")).n_features_in_ == 5


def test_labels_of_a_large_cube_with_a_leading_axis_of_one(cli):
    values = blobs(600 * 400, real=3, noise=0, dtype="float32")[0]
    cube = xr.DataArray(values.reshape(1, 600, 400, 3), dims=("time", "y", "x", "band"), name="light")
    cube.to_dataset().to_zarr("cube.zarr", consolidated=False, encoding={"light": {"chunks": (1, 50, 400, 3)}})
    cli("fit cube.zarr -k 4 -o run")
    found = zarr.open_array("run/labels.zarr/cluster")[:]
    np.testing.assert_array_equal(found, WKMeans.load("run").predict(values).reshape(1, 600, 400))
