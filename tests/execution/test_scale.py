"""Passes, tasks and memory, counted and never timed."""

import pickle
import tracemalloc
from collections import Counter
from functools import partial
from operator import attrgetter, itemgetter

import dask
import dask.local
import numpy as np
import pytest
import zarr
from hypothesis import given
from hypothesis import strategies as st
from tables import blobs, store
from zarr.storage import MemoryStore, WrapperStore

from dwkmeans import InputError, WKMeans, open_table
from dwkmeans.execution import memory
from dwkmeans.execution.blocks import Blocks
from dwkmeans.execution.memory import BlockSize, block_size, cluster_capacity
from dwkmeans.execution.table import Table
from dwkmeans.execution.tree import FAN_IN, fold
from dwkmeans.model.clusters import Clusters
from dwkmeans.model.schema import Column, Log, Schema, Transform
from dwkmeans.model.statistics import ClusterStats
from dwkmeans.scan.block import Block
from dwkmeans.scan.labeller import Labeller


class CountingStore(WrapperStore):
    reads = Counter()  # noqa: RUF012

    async def get(self, key, *arguments, **options):
        self.reads.update([key] if key.startswith("c/") else [])
        return await super().get(key, *arguments, **options)


@pytest.mark.parametrize(
    ("options", "passes"),
    [
        ({"cache": False}, 2),
        ({"cache": False, "n_clusters": (2, 6)}, 2),
        ({"cache": True}, 1),
        ({"cache": False, "solver": "dask-ml"}, 13),
    ],
)
def test_passes_counted_at_the_store(large, options, passes):
    array = zarr.open_array(CountingStore(store(MemoryStore(), large[0])), mode="r")
    CountingStore.reads.clear()
    model = WKMeans(**{"n_clusters": 4, "random_state": 0} | options).fit(array)
    model.describe(), model.transform(array), model.predict(array), model.labels_, model._repr_html_()
    assert set(CountingStore.reads.values()) == {passes} and len(CountingStore.reads) == 12
    assert model.n_passes_ == max(passes, 2)


def test_a_table_with_no_clusters_takes_few_passes():
    assert WKMeans(8, random_state=0).fit(np.random.default_rng(0).standard_normal((200_000, 12))).n_passes_ <= 4


def graph_of_a_pass(n_blocks):
    graphs = []

    def scheduler(graph, keys, **options):
        graphs.append(graph)
        return dask.local.get_sync(graph, keys)

    blocks = Blocks.read(partial(_zeros, 4), np.arange(n_blocks + 1) * 10).map(Block)
    with dask.config.set(scheduler=scheduler, num_workers=2):
        table = Table(blocks, list("abcd"), np.dtype(float))
        table.scan(Schema(tuple(map(Column, "abcd"))), Clusters(np.zeros((500, 4)), np.ones(4)))
    return len(graphs[0]), len(pickle.dumps(graphs[0]))


def _zeros(width, rows):
    return np.zeros((rows.stop - rows.start, width))


def test_the_graph_of_a_pass_follows_the_threads_and_carries_the_centres_once():
    (few_tasks, few_bytes), (tasks, nbytes) = graph_of_a_pass(64), graph_of_a_pass(4096)
    assert tasks == few_tasks < 40
    assert few_bytes < 60_000 and nbytes - few_bytes < 20 * 4096


@given(st.integers(1, 300), st.sampled_from([1, 3, 100]))
def test_spans_merge_in_the_tree_of_single_blocks(n_blocks, threads):
    expected = level = list(range(n_blocks))
    while len(level) > 1:
        groups = (level[at : at + FAN_IN] for at in range(0, len(level), FAN_IN))
        expected = level = [tuple(group) if len(group) > 1 else group[0] for group in groups]
    with dask.config.set(num_workers=threads, scheduler="sync"):
        found = Blocks.read(attrgetter("start"), np.arange(n_blocks + 1)).reduce(tuple, "")
    assert found == fold(tuple, range(n_blocks)) == expected[0]


