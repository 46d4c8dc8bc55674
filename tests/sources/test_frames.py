"""DataFrames of every library are matched by name, and come back as they came."""

import dask.array as da
import dask.dataframe as dd
import duckdb
import narwhals as nw
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr
from tables import frame, store

from dwkmeans import WKMeans, open_table
from dwkmeans.model.schema import Kind

TABLE = frame()[0]
KINDS = {
    "arrow": pa.table,
    "polars": pl.from_pandas,
    "lazy polars": lambda table: pl.from_pandas(table).lazy(),
    "duckdb": lambda table: duckdb.connect().from_arrow(pa.table(table)),
}


def as_pandas(native):
    return nw.from_native(native).lazy().collect().to_pandas()


@pytest.mark.parametrize("kind", KINDS)
def test_columns_are_matched_by_name(kind):
    make, table = KINDS[kind], TABLE.assign(note="x", c=TABLE.c.astype(str))
    model, expected = (WKMeans(3, random_state=0).fit(each) for each in (make(table), table))
    assert model.left_out_ == {"note": "constant"}
    np.testing.assert_array_equal(model.cluster_centers_, expected.cluster_centers_)
    turned = make(table.iloc[:, ::-1])
    np.testing.assert_array_equal(expected.predict(turned), expected.labels_)
    selected = model.transform(turned)
    assert type(selected) is type(turned)
    pd.testing.assert_frame_equal(as_pandas(selected), table[["a", "b", "c"]])


def test_a_stream_of_batches(client):
    model = WKMeans(3, random_state=0).fit(TABLE)
    np.testing.assert_array_equal(model.predict(pa.table(TABLE.iloc[:, ::-1]).to_reader(100)), model.labels_)


@pytest.mark.parametrize(
    "kind", [*KINDS, "pandas", "nullable", "dask frame", "numpy", "dask array", "xarray", "dataset", "zarr", "parquet"]
)
@pytest.mark.parametrize(("dtype", "code"), [("int32", -999), ("float32", -99.9)])
def test_transform_blanks_missing_codes_for_every_input(tmp_path, kind, dtype, code):
    table = (TABLE * 100).astype(dtype)
    table.loc[:9, "a"] = np.array(code, dtype)
    model = WKMeans(3, random_state=0).fit(open_table(table, na_values=[code]))
    others = {
        "pandas": lambda table: table,
        "nullable": lambda table: table.convert_dtypes(),
        "dask frame": dd.from_pandas,
        "numpy": np.array,
        "dask array": lambda table: da.from_array(table.to_numpy()),
        "xarray": lambda table: xr.DataArray(table.to_numpy()),
        "dataset": lambda table: table.to_xarray(),
        "zarr": lambda table: store(tmp_path / "t.zarr", table.to_numpy()),
        "parquet": lambda table: table.to_parquet(tmp_path / "t.parquet") or tmp_path / "t.parquet",
    }
    selected = model.transform((KINDS | others)[kind](table))
    selected = as_pandas(selected) if kind in KINDS else selected.to_dataframe() if kind == "dataset" else selected
    cells = pd.DataFrame(np.asarray(selected)).astype("Float64").to_numpy(float, na_value=np.nan)
    np.testing.assert_array_equal(cells, table[["a", "b", "c"]].mask(table == table.a[0]))
    assert (table.a[:10] == np.array(code, dtype)).all()


def test_integer_categories_and_periods_in_parquet_are_no_numbers(tmp_path):
    table = TABLE.assign(shop=pd.Categorical(np.arange(600) % 7), month=pd.period_range("2000", periods=600, freq="M"))
    table.to_parquet(tmp_path / "t.parquet")
    for data in map(open_table, (tmp_path / "t.parquet", table)):
        assert [column.kind for column in data.schema.columns[-2:]] == [Kind.CATEGORY, Kind.DATE]
        assert data.left_out == {"month": "dates"}


def test_views_and_bytes_in_parquet(cli):
    text = pa.array([f"row {at}" for at in range(600)])
    extra = {"view": text.cast(pa.string_view()), "raw": pa.array([b"\xff\x00"] * 600), "c": TABLE.c.astype(str)}
    table = pa.table({**TABLE, **extra, "c": pa.array(extra["c"]).cast(pa.string_view())})
    pa.parquet.write_table(table, "t.parquet")
    assert open_table(pd.read_parquet("t.parquet")).features == list(TABLE)
    cli("fit t.parquet -k 3 -o run --keep view,raw")
    model = WKMeans.load("run")
    assert model.feature_names_in_.tolist() == table.column_names and list(model.left_out_) == ["view", "raw"]
    assert pd.read_parquet("run/labels.parquet").view.tolist() == text.to_pylist()
