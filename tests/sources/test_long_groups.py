"""Parquet with row groups that are far larger than a block."""

import gc
import os
import pickle
import shutil
from collections import Counter
from unittest import mock

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

from dwkmeans import InputError, WKMeans, open_table
from dwkmeans.execution import memory
from dwkmeans.sources.parquet import long_groups

ROWS = 20_000
RANDOM = np.random.default_rng(0)
GROUP = RANDOM.integers(3, size=ROWS)
TABLE = pd.DataFrame(RANDOM.normal(size=(ROWS, 3)) + 9 * GROUP[:, None], columns=["a", "b", "c"]).assign(
    holes=lambda own: own.a.mask(own.index % 7 == 0) + RANDOM.normal(size=ROWS),
    word=np.array(["x", "y", "z"])[GROUP],
    level=pd.Categorical(np.where(np.arange(ROWS) < 15_000, "early", "late")),
    vector=list(RANDOM.normal(size=(ROWS, 2))),
)


@pytest.fixture
def path(tmp_path, monkeypatch):
    monkeypatch.setattr(long_groups, "LONG_GROUP_BYTES", 100_000)
    monkeypatch.setattr(long_groups, "PIECE_BYTES", 50_000)
    monkeypatch.setattr(memory, "BLOCK_BYTES", 200_000)
    monkeypatch.setattr(memory, "SMALLEST_BLOCK_BYTES", 100_000)
    TABLE.to_parquet(tmp_path / "t.parquet")
    return tmp_path / "t.parquet"


@pytest.fixture
def decoded(monkeypatch):
    """The rows of each column that were decoded from Parquet."""
    counts, iter_batches, read_row_groups = Counter(), pq.ParquetFile.iter_batches, pq.ParquetFile.read_row_groups

    def counted(rows):
        counts.update(dict.fromkeys(rows.schema.names, len(rows)))
        return rows

    monkeypatch.setattr(pq.ParquetFile, "iter_batches", lambda *own, **more: map(counted, iter_batches(*own, **more)))
    monkeypatch.setattr(pq.ParquetFile, "read_row_groups", lambda *own, **more: counted(read_row_groups(*own, **more)))
    return counts


def copy_folder(table):
    return table.source._reader.anchor.path


def test_each_row_is_decoded_once_and_blocks_stay_small(path, decoded):
    table = open_table(path, columns="a,b")
    assert np.diff(table.plan(["a", "b"], size := table.block_size(["a", "b"], 3))).max() <= size.rows < ROWS / 3
    assert len(WKMeans(3, cache=False).fit(table).labels_.compute()) == ROWS
    assert (decoded["a"], decoded["b"], decoded["c"]) == (ROWS, ROWS, 0)


def test_the_model_is_that_of_short_groups(path):
    TABLE.to_parquet(short := path.with_stem("short"), row_group_size=500)
    model, expected = (WKMeans(3, random_state=0).fit(each) for each in (path, short))
    np.testing.assert_array_equal(model.labels_, expected.labels_)
    pd.testing.assert_frame_equal(pd.DataFrame(model.cluster_centers_), pd.DataFrame(expected.cluster_centers_))


@pytest.mark.parametrize("copy", ["seen", "unseen", "no room"])
def test_any_rows_can_be_read_alone(path, copy, monkeypatch):
    TABLE.drop(columns="vector").to_parquet(path, row_group_size=12_345)
    if copy == "no room":
        monkeypatch.setattr(shutil, "disk_usage", lambda folder: mock.Mock(free=0))
    table = open_table(path)
    table.source.records(["b"])
    read = pickle.loads(pickle.dumps(table.source.records(names := ["word", "b", "holes"]).read))
    assert len(list(copy_folder(table).iterdir())) == (0 if copy == "no room" else 2)
    if copy == "unseen":
        shutil.rmtree(copy_folder(table))
    for rows in (slice(19_999, ROWS), slice(11_000, 14_001), slice(0, 1)):
        pd.testing.assert_frame_equal(read(rows).to_pandas(), TABLE[rows][names].reset_index(drop=True))


def test_a_table_of_many_long_groups_is_read_in_place(path, monkeypatch):
    monkeypatch.setattr(long_groups, "LONG_GROUP_BYTES", 1000)
    TABLE[["a", "b"]].to_parquet(path, row_group_size=1000)
    assert open_table(path).source._reader.anchor is None


def test_the_copy_hides_no_change(path):
    model = WKMeans(3, cache=False).fit(path)
    TABLE[:9].to_parquet(path)
    with pytest.raises(InputError, match="has changed"):
        model.labels_.compute()


def test_the_copy_is_private_and_goes_with_the_model(path):
    TABLE[["a", "b"]].to_parquet(path)
    model = WKMeans(3, cache=False).fit(table := open_table(path))
    (copy,) = copy_folder(table).iterdir()
    del table
    gc.collect()
    assert copy.stat().st_mode & 0o077 == 0 or os.name != "posix"
    del model
    gc.collect()
    assert not copy.parent.exists()
