import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from mechanisms import SWITCHES, without
from oracle import squared_distances
from sklearn.cluster import KMeans
from tables import amounts, ari, blobs

from dwkmeans import WKMeans
from dwkmeans.method.search import choice, correlation
from dwkmeans.scan import threads
from dwkmeans.scan.block import Sample
from dwkmeans.scan.points import Points

seeds = st.integers(0, 1000)


@given(st.integers(30, 300), st.integers(1, 20), st.integers(1, 6), seeds)
def test_lloyds_steps_are_those_of_scikit_learn(n, p, k, seed):
    rng = np.random.default_rng(seed)
    values, weights = rng.standard_normal((n, p), "float32").astype(float), rng.integers(1, 4, n).astype(float)
    expected = KMeans(k, init=values[:k], tol=0).fit(values, sample_weight=weights)
    run = Points(values, weights).lloyd(values[:k], 300, 0)
    np.testing.assert_array_equal(run.labels, expected.labels_)
    np.testing.assert_allclose(run.centers, expected.cluster_centers_, atol=1e-6)
    assert run.inertia == pytest.approx(expected.inertia_, rel=1e-5)


@given(seeds)
def test_holes_count_in_no_distance_and_no_mean(seed):
    rng = np.random.default_rng(seed)
    values = np.where(rng.random((200, 3)) < 0.3, np.nan, rng.standard_normal((200, 3), "float32"))
    run, usable = Points(values, np.ones(200)).lloyd(np.eye(3), 300, 0), ~np.isnan(values).all(axis=1)
    np.testing.assert_array_equal(
        run.labels, np.where(usable, squared_distances(values, run.centers, 1).argmin(axis=1), -1)
    )
    np.testing.assert_allclose(
        run.centers, [np.nanmean(values[run.labels == at], axis=0) for at in range(3)], atol=1e-5
    )


def test_seeds_are_drawn_by_weight_times_squared_distance():
    values, weights = np.zeros((150, 1)), np.zeros(150)
    values[[70, 149], 0], weights[[3, 70, 149]] = (1, 2), (1e6, 2, 1)
    points, shares = Points(values, weights), (np.arange(600) + 0.5) / 600
    seconds = [points.seeds(np.array([[0.5], [share]]))[1, 0] for share in shares]
    assert (seconds.count(1), seconds.count(2)) == (200, 400)


def test_the_number_of_cores_changes_no_bit(monkeypatch, tmp_path):
    monkeypatch.setattr(threads, "LEAST_WORK", 1e4)
    for cores in (1, 3):
        monkeypatch.setattr(threads.os, "process_cpu_count", lambda cores=cores: cores)
        WKMeans(4, random_state=0).fit(blobs(3000, noise=300, gap=4)[0]).save(tmp_path / f"{cores}.json")
    assert (tmp_path / "1.json").read_text() == (tmp_path / "3.json").read_text()


@pytest.mark.parametrize("k", [7, 23])
def test_a_long_range_of_k_tries_few_of_them_and_finds_the_right_one(k, monkeypatch):
    tried, best_start = [], choice.best_start
    monkeypatch.setattr(
        choice, "best_start", lambda rows, k, settings: tried.append(k) or best_start(rows, k, settings)
    )
    values, labels = blobs(3000, k=k, real=8, noise=2, gap=9)
    model = WKMeans((2, 120), random_state=0).fit(values)
    assert model.n_clusters_ == k and ari(labels, model.labels_) > 0.99
    assert sorted(tried) == list(model.k_scores_) and sum(tried) < 8 * 120


def test_a_very_wide_table_is_compared_in_runs_of_columns(monkeypatch):
    monkeypatch.setattr(correlation, "MOST_PAIRED", 300)
    values = np.random.default_rng(0).standard_normal((400, 900))
    values[:, 890], values[:, 5] = values[:, 610], values[:, 400]
    values[:, 310:314] += 2 * values[:, [599]]
    links = correlation.find_links(Sample(values, np.ones(400)))
    assert np.flatnonzero(links.shares < 1).tolist() == [610, 890] and links.near[610].tolist() == [610, 890]
    assert np.flatnonzero(links.sets == 310).tolist() == [310, 311, 312, 313, 599]


def test_the_benchmark_can_switch_off_every_mechanism():
    with without(SWITCHES):
        assert not WKMeans(3, random_state=0).fit(amounts()).treatments_
