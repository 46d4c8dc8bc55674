"""DataFrames, Parquet and npy, and matching new data to a model."""

import decimal

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
import xarray as xr
from tables import ari, frame, store

from dwkmeans import InputError, WKMeans, open_table
from dwkmeans.execution.memory import BlockSize


def never_compute(*args, **kwargs):
    raise AssertionError("computed")


def test_every_format_gives_the_same_model(tmp_path):
    table, _ = frame(70_000, gap=2)
    table.loc[::9, "b"] = np.nan
    values = table.to_numpy()
    table.to_parquet(tmp_path / "t.parquet", row_group_size=9000)
    table.to_csv(tmp_path / "t.csv")
    np.save(tmp_path / "c.npy", np.ascontiguousarray(values))
    np.save(tmp_path / "f.npy", np.asfortranarray(values))
    expected = WKMeans(5, random_state=0).fit(values)
    files = [tmp_path / name for name in ("t.parquet", "t.csv", "c.npy", "f.npy")]
    objects = [
        table,
        dd.from_pandas(table, 7),
        da.from_array(values, (999, 2)),
        xr.DataArray(values),
        table.to_xarray(),
    ]
    for data in (*files, store(tmp_path / "t.zarr", values), *objects):
        model = WKMeans(5, random_state=0).fit(data)
        np.testing.assert_array_equal(np.asarray(model.labels_), expected.labels_)
        saved_index = [False] * (data is files[1])
        assert model.get_support().tolist() == [*saved_index, *expected.get_support()]


def mixed(table):
    return table.assign(
        a=(table.a * 100).round().astype("Int64").mask(table.index % 20 == 0),
        b=table.b.astype("float64[pyarrow]"),
        c=table.c.astype(str),
        d=[decimal.Decimal(str(cell)) for cell in table.d],
        flag=(table.e > 0).astype("boolean"),
        name="text",
        kind=pd.Categorical(table.index % 2),
        when=pd.Timestamp("2020-01-01", tz="UTC"),
        one=1,
    )


@pytest.mark.parametrize("kind", ["pandas", "dask", "parquet"])
def test_mixed_types(tmp_path, kind):
    table, labels = frame(gap=10)
    mixed(table).assign(kind=pd.Categorical(["u", "v"] * 300)).to_parquet(tmp_path / "t.parquet")
    data = {"pandas": mixed(table), "dask": dd.from_pandas(mixed(table), 3), "parquet": tmp_path / "t.parquet"}[kind]
    model = WKMeans(3, random_state=0).fit(data)
    assert [column.name for column in open_table(data).schema.features if column.is_category] == [
        "flag",
        "name",
        "kind",
    ]
    assert open_table(data).left_out == {"when": "dates"}
    assert model.left_out_.keys() == {"name", "when", "one"}
    assert model.left_out_["name"] == model.left_out_["one"] == "constant"
    assert model.get_feature_names_out().tolist() == ["a", "b", "c"]
    assert ari(labels, np.asarray(model.labels_)) > 0.98


def test_a_filtered_dask_frame_stays_lazy_and_aligned(tmp_path):
    table, _ = frame(3000)
    dd.from_pandas(table.assign(note="x", row=table.index), 12).to_parquet(tmp_path)
    lazy = dd.read_parquet(tmp_path)
    lazy = lazy[(lazy.e > 0) & (lazy.row > 700)]
    model = WKMeans(3, random_state=0).fit(lazy)
    with dask.config.set(scheduler=never_compute):
        labelled, selected = lazy.assign(cluster=model.predict(lazy)), model.transform(lazy)
    labelled = labelled.compute()
    np.testing.assert_array_equal(labelled.cluster, model.predict(table.assign(row=table.index).loc[labelled.index]))
    np.testing.assert_array_equal(labelled.cluster, model.labels_.compute())
    assert isinstance(selected, dd.DataFrame) and list(selected.columns) == ["a", "b", "c"]


@pytest.mark.parametrize("chunks", [((0, 100, 0, 1, 499), (5,)), (250, 2), "unknown"])
def test_dask_arrays_of_any_chunking_stay_lazy(chunks):
    values = frame()[0].to_numpy()
    array = da.from_array(values, (77, 3) if chunks == "unknown" else chunks)
    array = array[array[:, 0] < np.inf] if chunks == "unknown" else array
    model = WKMeans(3, random_state=0).fit(array)
    with dask.config.set(scheduler=never_compute):
        labels, selected = model.predict(array), model.transform(array)
    np.testing.assert_array_equal(labels.compute(), WKMeans(3, random_state=0).fit_predict(values))
    np.testing.assert_array_equal(selected.compute(), values[:, :3])
    assert np.isnan(array.shape[0]) == (chunks == "unknown")


def test_a_stray_word_among_numbers_is_located():
    table = frame()[0].astype({"b": object})
    table.loc[417, "b"] = "12kg"
    with pytest.raises(InputError, match="'b' should hold numbers, but has '12kg' at index 417"):
        WKMeans(3).fit(table)
    assert "b" in WKMeans(3).fit(open_table(table, na_values="12kg")).feature_names_in_


def test_choosing_columns():
    table = frame()[0].rename(columns={"d": "size [cm]", "e": "row_id"}).assign(note="x")
    assert open_table(table, columns=["A,b", "size [cm]"]).features == ["a", "b", "size [cm]"]
    assert open_table(table, exclude="*_id").left_out == {"row_id": "excluded"}
    with pytest.raises(InputError, match="Did you mean 'row_id'"):
        open_table(table, exclude="rowid")
    assert [column.is_category for column in open_table(table, columns="a,note").schema.features] == [False, True]
    with pytest.raises(InputError, match="'note' holds durations"):
        WKMeans(3).fit(open_table(table.assign(note=pd.Timedelta(1)), columns="a,note"))


