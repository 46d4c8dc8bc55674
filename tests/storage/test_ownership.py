"""Only our own results are replaced, and what we write is exact and private."""

import os
import pickle
import shutil
import stat
from pathlib import Path

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import xarray as xr
import zarr
from rounds import before_each_round
from tables import frame, store

from dwkmeans import InputError, WKMeans, open_table

FORMAT_1 = Path(__file__).parents[1] / "format-1"
TABLE = frame()[0]


def snapshot():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def write(path, content="mine"):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(content)


@pytest.fixture
def run(cli):
    TABLE.to_parquet("t.parquet")
    cli("fit t.parquet -k 3 -o run --seed 0")


def group_with_our_name():
    group = zarr.open_group("out.zarr")
    group["cluster"], group["rain"] = np.zeros(3), np.ones(3)


FOREIGN = {
    "a group with our array's name": (group_with_our_name, "predict run t.parquet -o out.zarr"),
    "an array": (lambda: store("out.zarr", np.ones((3, 2))), "convert t.parquet out.zarr"),
    "a Parquet file": (lambda: TABLE.to_parquet("out.parquet"), "select run t.parquet -o out.parquet"),
    "a folder with our name": (lambda: write("out/labels.parquet/a=1/p.parquet"), "predict run t.parquet -o out"),
    "another tool's marker": (lambda: write("out/_SUCCESS", ""), "predict run t.parquet -o out"),
    "another tool's model": (lambda: write("out/model.json", "{}"), "fit t.parquet -o out"),
    "a report": (lambda: write("out/report.html"), "fit t.parquet -o out"),
    "a folder with our work's name": (lambda: write("out/.unfinished/staged-play.txt"), "fit t.parquet -o out"),
    "a fit's labels": (lambda: None, "select run t.parquet -o run/labels.parquet"),
    "a fit's labels, by predict": (lambda: None, "predict run t.parquet -o run/labels.parquet"),
    "a file in the place of our labels": (lambda: TABLE.to_parquet("run/labels.parquet"), "fit t.parquet -o run"),
}


@pytest.mark.parametrize("case", FOREIGN)
def test_overwrite_refuses_what_is_not_ours(cli, run, case):
    make, line = FOREIGN[case]
    make()
    before = snapshot()
    assert " holds " in cli(f"{line} --overwrite", code=2).err
    assert snapshot() == before


def test_a_store_of_ours_is_no_longer_ours_once_an_array_is_added(cli, run):
    cli("predict run t.parquet -o out.zarr")
    zarr.open_group("out.zarr")["rain"] = np.ones(3)
    assert "other data" in cli("predict run t.parquet -o out.zarr --overwrite", code=2).err


def test_an_empty_temporary_file_is_replaced(cli, run):
    Path("out.parquet").touch()
    cli("select run t.parquet -o out.parquet --overwrite")
    assert len(pd.read_parquet("out.parquet")) == 600


@pytest.mark.parametrize(
    "line",
    [
        "fit table.csv -k 2 -o run",
        "predict run table.csv -o predicted",
        "predict run table.csv -o labels.zarr",
        "select run table.csv -o selected.zarr",
        "select run table.csv -o selected.parquet",
    ],
)
def test_results_of_format_1_count_as_ours(cli, line):
    shutil.copytree(FORMAT_1, ".", dirs_exist_ok=True)
    before = snapshot()
    assert "exists already" in cli(line, code=2).err
    cli(f"{line} --overwrite")
    assert snapshot() != before


def test_a_checkpoint_is_for_its_owner_alone(cli, monkeypatch):
    TABLE.to_csv("t.csv")
    open_to_others = []

    def look(*_):
        open_to_others.extend(
            path for path in Path().rglob("*") if path.name in (".unfinished", "survey.npz") and is_open(path)
        )
        raise OSError("stopped")

    def is_open(path):
        return stat.S_IMODE(path.stat().st_mode) & 0o077

    with monkeypatch.context() as patch:
        before_each_round(patch, look)
        cli("fit t.csv -k 3 -o run", code=4)
    assert Path("run/.unfinished/survey.npz").exists() and not open_to_others
    cli("fit t.csv -k 3 -o run")
    assert Path("run/model.json").stat().st_mode == Path("t.csv").stat().st_mode


