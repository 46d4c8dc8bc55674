"""The distance, the confidence and the unusual rows."""

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import xarray
from tables import amounts, blobs, frame, mixed, raster

from dwkmeans import WKMeans

COLUMNS = ["cluster", "distance", "confidence", "unusual"]


def test_every_kind_of_input_gives_the_same_frame(tmp_path):
    table = frame()[0].set_axis(np.arange(600)[::-1] * 2)
    table.iloc[0] = np.nan
    model = WKMeans(3, random_state=0).fit(table)
    found = model.assign(table)
    assert list(found) == COLUMNS and found.index.equals(table.index)
    np.testing.assert_array_equal(found.cluster, model.labels_)
    assert found.iloc[0].isna().tolist() == [False, True, True, False] and not found.unusual.iloc[0]
    assert -model.score(table) == pytest.approx((found.distance**2).sum())

    pd.testing.assert_frame_equal(model.assign(dd.from_pandas(table, 3, sort=False)).compute(), found)
    table.to_parquet(tmp_path / "t.parquet", index=False)
    for lazy in (tmp_path / "t.parquet", da.from_array(table.to_numpy(), (100, 2))):
        pd.testing.assert_frame_equal(model.assign(lazy).compute(), found.reset_index(drop=True))


def test_the_confidence_tells_how_often_the_label_is_right():
    rng = np.random.default_rng(0)
    truth = rng.integers(2, size=40_000)
    values = rng.standard_normal((40_000, 3)) + 1.8 * truth[:, None]
    found = WKMeans(2, random_state=0).fit(values).assign(values)
    is_right = (found.cluster == truth) == ((found.cluster == truth).mean() > 0.5)
    bands = pd.cut(found.confidence, [0, 0.3, 0.6, 0.9, 1], include_lowest=True)
    np.testing.assert_allclose(
        is_right.groupby(bands).mean(), (1 + found.confidence.groupby(bands).mean()) / 2, atol=0.08
    )


def test_a_row_halfway_between_two_centres_has_no_confidence():
    model = WKMeans(2, random_state=0).fit(blobs(k=2)[0])
    centers = model.cluster_centers_
    np.testing.assert_allclose(
        model.assign(np.vstack([centers, centers.mean(axis=0)])).confidence, [1, 1, 0], atol=1e-6
    )


TABLES = {
    "mixed": lambda: mixed(40_000)[0],
    "long tails": lambda: pd.DataFrame(np.random.default_rng(0).lognormal(0, 2, (40_000, 30))),
    "counts": lambda: pd.DataFrame(np.random.default_rng(0).poisson(0.3, (40_000, 12))),
    "amounts": lambda: amounts(40_000).replace(-999, np.nan),
}


@pytest.mark.parametrize("rows", [300, 20_000])
@pytest.mark.parametrize("name", TABLES)
def test_few_new_rows_of_the_same_kind_are_unusual(name, rows):
    table = TABLES[name]()
    assert WKMeans(3, random_state=0).fit(table[:rows]).assign(table[20_000:]).unusual.mean() < 0.015


@pytest.mark.parametrize("is_in_fit", [False, True])
@pytest.mark.parametrize("column", ["spend", "visits", "noise"])
def test_an_absurd_cell_is_unusual(column, is_in_fit):
    table = amounts()
    odd = table.copy()
    odd.loc[100, column] = 70_000
    assert WKMeans(3, random_state=0).fit(odd if is_in_fit else table).assign(odd).unusual[100]


def test_ordinary_cells_that_fit_no_cluster_together_are_unusual():
    values = np.random.default_rng(0).standard_normal((2000, 2)) + np.repeat([[0, 0], [12, 12]], 1000, axis=0)
    assert WKMeans(2, random_state=0).fit(values).assign([[0, 12], [12, 12]]).unusual.tolist() == [True, False]


def test_a_later_month_is_not_unusual():
    table = mixed(3000)[0].assign(
        month=np.arange(3000) % 3 + 1, day=pd.Timestamp(2025, 1, 1) + pd.to_timedelta(np.arange(3000), "h")
    )
    later = table.assign(month=12, day=pd.Timestamp(2030, 1, 1))
    assert WKMeans(3, random_state=0).fit(table).assign(later).unusual.mean() < 0.01


def test_every_output_has_the_same_columns(cli):
    table = amounts().assign(note="=1+1")
    table.loc[50, "spend"] = 1e9
    table.to_parquet("t.parquet")
    cli("fit t.parquet -k 3 -o run --seed 0")
    expected = WKMeans.load("run").assign(table)
    assert f"of which {expected.unusual.sum()} (" in cli("predict run t.parquet -o l.csv --keep note").out
    cli("predict run t.parquet -o l.zarr")
    written = [
        pd.read_parquet("run/labels.parquet"),
        pd.read_csv("l.csv"),
        xarray.open_zarr("l.zarr", consolidated=False).to_dataframe(),
    ]
    for labels in written:
        pd.testing.assert_frame_equal(labels[COLUMNS].reset_index(drop=True), expected, check_dtype=False)
    assert set(written[1].note) == {"'=1+1"} and expected.unusual[50]


def test_a_coordinate_keeps_its_name_beside_the_labels(cli):
    raster().rename(y="distance").to_dataset(name="land").to_zarr("t.zarr", consolidated=False)
    cli("fit t.zarr -k 3 -o run")
    labels = xarray.open_zarr("run/labels.zarr", consolidated=False)
    assert labels.dwkmeans_distance.dims == ("distance", "x") and labels.distance[0] == 40
