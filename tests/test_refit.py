"""Fits that start from an earlier model."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from tables import amounts, frame, mixed

from dwkmeans import InputError, WKMeans, open_table


def cloud(seed, rows=30_000):
    """No gaps, so that borders are free to slide."""
    rng = np.random.default_rng(seed)
    return rng.standard_normal((rows, 4)) @ np.triu(np.ones((4, 4))) + 0.02 * seed


@pytest.mark.parametrize("table", [amounts(), cloud(0, 80_000)], ids=["amounts", "cloud"])
def test_the_same_rows_change_nothing(table):
    first = WKMeans(5, random_state=0).fit(table)
    again = WKMeans(init=first).fit(table)
    np.testing.assert_array_equal(again.labels_, first.labels_)
    np.testing.assert_array_equal(again.cluster_centers_, first.cluster_centers_)
    pd.testing.assert_frame_equal(again.describe_features(), first.describe_features())
    assert again.n_passes_ == 2


def test_labels_last_from_month_to_month():
    model = WKMeans(10, random_state=0).fit(cloud(0))
    for month in range(1, 6):
        earlier, model = model, WKMeans(init=model).fit(rows := cloud(month))
        assert 0.95 < (model.labels_ == earlier.predict(rows)).mean() < 1


@pytest.mark.parametrize("solver", ["fused", "dask-ml"])
def test_centres_follow_their_rows_and_all_else_is_kept(solver):
    first, (table, labels) = WKMeans(3, random_state=0).fit(mixed(3000)[0]), mixed(3000, seed=1)
    table.loc[labels == 2, "spend"] += 1.5
    refit = WKMeans(init=first, solver=solver).fit(table)
    np.testing.assert_array_equal(refit.factors_, first.factors_)
    assert refit.levels_ == first.levels_ and list(refit.ranked_features_) == list(first.ranked_features_)
    moves = refit.cluster_centers_[:, 0] - first.cluster_centers_[:, 0]
    np.testing.assert_allclose(moves, 1.5 * (first.cluster_centers_[:, 0] > 26), atol=0.15)


def test_columns_are_matched_by_name_and_new_ones_stay_out():
    table = mixed()[0]
    first = WKMeans(3, random_state=0).fit(table)
    other = table.drop(columns="noise").iloc[:, ::-1].assign(loud=np.arange(900) % 2 * 1e6)
    refit = WKMeans(init=first).fit(other)
    np.testing.assert_array_equal(refit.labels_, first.labels_)
    assert set(other.columns[refit.get_support()]) == set(first.get_feature_names_out()) and "loud" in refit.left_out_


def test_a_cluster_whose_rows_are_gone_keeps_its_number():
    table = frame()[0]
    first = WKMeans(3, random_state=0).fit(table)
    with pytest.warns(ConvergenceWarning, match="keep their numbers"):
        refit = WKMeans(init=first).fit(table[first.labels_ != 1])
    np.testing.assert_array_equal(refit.predict(table), first.labels_)


def test_what_a_refit_cannot_change_is_refused():
    table = frame()[0]
    first = WKMeans(3, random_state=0).fit(table)
    for options, data, message in [
        ({"n_clusters": 4}, table, "keeps n_clusters=3"),
        ({"rule": "sparse"}, table, "keeps rule"),
        ({}, open_table(table, exclude="a"), "'a' is one of them"),
        ({}, table.drop(columns="b"), "lacks: 'b'"),
        ({"init": WKMeans()}, table, "not been fitted"),
        ({"init": "k-means++"}, table, "init must be"),
    ]:
        with pytest.raises(InputError, match=message):
            WKMeans(**{"init": first} | options).fit(data)
    assert clone(WKMeans(3, init=first, n_features_to_select=1)).fit(table).get_support().sum() == 1


def test_the_summary_says_how_each_cluster_grew_or_moved(cli):
    mixed(3000)[0].to_parquet("january.parquet")
    table, labels = mixed(3000, seed=1)
    table.loc[labels == 2, "visits"] += 2
    table[(labels > 0) | (np.arange(3000) % 2 > 0)].to_csv("february.csv", index=False)
    cli("fit january.parquet -k 3 -o january --describe-only colour")
    printed = cli("fit february.csv --init january -o february").out
    assert (
        printed.count("grew from") == 2 and printed.count("shrank from") == 1 and "mostly to higher visits" in printed
    )
    again = json.loads(cli("fit --config february/run.toml -o again --json").out)["refit"]
    assert again["kept_share"] > 0.99 and max(again["moves"]) > 0.3
    assert "stayed in place" in cli("fit february.csv --init february -o february --overwrite").out
    np.testing.assert_array_equal(WKMeans(init="again").fit(table).labels_, WKMeans.load("february").predict(table))
