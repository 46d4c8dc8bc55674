"""Who writes the results, and that they are the same whoever does."""

import shutil
from pathlib import Path

import dask.array as da
import numpy as np
import pytest
import xarray
import zarr
from hypothesis import given
from hypothesis import strategies as st
from tables import ari, blobs, store

from dwkmeans import WKMeans
from dwkmeans.errors import ClusterError
from dwkmeans.execution import memory, writing
from dwkmeans.execution.blocks import Blocks, slices
from dwkmeans.execution.tree import fold
from dwkmeans.storage.chunks import ChunkWriter, chunk_shape
from dwkmeans.storage.locations import Location
from dwkmeans.storage.zarr_output import create_matrix

VALUES = blobs(120_000, dtype="float32")[0]
JOBS = {
    "labels.zarr": "predict run t.zarr -o out/labels.zarr",
    "labels.parquet": "predict run t.zarr -o out/labels.parquet --keep x9",
    "labels.csv": "predict run t.zarr -o out/labels.csv",
    "selected.zarr": "select run t.zarr -o out/selected.zarr",
    "selected.parquet": "select run t.zarr -o out/selected.parquet",
    "fit": "fit t.zarr -k 4 --seed 0 -o out/fit",
}


def files(folder):
    found = (file for file in Path(folder).rglob("*") if file.is_file() and file.suffix not in (".toml", ".html"))
    return {str(file.relative_to(folder)): file.read_bytes() for file in found}


def test_workers_write_what_threads_do_and_the_client_does_if_they_cannot(cli, cluster, monkeypatch):
    store("t.zarr", VALUES)
    cli("fit t.zarr -k 4 -o run")

    def outputs(flags):
        for line in JOBS.values():
            cli(f"{line} {flags}")
        found = files("out")
        shutil.rmtree("out")
        return found

    expected, on_cluster = outputs(""), f"--scheduler {cluster.scheduler_address}"
    assert {Path(name).parts[0] for name in expected} == set(JOBS)
    with monkeypatch.context() as patch:
        patch.delattr(Blocks, "stream")  # the one way for rows to reach the client
        assert outputs(on_cluster) == expected
    monkeypatch.setattr(writing, "_can_write", lambda probe: False)
    monkeypatch.delattr(writing, "_write_in_tasks")
    assert outputs(on_cluster) == expected


def test_a_worker_that_does_not_see_the_output_writes_nothing(tmp_path):
    matrix = create_matrix(Location.of(tmp_path / "m.zarr"), 10, ["a"], np.dtype(float))
    shutil.rmtree(tmp_path / "m.zarr")
    assert not writing._can_write(Location.of(tmp_path / "probe"))
    with pytest.raises(ClusterError, match="cannot see it"):
        matrix.put(slice(0, 10), [np.ones((10, 1))])
    assert not any(tmp_path.iterdir())


@given(
    st.lists(st.integers(1, 5), min_size=1, max_size=3), st.integers(1, 40), st.sets(st.integers(1, 124), max_size=9)
)
def test_blocks_of_any_length_fill_each_chunk_once(tmp_path_factory, shape, most_rows, cuts):
    shape, place, written = tuple(shape), tmp_path_factory.mktemp("chunks"), []

    class Counting(ChunkWriter):
        def _write(self, chunks):
            written.extend(chunk.start for chunk in chunks)
            super()._write(chunks)

    cells, chunks = np.arange(np.prod(shape)) + 1, chunk_shape(shape, most_rows)
    array, writer = (
        zarr.create_array(place, shape=shape, chunks=chunks, dtype=int),
        Counting(Location.of(place), [""], shape, chunks),
    )
    edges = np.unique(np.minimum([0, *cuts, len(cells)], len(cells)))
    assert fold(writer.merge, (writer.put(rows, [cells[rows]]) for rows in slices(edges))) == []
    np.testing.assert_array_equal(array[:].ravel(), cells)
    assert len(written) == array.nchunks and np.prod(chunks) <= most_rows


@pytest.mark.parametrize("chunks", [(1, 64, 100, 6), (2, 64, 100, 6)])
def test_a_cube_whose_slices_are_larger_than_a_block(cli, monkeypatch, chunks):
    values, truth = blobs(2 * 500 * 300, real=4, noise=2)
    cube = xarray.DataArray(values.reshape(2, 500, 300, 6), dims=("time", "y", "x", "band"), name="v")
    cube.to_dataset().to_zarr("t.zarr", encoding={"v": {"chunks": chunks}}, consolidated=False)
    monkeypatch.setattr(memory, "_thread_bytes", lambda *_: 12 << 20)  # a slice takes 10 MB, and a block may take 3
    cli("fit t.zarr -k 4 -o run --seed 0")
    labels, model = zarr.open_array("run/labels.zarr/cluster")[:], WKMeans.load("run")
    assert labels.shape == (2, 500, 300) and ari(truth, labels.ravel()) > 0.99
    for given_as in ("t.zarr", cube, cube.copy(data=da.from_array(cube.data, chunks))):
        np.testing.assert_array_equal(predicted := model.predict(given_as), labels)
        assert not predicted.chunks or max(predicted.chunks[1]) < 500
    cli("convert t.zarr flat.zarr")
    np.testing.assert_array_equal(zarr.open_array("flat.zarr")[:], values)