@pytest.mark.parametrize("kind", ["dask array", "dask frame", "xarray", "csv", "url"])
def test_a_pickle_holds_neither_rows_nor_secrets(tmp_path, kind):
    table = frame(20_000)[0]
    table.to_csv(tmp_path / "t.csv")
    table.to_parquet("memory://pickled/t.parquet")
    data = {
        "dask array": lambda: da.from_array(table.to_numpy()),
        "dask frame": lambda: dd.from_pandas(table),
        "xarray": lambda: xr.DataArray(table.to_numpy()).chunk(),
        "csv": lambda: tmp_path / "t.csv",
        "url": lambda: open_table("memory://pickled/t.parquet", storage_options={"token": "hush-hush"}),
    }[kind]()
    model = WKMeans(3, random_state=0).fit(data)
    pickled = pickle.dumps(model)
    assert len(pickled) < 100_000 and b"hush-hush" not in pickled and str(tmp_path).encode() not in pickled
    np.testing.assert_array_equal(pickle.loads(pickled).predict(table.to_numpy()), model.labels_)


@pytest.mark.parametrize("suffix", ["parquet", "csv"])
def test_ids_stay_exact_in_zarr(cli, run, suffix):
    ids = {"key": 2**62 + np.arange(600), "zip": [f"{at:05}" for at in range(600)]}
    getattr(TABLE.assign(**ids), f"to_{suffix}")(f"ids.{suffix}", index=False)
    cli(f"select run ids.{suffix} --keep key,zip -o selected.zarr")
    cli(f"convert ids.{suffix} --exclude zip -o all.zarr")
    cli(f"convert ids.{suffix} --exclude zip -o all.zarr --overwrite")
    selected, converted = zarr.open_group("selected.zarr"), zarr.open_group("all.zarr")
    assert selected["key"][:].tolist() == converted["key"][:].tolist() == ids["key"].tolist()
    assert selected["zip"][:].tolist() == ids["zip"]
    np.testing.assert_array_equal(WKMeans.load("run").predict("all.zarr"), WKMeans.load("run").predict(TABLE))


def test_small_ids_share_the_one_array(cli, run):
    TABLE.assign(key=np.arange(600)).to_parquet("ids.parquet")
    cli("select run ids.parquet --keep key -o selected.zarr")
    np.testing.assert_array_equal(zarr.open_array("selected.zarr")[:], np.c_[np.arange(600), TABLE[["a", "b", "c"]]])


def test_a_kept_column_keeps_its_name(cli, run):
    TABLE.assign(distance=np.arange(600), Cluster="mine").to_parquet("new.parquet")
    assert "'dwkmeans_distance'" in cli("predict run new.parquet --keep distance,Cluster -o out.parquet").err
    labels = pd.read_parquet("out.parquet")
    assert list(labels)[2:] == ["distance", "Cluster", "dwkmeans_cluster", "dwkmeans_distance", "confidence", "unusual"]
    assert labels.distance.tolist() == list(range(600))


@pytest.mark.parametrize("name", ["t.npy", "t.csv", "t.parquet", "t.zarr"])
@pytest.mark.parametrize("moment", ["between passes", "before lazy labels"])
def test_a_changed_input_is_noticed(tmp_path, monkeypatch, name, moment):
    path = tmp_path / name

    def save(table):
        writers = {
            ".npy": lambda: np.save(path, table),
            ".csv": lambda: table.to_csv(path),
            ".parquet": lambda: table.to_parquet(path),
            ".zarr": lambda: store(path, table.to_numpy(), overwrite=True),
        }
        writers[path.suffix]()

    save(TABLE)
    if moment == "between passes":
        before_each_round(monkeypatch, lambda: save(TABLE[::-1]))
    with pytest.raises(InputError, match=f"{name}.* changed"):
        labels = WKMeans(3, cache=False).fit(path).labels_
        assert moment == "before lazy labels" and os.path.exists(path)
        save(TABLE[::-1])
        labels.compute()
