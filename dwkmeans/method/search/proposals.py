"""The kinds of start. Each proposes partitions of the subsample, and one score chooses among them."""

import math
from collections.abc import Callable, Iterator

import numpy as np

from dwkmeans.method.search.candidates import Candidate, Search
from dwkmeans.method.search.kmeans import KMeans
from dwkmeans.method.search.merging import merge_by_separation
from dwkmeans.method.search.subsample import Subsample
from dwkmeans.model.diagnostics import StartKind

#: If this share of the columns is correlated, the table is not one of noise, and the others get their chance too.
MOSTLY = 0.6
#: A challenger is right only where clusters are clear, and needs only this share of the runs.
CHALLENGER_RUNS = 1 / 3
MOST_SETS, MOST_BY_SEPARATION = 8, 32


def on_structured_columns(search: Search) -> Candidate:
    """For most tables: all columns but those that look like noise."""
    subsample = search.subsample
    correlated, features = subsample.links.correlated | subsample.remote_columns, subsample.embedding.features
    is_mostly_correlated = len(set(features[correlated])) > MOSTLY * len(set(features))
    columns = correlated if correlated.any() and not is_mostly_correlated else np.ones(len(features), bool)
    return search.on(StartKind.CORRELATED, columns, search.n_runs)[-1]


def on_bimodal_columns(search: Search, first: Candidate) -> Iterator[Candidate]:
    """For clusters on a lattice or in one column, which make no correlation."""
    columns = search.subsample.bimodal
    if columns.any() and (columns != first.columns).any():
        yield from search.on(StartKind.BIMODAL, columns, math.ceil(CHALLENGER_RUNS * search.n_runs))


def on_each_set_of_columns(search: Search, first: Candidate) -> Iterator[Candidate]:
    """For clusters that other columns outvote, such as correlated noise."""
    sets, whole = search.subsample.links.sets, search.subsample.embedding.whole
    sizes = np.bincount(sets)
    for each in np.argsort(-sizes, kind="stable")[:MOST_SETS]:
        if sizes[each] > 1 and (whole(sets == each) != first.columns).any():
            yield from search.on(StartKind.ONE_SET, sets == each, math.ceil(CHALLENGER_RUNS * search.n_runs))


def by_merging(search: Search, first: Candidate) -> Iterator[Candidate]:
    """For small clusters beside a large one, which k-means would rather cut in two."""
    if (draws := search.fine_draws(MOST_BY_SEPARATION)) is not None:
        kmeans = search.kmeans(first.columns)
        remote = sorted(search.subsample.remote.values(), key=np.count_nonzero)[: search.k]
        fine = kmeans.run(np.vstack([kmeans.seed(draws), *map(kmeans.mean_of, remote)]))
        run = kmeans.run(kmeans.weighted(merge_by_separation(kmeans.in_own_columns(fine), search.k)))
        yield search.measure(StartKind.MERGED, first.columns, kmeans, run, first.stability)


CHALLENGERS = (on_bimodal_columns, on_each_set_of_columns, by_merging)


def from_centers(subsample: Subsample, centers: np.ndarray) -> Candidate:
    """The user's own start, on every column."""
    return _given(subsample, StartKind.GIVEN, len(centers), lambda kmeans: kmeans.coordinates(centers))


def from_labels(subsample: Subsample, labels: np.ndarray, k: int) -> Candidate:
    """The clusters of an earlier model."""
    return _given(subsample, StartKind.EARLIER, k, lambda kmeans: kmeans.means_of(labels, k))


def _given(subsample: Subsample, kind: StartKind, k: int, centers: Callable[[KMeans], np.ndarray]) -> Candidate:
    search, columns = Search(subsample, k, 1, np.random.default_rng(0)), subsample.influence > 0
    kmeans = search.kmeans(columns)
    return search.measure(kind, columns, kmeans, kmeans.run(centers(kmeans)), None)