def test_batching_blocks_into_tasks_changes_no_bit():
    blocks = Blocks.read(lambda rows: np.random.default_rng(rows.start).random(50), np.arange(302))
    sums = []
    for threads in (1, 100):
        with dask.config.set(num_workers=threads):
            sums.append(blocks.reduce(sum, "").tobytes())
    assert sums[0] == sums[1]


@given(st.lists(st.integers(0, 5000), min_size=1, max_size=30), st.integers(1, 900), st.integers(1, 9))
def test_blocks_cover_the_rows_and_follow_the_chunks(lengths, aim, line):
    stored = np.cumsum([0, 1, *lengths]) * line
    edges = BlockSize(aim, 1000, 0).plan(stored, aim, line)
    assert (edges[0], edges[-1]) == (0, stored[-1]) and not (edges % line).any()
    assert 0 < np.diff(edges).min() <= np.diff(edges).max() <= 1000
    for edge in set(edges) - set(stored):
        at = stored.searchsorted(edge)
        assert stored[at] - stored[at - 1] > 1000


@pytest.mark.parametrize(
    ("shape", "chunks", "k"),
    [
        ((1_000_000, 8), (1_000_000, 1), 8),
        ((300_000, 8), (300, 8), 8),
        ((1200, 20_000), (100, 20_000), 4),
        ((150_000, 16), (75_000, 16), 2000),
        ((1_000_000, 1), (500_000, 1), 3),
    ],
)
def test_a_pass_stays_within_the_memory_formula(tmp_path, shape, chunks, k):
    allowed, values = 96 << 20, np.random.default_rng(0).standard_normal(shape, dtype="float32")
    data = open_table(store(tmp_path / "t.zarr", values, chunks, compressors=None))
    size = block_size(allowed, shape[1], 4, k)
    table = data.table(data.features, data.plan(data.features, size))
    transform = Transform((-9.0, 9.0), (-5.0, 5.0), Log(0.0, 1.0))
    schema = Schema(tuple(Column(name, transform=transform) for name in data.features))
    labeller = Labeller(schema, Clusters(values[:k].astype(float), np.ones(shape[1])))
    described = table.blocks.map(labeller.describe, table.among_blocks(np.empty(0, int))).map(itemgetter(1))
    run = partial(described.reduce, ClusterStats.merge, "")
    with dask.config.set(scheduler="sync"):
        run()
        tracemalloc.start()
        run()
        table.survey(100, np.random.default_rng(0))
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peak < allowed


def worker(limit, threads=1, used=0):
    return {"memory_limit": limit, "nthreads": threads, "metrics": {"memory": used}}


def test_the_documented_formula():
    capacity = cluster_capacity([worker(10**9), worker(4 * 10**9, threads=2)])
    assert capacity.thread_bytes == 400_000_000
    assert block_size(capacity.thread_bytes, 50, 4, 8).rows == (32 << 20) // 220
    assert capacity.cache_bytes == 400_000_000 - 4 * (32 << 20)
    assert cluster_capacity([worker(10**9, used=690_000_000)]).cache_bytes < 0


def test_what_cannot_fit_is_refused_with_the_remedy(tmp_path, monkeypatch):
    monkeypatch.setattr(memory, "_machine_limit", lambda: 10**9)
    huge = zarr.create_array(tmp_path / "huge.zarr", shape=(10**8, 10), chunks=(10**8, 10), dtype="f4")
    wide = zarr.create_array(tmp_path / "wide.zarr", shape=(10**6, 20_000), chunks=(100, 20_000), dtype="f4")
    with dask.config.set(num_workers=1):
        with pytest.raises(InputError, match=r"A chunk of .* more memory"):
            WKMeans().fit(huge)
        with pytest.raises(InputError, match=r"2,000 clusters of 20,000 columns .* fewer clusters"):
            WKMeans(2000).fit(wide)


def test_the_sample_does_not_grow_with_the_table():
    data = open_table(blobs(400_000, noise=0)[0])
    survey = data.table(data.features, np.arange(0, 400_001, 1000)).survey(5000, np.random.default_rng(0))
    assert len(survey.sample) == 5000 and len(survey.extremes) <= 2 * 16 * 5