def test_predict_matches_columns_by_name():
    table, _ = frame()
    model = WKMeans(3, random_state=0).fit(table.assign(year=2020))
    shuffled = table.assign(extra=7).iloc[:, ::-1].rename(columns=str.upper)
    np.testing.assert_array_equal(model.predict(shuffled), model.labels_)
    pd.testing.assert_frame_equal(model.transform(table[["c", "b", "a"]]), table[["a", "b", "c"]])
    with pytest.raises(InputError, match="lacks: 'b'"):
        model.predict(table.drop(columns="b"))
    with pytest.raises(InputError, match="'b' holds text"):
        model.predict(table.assign(b="x"))


def test_a_frame_with_numbered_columns_is_matched_by_number():
    table = pd.DataFrame(frame()[0].to_numpy())
    model = WKMeans(3, random_state=0).fit(table)
    np.testing.assert_array_equal(model.predict(table.iloc[:, ::-1]), model.labels_)


def test_drift_names_a_column_in_another_unit():
    old, new = (frame(seed=0, rows=rows)[0].assign(e=lambda table: 1000 + 700 * table.e) for rows in (3000, 2000))
    model = WKMeans(3, random_state=0).fit(old)
    assert model.drift(new) == {}
    assert list(model.drift(new.assign(e=new.e * 1.609))) == ["e"]
    assert list(model.drift(new.assign(e=new.e / 1.609))) == ["e"]
    assert "missing" in model.drift(new.assign(a=np.nan))["a"]


def test_hive_partitions_in_natural_order(cli):
    table, _ = frame(1200)
    table.assign(month=np.arange(1200) // 100 + 1, id=np.arange(1200)).to_parquet("data", partition_cols=["month"])
    cli("fit data -k 3 -o run --keep id,month --exclude id")
    labels = pd.read_parquet("run/labels.parquet")
    assert list(labels) == ["source_file", "source_row", "id", "month", "cluster", "distance", "confidence", "unusual"]
    assert labels.id.tolist() == list(range(1200))
    assert (labels.month == labels.id // 100 + 1).all() and (labels.source_row == labels.id % 100).all()
    assert "month=10" in labels.source_file[950]


def test_a_kept_hive_code_keeps_its_zeros(cli):
    frame()[0].assign(zip=["01234", "56789"] * 300).to_parquet("lake", partition_cols=["zip"])
    cli("fit lake -k 3 -o run --keep zip")
    assert pd.read_parquet("run/labels.parquet").zip.tolist() == ["01234"] * 300 + ["56789"] * 300


def test_files_are_matched_by_name_and_only_needed_columns_are_read(tmp_path, monkeypatch):
    table, labels = frame()
    table[:300].assign(a=table.a.round().astype(int)).to_parquet(tmp_path / "1.parquet")
    table[:0].to_parquet(tmp_path / "2.parquet")
    table[300:].iloc[:, ::-1].drop(columns="e").rename(columns=str.upper).to_parquet(tmp_path / "3.parquet")
    with pytest.raises(InputError, match=r"3\.parquet has no column 'e'"):
        WKMeans(3).fit(tmp_path)
    asked, read = set(), pq.ParquetFile.read_row_groups
    monkeypatch.setattr(
        pq.ParquetFile,
        "read_row_groups",
        lambda self, groups, names, **how: asked.update(names) or read(self, groups, names, **how),
    )
    model = WKMeans(3, random_state=0).fit(open_table(tmp_path / "*.parquet", columns="a,b,c"))
    assert ari(labels, model.labels_.compute()) > 0.98
    assert asked == set("abcABC")


def test_a_row_group_too_large_for_memory_is_read_in_parts(tmp_path):
    table, _ = frame(50_000)
    table.to_parquet(tmp_path / "t.parquet")
    data = open_table(tmp_path / "t.parquet")
    edges = data.plan(data.features, BlockSize(9000, 12_000, 10**6))
    assert np.diff(edges).tolist() == [10_000] * 5
    np.testing.assert_array_equal(np.vstack(data.values(data.features, edges).collect("")), table)


@pytest.mark.parametrize("name", ["t.parquet", "t.npy"])
def test_a_truncated_file_is_named(tmp_path, name):
    table, path = frame()[0], tmp_path / name
    table.to_parquet(path) if name == "t.parquet" else np.save(path, table)
    path.write_bytes(path.read_bytes()[:-500])
    with pytest.raises(InputError, match=f"Cannot read .*{name}"):
        WKMeans(3).fit(path)


@pytest.mark.parametrize(
    "kind", [np.array, lambda table: da.from_array(table.to_numpy()), dd.from_pandas], ids=["numpy", "dask", "frame"]
)
def test_a_number_can_mark_missing_cells_and_the_model_remembers_it(kind, tmp_path):
    table = frame()[0]
    table.iloc[4] = 0.25
    model = WKMeans(3).fit(open_table(kind(table), na_values=[0.25]))
    model.save(tmp_path / "model.json")
    for labels in (model.labels_, WKMeans.load(tmp_path / "model.json").predict(kind(table))):
        assert np.flatnonzero(np.asarray(labels) == -1).tolist() == [4]
