"""Adaptive shapes, against scikit-learn's mixture and SciPy's densities."""

import dask
import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from scipy.stats import multivariate_normal
from sklearn.datasets import load_iris
from sklearn.mixture import GaussianMixture
from tables import amounts, ari, blobs, ellipses, mixed, side_by_side, store
from troubles import CASES

from dwkmeans import InputError, WKMeans
from dwkmeans.method.adaptive.mixture import FLOOR
from dwkmeans.report.page import render_page


def adaptive(k=3, **options):
    return WKMeans(k, shape="adaptive", **{"random_state": 0} | options)


def covariances(model):
    shapes = model.model_.clusters.shapes
    result = np.tile(np.eye(shapes.variances.shape[1]), (len(shapes.priors), 1, 1))
    for features, correlations in shapes.bundles:
        result[:, features[:, None], features] = correlations
    return result * np.sqrt(shapes.variances[:, :, None] * shapes.variances[:, None])


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_it_reaches_the_optimum_of_scikit_learn_from_the_same_start():
    values, labels = ellipses(20_000)
    values /= values.std(axis=0)
    start = np.array([values[labels == cluster][:5].mean(axis=0) for cluster in range(3)])
    model = adaptive(init=start, tol=0, max_iter=300, scaling="standard").fit(values)
    peer = GaussianMixture(3, means_init=start, reg_covar=FLOOR, tol=0, max_iter=400, random_state=0).fit(values)
    np.testing.assert_allclose(model.cluster_centers_, peer.means_, atol=2e-3)
    np.testing.assert_allclose(covariances(model), peer.covariances_, atol=4e-3)  # ours are shrunk by a few rows' worth
    np.testing.assert_allclose(model.model_.clusters.shapes.priors, peer.weights_, atol=1e-3)
    assert np.abs(model.predict_proba(values) - peer.predict_proba(values)).mean() < 1e-3


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_missing_cells_are_integrated_out(dtype):
    model, rows = adaptive().fit(ellipses()[0]), ellipses(300, seed=5, missing=0.25)[0].astype(dtype)
    rows = rows[~np.isnan(rows).all(axis=1)]
    logs, distances = np.zeros((2, len(rows), 3))
    for cluster, (center, covariance) in enumerate(zip(model.cluster_centers_, covariances(model), strict=True)):
        for at, row in enumerate(rows):
            seen = ~np.isnan(row)
            own = (covariance if seen.sum() >= 3 else np.diag(covariance.diagonal()))[np.ix_(seen, seen)]
            logs[at, cluster] = multivariate_normal(center[seen], own).logpdf(row[seen])
            distances[at, cluster] = (row - center)[seen] @ np.linalg.solve(own, (row - center)[seen])
    expected = softmax(logs + np.log(model.model_.clusters.shapes.priors), axis=1)
    np.testing.assert_allclose(model.predict_proba(rows), expected, atol=1e-4)
    found, (second, first) = model.assign(rows), np.sort(expected)[:, 1:].T
    np.testing.assert_array_equal(found.cluster, expected.argmax(axis=1))
    np.testing.assert_allclose(found.confidence, (first - second) / (first + second), atol=1e-4)
    whole = ~np.isnan(rows).any(axis=1)
    np.testing.assert_allclose(found.distance[whole] ** 2, distances[whole, found.cluster[whole]], rtol=1e-4)


def test_holes_do_not_bias_the_shapes():
    values, labels = ellipses(30_000)
    start = [values[labels == cluster].mean(axis=0) for cluster in range(3)]
    whole, holed = (adaptive(init=start, tol=1e-7).fit(ellipses(30_000, missing=share)[0]) for share in (0, 0.1))
    np.testing.assert_allclose(covariances(holed), covariances(whole), atol=0.15, rtol=0.05)


@pytest.mark.parametrize(
    "options", [{}, {"noise": 20}, {"k": 3, "length": 20}, {"length": 60}, {"rows": 300}, {"rows": 80_000}], ids=str
)
@pytest.mark.parametrize("is_automatic", [False, True])
def test_long_parallel_clusters_are_found(options, is_automatic):
    values, labels = side_by_side(**options)
    model = adaptive("auto" if is_automatic else labels.max() + 1).fit(values)
    assert ari(labels, model.labels_) > 0.95 and model.evidence_.structure == "groups"
    assert model.get_support(indices=True).tolist() == [0, 1] and not model.cluster_weights_[:, 2:].any()


def test_each_cluster_has_its_own_columns():
    rng = np.random.default_rng(0)
    values, labels = rng.normal(0, 2, (3000, 10)), np.arange(3000) % 3
    for cluster in range(3):
        values[labels == cluster, 2 * cluster : 2 * cluster + 2] = rng.normal(5, 0.4, (1000, 2))
    model = adaptive().fit(values)
    assert ari(labels, model.labels_) > 0.98
    for cluster in range(3):
        assert set(np.argsort(-model.cluster_weights_[model.labels_[cluster]])[:2]) == {2 * cluster, 2 * cluster + 1}
    np.testing.assert_allclose(model.cluster_weights_.sum(axis=1), 1)
    assert not model.cluster_weights_[:, 6:].any() and "most alike in x" in render_page(model.model_)


