"""The whole job in two reads, with a result that is that of all the rows."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest
import zarr
from cells import Counts
from tables import amounts, ari, blobs, mixed, store

from dwkmeans import WKMeans
from dwkmeans.sources.arrays.zarr.array import ZarrArray

ROWS = 160_000
VALUES, TRUTH = blobs(ROWS, k=6, gap=9)


@pytest.fixture
def reads(monkeypatch):
    """How often each chunk was fetched."""
    counts, fetch = Counter(), ZarrArray._fetch
    monkeypatch.setattr(ZarrArray, "_fetch", lambda self, keys: counts.update(keys) or fetch(self, keys))
    return counts


def fitted(cli, reads, values, k):
    """The model, its labels and the most reads of any chunk. The labels must be those of `predict`, to the bit."""
    store("t.zarr", values)
    cli(f"fit t.zarr -k {k} -o run --cache no --seed 0")
    most, model = max(reads.values()), WKMeans.load("run")
    written = pd.DataFrame({name: array[:] for name, array in zarr.open_group("run/labels.zarr").arrays()})
    pd.testing.assert_frame_equal(written, model.assign(values), check_exact=True, check_like=True)
    assert model.n_passes_ == most
    return model, written.cluster.to_numpy(), most


def assert_is_of_all_rows(model, values, labels):
    groups = pd.DataFrame(values).groupby(labels)
    np.testing.assert_array_equal(model.describe()["size"], groups.size())
    np.testing.assert_allclose(model.describe()[[f"x{at}" for at in range(5)]], groups.mean().iloc[:, :5], atol=1e-9)
    assert model.inertia_ == pytest.approx(((values - model.cluster_centers_[labels]) ** 2 @ model.factors_).sum())


@pytest.mark.parametrize("k", ["6", "auto"])
def test_clear_clusters_take_two_reads_and_their_centres_are_the_means_of_all_rows(cli, reads, k):
    model, labels, most = fitted(cli, reads, VALUES, k)
    assert most == 2 and ari(TRUTH, labels) > 0.999
    assert_is_of_all_rows(model, VALUES, labels)
    # The means of the sample alone would be about 0.03 off.
    np.testing.assert_allclose(model.cluster_centers_, pd.DataFrame(VALUES).groupby(labels).mean(), atol=2e-3)


def test_clusters_that_overlap_take_at_most_four(cli, reads):
    values = blobs(ROWS, k=12, gap=1)[0]
    model, labels, most = fitted(cli, reads, values, 12)
    assert most <= 4 and model.converged_
    assert_is_of_all_rows(model, values, labels)


def test_a_sorted_table_comes_out_right(cli, reads):
    order = np.argsort(TRUTH, kind="stable")
    model, labels, most = fitted(cli, reads, VALUES[order], 6)
    assert most <= 3 and ari(TRUTH[order], labels) > 0.999
    assert_is_of_all_rows(model, VALUES[order], labels)


def test_a_tiny_remote_cluster_outside_the_pilot_is_found(cli, reads):
    values, truth = VALUES.copy(), TRUTH.copy()
    values[:40, :5] += 300 - values[:40, :5].round()
    truth[:40] = 6
    _, labels, most = fitted(cli, reads, values, 7)
    assert most <= 3 and ari(truth, labels) > 0.999 and (labels == labels[0]).sum() == 40


@pytest.mark.parametrize("odd", [np.nan, 0, 1e30])
def test_the_block_of_the_pilot_may_be_odd_or_miss_what_is_odd(cli, reads, odd):
    values, is_odd = VALUES.astype("float32"), np.zeros(ROWS, bool)
    if odd > 0:
        values[[5, ROWS - 5], 0] = odd
    else:
        is_odd[70_000:100_000] = True
        values[is_odd] = odd
    _, labels, most = fitted(cli, reads, values, 6 + (odd == 0))
    assert most <= 4 and ari(TRUTH[~is_odd], labels[~is_odd]) > 0.99


def test_categories_take_two_reads(tmp_path):
    mixed(ROWS)[0].to_parquet(tmp_path / "t.parquet", row_group_size=20_000)
    assert WKMeans(3, random_state=0).fit(tmp_path / "t.parquet").n_passes_ == 2


def test_logs_and_holes_get_the_same_verdicts_from_the_fit_as_from_predict(cli):
    amounts(ROWS).to_parquet("t.parquet", row_group_size=20_000)
    cli("fit t.parquet -k 3 -o run --seed 0")
    cli("predict run t.parquet -o again.parquet")
    pd.testing.assert_frame_equal(
        pd.read_parquet("run/labels.parquet"), pd.read_parquet("again.parquet"), check_exact=True
    )


def test_a_sparse_store_takes_two_reads(tmp_path):
    Counts(40_000, 6000, 8, 0.05).write(tmp_path / "cells.zarr")
    model = WKMeans(8, random_state=0).fit(tmp_path / "cells.zarr")
    assert model.n_passes_ == 2 and model.profiles().quartiles_estimated.all()
