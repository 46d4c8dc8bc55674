"""Stores in zip files, on web servers and on other filesystems, and inputs that change."""

import pickle
import shutil

import dask.array as da
import dask.base
import fsspec
import numpy as np
import pytest
import xarray as xr
import zarr
from arrays import cells, serving
from tables import ari, blobs
from zarr.storage import ZipStore

from dwkmeans import InputError, WKMeans, open_table
from dwkmeans.storage.locations import Location

pytestmark = pytest.mark.filterwarnings("ignore")
VALUES, LABELS = blobs(200, k=3, real=3, noise=1, gap=9)
LAYOUTS = [{}, {"zarr_format": 2}, {"shards": (100, 4)}]
DATASET = xr.Dataset({"v": (("row", "band"), VALUES)}, {"band": list("abcd")})


def store(path, values, chunks, **options):
    """By assignment: early zarr-python 3.1 loses chunks of a shard that it is given as `data`."""
    zarr.create_array(path, shape=values.shape, dtype=values.dtype, chunks=chunks, **options)[:] = values
    return path


def test_linked_chunk_folders_are_followed(tmp_path):
    path = store(tmp_path / "a.zarr", VALUES, (50, 4))
    (path / "c").rename(tmp_path / "elsewhere")
    (path / "c").symlink_to(tmp_path / "elsewhere")
    np.testing.assert_array_equal(cells(path, strict=True), VALUES)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("under_its_name", [False, True])
def test_a_zipped_store(tmp_path, layout, under_its_name):
    path = store(tmp_path / "a.zarr", VALUES, (50, 4), **layout)
    archive = shutil.make_archive(path, "zip", *((tmp_path, "a.zarr") if under_its_name else (path,)))
    node = zarr.open_array(ZipStore(archive), path="a.zarr" if under_its_name else "", mode="r")
    for data in (archive, node):
        np.testing.assert_array_equal(cells(data, strict=True), VALUES)


def test_zipped_and_served_stores_reach_workers(tmp_path, client):
    DATASET.to_zarr(tmp_path / "a.zarr")
    archive = shutil.make_archive(tmp_path / "a", "zip", tmp_path / "a.zarr")
    with serving(tmp_path, "sig=1") as url:
        for data in (f"{archive}/v", zarr.open_group(ZipStore(archive), mode="r"), f"{url}/a.zarr?sig=1"):
            np.testing.assert_array_equal(cells(data), VALUES)


def test_a_zip_that_is_being_written_is_never_opened_again(tmp_path):
    with ZipStore(tmp_path / "a.zip", mode="w") as writing:
        opened = open_table(zarr.create_array(writing, data=VALUES))
        np.testing.assert_array_equal(cells(opened.source), VALUES)
        with pytest.raises(InputError, match="still open for writing"):
            pickle.dumps(opened.source.variables)
    np.testing.assert_array_equal(cells(tmp_path / "a.zip"), VALUES)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_blocking_filesystem(tmp_path, layout):
    url = f"memory://{tmp_path}/a.zarr"
    fsspec.filesystem("memory").put(str(store(tmp_path / "a.zarr", VALUES, (50, 4), **layout)), url, recursive=True)
    for data in (url, zarr.open_array(url, mode="r")):
        np.testing.assert_array_equal(cells(data, strict=True), VALUES)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(("query", "missing"), [("", 404), ("sig=a%2Bb%3D&se=1", 403)])
def test_a_server_that_lists_nothing(tmp_path, layout, query, missing):
    store(tmp_path / "a.zarr", VALUES, (50, 4), **layout)
    with serving(tmp_path, query, missing) as url:
        opened = open_table(f"{url}/a.zarr?{query}".rstrip("?"), strict=True)
        np.testing.assert_array_equal(cells(opened.source), VALUES)
        opened.source.watch.check()


@pytest.mark.parametrize("zarr_format", [2, 3])
def test_a_served_group_needs_its_list(tmp_path, zarr_format):
    DATASET.to_zarr(tmp_path / "listed", zarr_format=zarr_format)
    DATASET.to_zarr(tmp_path / "bare", zarr_format=zarr_format, consolidated=False)
    with serving(tmp_path) as url:
        for path in ("listed", "bare/v"):
            model = WKMeans(3, random_state=0).fit(f"{url}/{path}")
            assert model.feature_names_in_.tolist() == list("abcd") and ari(LABELS, model.labels_.values) > 0.99
        with pytest.raises(InputError, match="consolidate_metadata"):
            open_table(f"{url}/bare")