def test_iris():
    values, species = load_iris(return_X_y=True)
    assert ari(species, adaptive().fit(values).labels_) > 0.9


@pytest.mark.parametrize(
    "case", ["lattice", "small clusters", "rows of garbage", "sentinels", "rare flags", "many clusters"]
)
def test_hard_tables_stay_solved(case):
    values, labels = CASES[case](np.random.default_rng(0))
    assert ari(labels, adaptive(labels.max() + 1).fit(values).labels_) > 0.97


def test_categories_count_by_their_shares_and_a_new_level_is_no_error():
    table, labels = mixed(3000)
    model = adaptive().fit(
        table[["plan", "region", "colour"]].assign(again=table.visits / 3 + np.random.default_rng(0).normal(size=3000))
    )
    assert ari(labels, model.labels_) > 0.85 and not model.cluster_weights_[:, 2].any()
    rows = pd.DataFrame({"plan": ["new", None], "region": ["north", None], "again": np.nan})
    chances = model.predict_proba(rows)
    assert chances[0].sum() == pytest.approx(1) and np.isnan(chances[1]).all()


def test_a_weight_counts_as_that_many_rows():
    values, weights = ellipses(1000)[0], np.random.default_rng(0).integers(0, 4, 1000)
    weighted, repeated = adaptive().fit(values, sample_weight=weights), adaptive().fit(values.repeat(weights, axis=0))
    np.testing.assert_allclose(weighted.predict_proba(values), repeated.predict_proba(values), atol=1e-6)


def test_a_cluster_gives_the_same_bits_in_two_reads(client, tmp_path):
    path = store(tmp_path / "t.zarr", ellipses(120_000, missing=0.02)[0])
    model = adaptive(cache=False).fit(path)
    with dask.config.set(scheduler="threads"):
        adaptive().fit(path).save(tmp_path / "threads.json")
    model.save(tmp_path / "cluster.json")
    assert (tmp_path / "threads.json").read_text() == (tmp_path / "cluster.json").read_text() and model.n_passes_ == 2
    np.testing.assert_array_equal(
        WKMeans.load(tmp_path / "cluster.json").predict_proba(path).argmax(axis=1), model.labels_
    )


def test_dask_ml_does_the_round_stage():
    values = ellipses()[0]
    model = adaptive(solver="dask-ml").fit(values)
    assert model.n_passes_ == 1 + 6 + 1 and ari(model.labels_, adaptive().fit(values).labels_) > 0.98


def test_profiles_and_refits_work():
    table = amounts()
    model = adaptive().fit(table)
    np.testing.assert_allclose(model.describe().spend.sort_index(), table.spend.groupby(model.labels_).mean())
    assert model.assign(amounts(seed=1).replace(-999, np.nan)).unusual.mean() < 0.015
    np.testing.assert_array_equal(WKMeans(init=model).fit(table).predict_proba(table), model.predict_proba(table))
    first = adaptive(2).fit(side_by_side()[0])
    refit = WKMeans(init=first).fit(moved := side_by_side(seed=1)[0] + [0.5, -0.5])
    assert (refit.labels_ == first.predict(moved)).mean() > 0.99
    np.testing.assert_allclose(np.diff(refit.cluster_centers_ - first.cluster_centers_), -1, atol=0.3)


def test_a_round_fit_says_when_its_clusters_are_not(cli):
    for name, values in {"long": side_by_side()[0], "round": blobs(k=2)[0]}.items():
        np.save(name, values)
        is_advised = "--shape adaptive" in cli(f"fit {name}.npy -k 2 -o {name}").out
        assert is_advised == (name == "long") == ("--shape adaptive" in render_page(WKMeans.load(name).model_))
    assert "not round" not in cli("fit long.npy -k 2 --shape adaptive -o adaptive").out


def test_round_clusters_have_memberships_and_one_set_of_weights():
    values = ellipses()[0]
    model = WKMeans(3, random_state=0).fit(values)
    second, first = np.sort(model.predict_proba(values))[:, 1:].T
    np.testing.assert_allclose(model.assign(values).confidence, (first - second) / (first + second), atol=1e-9)
    assert (model.cluster_weights_ == model.cluster_weights_[0]).all()


def test_bad_settings_are_refused():
    for options, message in [({"shape": "oval"}, "round"), ({"shape": "adaptive", "n_clusters": 501}, "at most 500")]:
        with pytest.raises(InputError, match=message):
            WKMeans(**options).fit(ellipses()[0])
