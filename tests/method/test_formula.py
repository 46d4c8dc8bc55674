"""The rules and the outer loop, against the formulas."""

import numpy as np
import pytest
from oracle import one_round, squared_distances
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from tables import ari, blobs

from dwkmeans import WKMeans

BARE = {"scaling": "none", "smoothing": 0, "tol": 0, "random_state": 0}


@pytest.mark.parametrize("solver", ["fused", "dask-ml"])
@pytest.mark.parametrize(("rule", "beta"), [("absolute", 2), ("absolute", 3), ("squared", 3), ("squared", -2)])
def test_bare_fit_is_a_fixed_point_of_the_formula(rule, beta, solver):
    values = blobs(gap=4)[0] * np.linspace(0.8, 1.3, 15)
    model = WKMeans(4, rule=rule, beta=beta, solver=solver, **BARE).fit(values)
    labels, means, weights, inertia = one_round(values, model.cluster_centers_, model.weights_, rule, beta)
    assert model.converged_
    np.testing.assert_array_equal(model.labels_, labels)
    np.testing.assert_allclose(model.cluster_centers_, means, atol=1e-9)
    np.testing.assert_allclose(model.weights_, weights)
    assert model.inertia_ == pytest.approx(inertia)


def test_standard_scaling_divides_by_the_total_and_smooths():
    values = blobs()[0] * np.geomspace(1e-3, 1e3, 15)
    model = WKMeans(4, scaling="standard", tol=0, random_state=0).fit(values)
    spread = np.abs(values - model.cluster_centers_[model.labels_]).sum(axis=0) / np.abs(
        values - values.mean(axis=0)
    ).sum(axis=0)
    weights = (spread + spread.mean()) ** -0.5
    np.testing.assert_allclose(model.weights_, weights / weights.sum())
    np.testing.assert_allclose(model.factors_, (weights / weights.max()) ** 6 / values.var(axis=0))


def test_beta_zero_is_plain_kmeans():
    values, _ = blobs(gap=3)
    model = WKMeans(4, beta=0, init=values[:4], **BARE).fit(values)
    plain = KMeans(4, init=values[:4], tol=0).fit(values)
    np.testing.assert_allclose(model.cluster_centers_, plain.cluster_centers_, atol=1e-9)
    assert model.inertia_ == pytest.approx(plain.inertia_)


def test_beta_one_keeps_the_least_dispersed_column_that_varies():
    values = np.column_stack([np.ones(2000), blobs(k=2, real=1, noise=2)[0]])
    assert WKMeans(2, beta=1, random_state=0).fit(values).weights_.tolist() == [0, 1, 0, 0]


@pytest.mark.parametrize("options", [{"beta": -3}, {"beta": 0}, {"beta": 1.01}, {"beta": 200}, {"rule": "sparse"}])
def test_importance_ranks_the_real_columns_first(options):
    values, labels = blobs(dtype="float32", real=3, gap=9)
    model = WKMeans(4, random_state=0, **options).fit(values)
    assert np.isfinite(model.factors_).all()
    assert model.feature_importances_.argmax() < 3
    assert options.get("beta") == 1.01 or ari(labels, model.labels_) > 0.99


@pytest.mark.parametrize("solver", ["fused", "dask-ml"])
def test_sparse_rule_gives_noise_exactly_zero(solver):
    model = WKMeans(4, rule="sparse", solver=solver, random_state=0).fit(blobs()[0])
    assert (model.weights_ > 0).tolist() == [True] * 5 + [False] * 10
    assert np.linalg.norm(model.weights_) == pytest.approx(1)


def test_sparse_weights_are_soft_thresholded_to_the_bound():
    values, _ = blobs(gap=5)
    values[:, :5] += np.random.default_rng(1).normal(0, [0, 0.5, 1, 1.5, 2], (2000, 5))
    model = WKMeans(4, rule="sparse", l1_bound=1.6, scaling="standard", tol=0, random_state=0).fit(values)
    explained = 1 - (values - model.cluster_centers_[model.labels_]).var(axis=0) / values.var(axis=0)
    kept = model.weights_ > 0
    slope, threshold = np.polyfit(model.weights_[kept], explained[kept], 1)
    np.testing.assert_allclose(model.weights_, np.maximum(explained - threshold, 0) / slope, atol=1e-8)
    assert model.weights_.sum() == pytest.approx(1.6)


@pytest.mark.parametrize("max_iter", [1, 2, 5])
def test_labels_and_inertia_belong_to_the_returned_model_at_any_max_iter(max_iter):
    values, _ = blobs(gap=1)
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        model = WKMeans(9, init=values[:9], max_iter=max_iter, tol=0).fit(values)
    distances = squared_distances(values, model.cluster_centers_, model.factors_)
    assert (model.n_iter_, model.converged_) == (max_iter, False)
    np.testing.assert_array_equal(model.labels_, distances.argmin(axis=1))
    np.testing.assert_array_equal(model.labels_, model.predict(values))
    assert model.inertia_ == pytest.approx(distances.min(axis=1).sum()) == -model.score(values)


@pytest.mark.parametrize("trouble", ["none", "holes", "weights", "offset"])
def test_solvers_agree_from_the_same_start(large, trouble):
    values, weights = large[0].copy(), np.arange(len(large[0])) % 3 if trouble == "weights" else None
    values.ravel()[::7] *= np.nan if trouble == "holes" else 1
    values += 1e4 * (trouble == "offset")
    fused, other = (
        WKMeans(4, solver=solver, tol=1e-9, random_state=0).fit(values, sample_weight=weights)
        for solver in ("fused", "dask-ml")
    )
    np.testing.assert_allclose(other.cluster_centers_, fused.cluster_centers_, atol=2e-3)
    np.testing.assert_allclose(other.weights_, fused.weights_, rtol=1e-4)
    assert (other.labels_ == fused.labels_).mean() > 0.9999


def test_dask_ml_solver_runs_dask_ml_on_a_chunked_array(large, monkeypatch):
    from dask_ml.cluster import KMeans as DaskKMeans

    seen, fit = [], DaskKMeans.fit
    monkeypatch.setattr(DaskKMeans, "fit", lambda self, X: seen.append(X.numblocks) or fit(self, X))
    WKMeans(4, solver="dask-ml", random_state=0).fit(large[0])
    assert len(seen) >= 2 and seen[0][0] > 1


@pytest.mark.parametrize("solver", ["fused", "dask-ml"])
def test_an_empty_cluster_gets_a_new_centre(solver):
    values, labels = blobs()
    centers = np.array([*(values[labels == cluster].mean(axis=0) for cluster in range(3)), np.full(15, 1e3)])
    assert ari(labels, WKMeans(4, init=centers, solver=solver).fit(values).labels_) > 0.99