def test_only_a_404_at_the_start_marks_a_chunk_as_absent(tmp_path, caplog):
    path = store(tmp_path / "a.zarr", VALUES, (50, 4), fill_value=np.nan)
    (path / "c/1/0").unlink()
    with serving(tmp_path, "sig=hidden", missing=403) as url, pytest.raises(InputError, match="answers 403") as caught:
        open_table(f"{url}/a.zarr?sig=hidden")
    assert "hidden" not in str(caught.value)
    with serving(tmp_path) as url:
        with pytest.raises(InputError, match="absent, such as c/1/0"):
            open_table(f"{url}/a.zarr", strict=True)
        source = open_table(f"{url}/a.zarr").source
        assert "1 of the 4 chunks" in caplog.text
        assert np.flatnonzero(np.isnan(cells(source)[:, 0])).tolist() == list(range(50, 100))
        (path / "c/2/0").unlink()
        with pytest.raises(InputError, match=r"c/2/0 of .* is not there"):
            cells(source)


WATCHED = {
    "path": lambda url: url,
    "group": lambda url: zarr.open_group(url, mode="r"),
    "array": lambda url: zarr.open_array(f"{url}/v", mode="r"),
    "Dask": lambda url: da.from_zarr(f"{url}/v"),
    "xarray": lambda url: xr.open_zarr(url).v,
    "xarray on disk": lambda url: xr.open_zarr(url, chunks=None),
}


@pytest.mark.parametrize("protocol", ["", "memory://"])
@pytest.mark.parametrize("route", WATCHED)
def test_a_rewritten_store_is_noticed(tmp_path, route, protocol):
    DATASET.to_zarr(url := f"{protocol}{tmp_path}/a.zarr")
    source = open_table(WATCHED[route](url)).source
    watch, before = pickle.loads(pickle.dumps(source.watch)), source.fingerprint()
    watch.check()
    assert open_table(WATCHED[route](url)).source.fingerprint() == before
    zarr.open_array(f"{url}/v")[5] = 0
    with pytest.raises(InputError, match=r"a\.zarr/v has changed"):
        watch.check()
    assert open_table(WATCHED[route](url)).source.fingerprint() != before


def test_rewritten_files_are_noticed(tmp_path):
    def write(values):
        np.save(tmp_path / "a.npy", values)
        with ZipStore(tmp_path / "a.zip", mode="w") as writing:
            zarr.create_array(writing, data=values)
        xr.Dataset({"v": (("row", "band"), values)}).to_netcdf(tmp_path / "a.nc", engine="scipy")

    write(VALUES)
    with xr.open_dataset(shutil.copy(tmp_path / "a.nc", tmp_path / "b.nc")) as netcdf:
        watches = [open_table(data).source.watch for data in (tmp_path / "a.npy", tmp_path / "a.zip", netcdf)]
    write(VALUES[1:])
    shutil.copy(tmp_path / "a.nc", tmp_path / "b.nc")
    for watch in watches:
        with pytest.raises(InputError, match="has changed"):
            watch.check()


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("row", [0, 199])
def test_an_array_with_no_files_is_known_by_its_content(layout, row):
    array = zarr.create_array({}, shape=(200, 4), chunks=(50, 4), dtype=float, **layout)
    array[:100] = VALUES[:100]
    source, before = open_table(array).source, open_table(array).source.fingerprint()
    np.testing.assert_array_equal(cells(source)[:100], VALUES[:100])
    assert open_table(array).source.fingerprint() == before
    array[row] = 7
    assert open_table(array).source.fingerprint() != before
    with pytest.raises(InputError, match="has changed"):
        cells(source)


def test_fingerprints_keep_the_form_that_checkpoints_hold(tmp_path):
    DATASET.to_zarr(tmp_path / "g.zarr", encoding={"v": {"_FillValue": -9.0}})
    np.save(tmp_path / "a.npy", VALUES)
    for given, file in {"g.zarr": "g.zarr/v", "g.zarr/v": "g.zarr/v", "a.npy": "a.npy"}.items():
        expected = dask.base.tokenize([Location.of(tmp_path / file).fingerprint()])
        assert open_table(tmp_path / given).source.fingerprint() == expected
    assert open_table(VALUES).source.fingerprint() == dask.base.tokenize([VALUES])
