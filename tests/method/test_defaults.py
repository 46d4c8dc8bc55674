"""Default settings on tables that defeat plain k-means."""

import numpy as np
import pytest
from sklearn import datasets
from sklearn.metrics import adjusted_rand_score
from tables import ari, blobs, store
from troubles import CASES, ROWS, uneven_spreads

from dwkmeans import WKMeans
from dwkmeans.method.search.agreement import adjusted_rand_index


@pytest.mark.parametrize("case", CASES)
def test_finds_the_planted_clusters(case):
    values, labels = CASES[case](np.random.default_rng(1))
    assert ari(labels, WKMeans(labels.max() + 1, random_state=0).fit_predict(values)) > 0.93


@pytest.mark.parametrize(
    ("load", "least"), [(datasets.load_wine, 0.8), (datasets.load_iris, 0.6), (datasets.load_digits, 0.5)]
)
def test_real_tables_beside_noise(load, least):
    values, classes = load(return_X_y=True)
    noise = np.random.default_rng(0).standard_normal((len(values), 40)) * 1000
    model = WKMeans(classes.max() + 1, random_state=0).fit(np.hstack([values, noise]))
    assert ari(classes, model.labels_) > least
    assert not model.get_support()[-40:].any()


@pytest.mark.parametrize(("distance", "columns"), [(25, [0, 1, 2]), (40, [12]), (1e5, list(range(15)))])
def test_a_remote_cluster_that_the_sample_misses_is_found(distance, columns):
    values, labels = blobs(600_000, dtype="float32")
    remote = np.random.default_rng(0).choice(len(values), 12, replace=False)
    values[remote], labels[remote] = np.random.default_rng(1).standard_normal((12, 15)), 4
    values[np.ix_(remote, columns)] += distance
    found = WKMeans(5, random_state=0).fit_predict(values)
    assert set(np.flatnonzero(found == found[remote[0]])) == set(remote)
    assert ari(labels, found) > 0.99


def test_rows_sorted_by_cluster(large, tmp_path):
    order = np.argsort(large[1])
    model = WKMeans(4, random_state=0).fit(store(tmp_path / "sorted.zarr", large[0][order]))
    assert ari(large[1][order], model.labels_.compute()) > 0.99


def test_transforms_are_reported_and_applied_again():
    values, _ = blobs()
    values[:, 0], values[::100, 1] = np.exp(values[:, 0]), -9999
    model = WKMeans(4, random_state=0).fit(values)
    assert model.treatments_["x0"] == "log scale"
    assert "count as missing (1.00% of cells)" in model.treatments_["x1"]
    assert len(model.treatments_) == 2
    typical = [np.median(values[model.labels_ == cluster, 0]) for cluster in range(4)]
    np.testing.assert_allclose(model.cluster_centers_[:, 0], typical, rtol=0.2)
    as_missing, as_sentinel = (model.predict(np.where(np.arange(15) == 1, cell, values)) for cell in (np.nan, -9999))
    np.testing.assert_array_equal(as_sentinel, as_missing)
    assert WKMeans(4, scaling="standard").fit(values).treatments_ == {}


def test_a_scatter_of_far_cells_takes_no_centre_and_a_small_cluster_does():
    values, labels = blobs()
    rng = np.random.default_rng(0)
    values[::25, 0] = rng.uniform(-15, 15, 80) * values[:, 0].std()
    values[1::25, 14], labels[1::25] = rng.normal(12, 2, 80), 4
    model = WKMeans(5, random_state=0).fit(values)
    assert ari(labels, model.labels_) > 0.9
    assert model.cluster_centers_[:, 14].max() == pytest.approx(values[1::25, 14].mean(), abs=0.2)


@pytest.mark.parametrize("seed", range(4))
def test_nearly_empty_columns_change_neither_k_nor_the_selection(seed):
    values, _ = blobs(seed=seed)
    values[:, -5:][np.random.default_rng(seed).random((ROWS, 5)) > 0.004] = np.nan
    model = WKMeans("auto", random_state=0).fit(values)
    assert model.n_clusters_ == 4 and model.get_support(indices=True).tolist() == [0, 1, 2, 3, 4]


@pytest.mark.parametrize(
    "levels", [[9, 19, 49, 99], [1, 3, 9], [-1, 0, 1, 2], [-8, -7, -6, 4, 5, 6], [*range(1, 10)], [0, 1, 9]]
)
def test_a_few_common_levels_are_kept_however_uneven(levels):
    values = np.column_stack([blobs()[0], np.resize(levels, ROWS)])
    assert WKMeans(4, random_state=0).fit(values).treatments_ == {}


@pytest.mark.parametrize(
    ("levels", "codes"),
    [(range(1, 10), [99]), (range(1, 6), [9]), (range(1, 8), [55]), (range(-3, 4), [-99, 98, 99]), ([1, 2], [-9, 77])],
)
def test_codes_beside_answers_count_as_missing(levels, codes):
    answers = np.resize(levels, ROWS).astype(float)
    answers[:60] = np.resize(codes, 60)
    model = WKMeans(4, random_state=0).fit(np.column_stack([blobs()[0], answers]))
    assert "count as missing (3.00% of cells)" in model.treatments_["x15"]


@pytest.mark.parametrize("value", [0, -18, 9999])
@pytest.mark.parametrize("others_agree", [False, True])
def test_a_repeated_far_value_is_a_cluster_only_if_other_columns_agree(value, others_agree):
    values, labels = blobs()
    rows = labels == 0 if others_agree else np.arange(ROWS) % 4 == 0
    values[:, -1] = np.where(rows, value, values[:, -1] + 500)
    model = WKMeans(4, random_state=0).fit(values)
    assert ari(labels, model.labels_) > 0.99
    assert model.get_support()[-1] == others_agree == (model.treatments_ == {})
    assert not others_agree or model.cluster_centers_[model.labels_[rows][0], -1] == pytest.approx(value, abs=1)


def test_raw_columns_are_not_transformed(cli):
    values, _ = blobs()
    values[:, :2], values[::100, 2] = np.exp(values[:, :2]), -9999
    np.save("t.npy", values)
    assert list(WKMeans(4, random_state=0).fit(values).treatments_) == ["x0", "x1", "x2"]
    cli("fit t.npy -k 4 -o run --raw x1,x2")
    assert list(WKMeans.load("run").treatments_) == ["x0"]


def test_a_value_that_is_set_aside_counts_in_the_distance_and_in_drift():
    values, _ = blobs()
    values[5, 0] = 9000
    model = WKMeans(4, random_state=0).fit(values)
    extreme = np.where(np.arange(15) == 0, 1e6, values[:1])
    center = model.cluster_centers_[model.predict(extreme)[0]]
    assert -model.score(extreme) == pytest.approx(model.factors_ @ (extreme[0] - center) ** 2)
    assert model.drift(values) == {}
    values[::20, 0] = 1e6
    assert model.drift(values) == {"x0": "5% of its cells lie far outside the range of the fit"}


def test_rows_with_holes_are_as_far_as_full_rows():
    values, _ = blobs(real=8, gap=14)
    model = WKMeans(4, random_state=0).fit(values)
    assert model.score(np.where(np.arange(18) < 3, np.nan, values)) == pytest.approx(model.score(values), rel=0.05)


def test_one_fit_gives_the_best_columns_for_every_count():
    values, _ = datasets.load_digits(return_X_y=True)
    order = WKMeans(10, random_state=0).fit(values).ranked_features_.tolist()
    for count in (3, 10, 30):
        model = WKMeans(10, n_features_to_select=count, random_state=0).fit(values)
        assert set(model.get_feature_names_out()) == set(order[:count])
        assert model.describe_features().name.tolist() == order


def test_a_list_of_counts(cli):
    np.save("t.npy", blobs(k=5)[0])
    assert list(WKMeans([8, 3, 5], random_state=0).fit("t.npy").k_scores_) == [3, 5, 8]
    cli("fit t.npy -k 3,5 -o run")
    cli("fit --config run/run.toml -o again")
    model = WKMeans.load("again")
    assert (model.n_clusters, list(model.k_scores_), model.n_clusters_) == ([3, 5], [3, 5], 5)


def test_near_duplicates_take_one_of_the_top_places():
    values, _ = blobs()
    values[:, 1:5] += np.random.default_rng(0).standard_normal((ROWS, 4))
    values = np.column_stack([values, values[:, 0] * 60, 5 - values[:, 0]])
    model, plain = (
        WKMeans(4, n_features_to_select=3, skip_duplicates=skip, random_state=0).fit(values) for skip in (True, False)
    )
    assert [sorted(group) for group in model.duplicate_groups_] == [["x0", "x15", "x16"]]
    assert model.get_support()[[0, 15, 16]].sum() == 1 and model.get_support()[1:5].sum() == 2
    assert plain.get_support(indices=True).tolist() == [0, 15, 16]
    assert WKMeans(4, n_features_to_select=7, random_state=0).fit(values).get_support()[[0, 15, 16]].all()


def test_columns_that_only_the_clusters_make_alike_are_no_duplicates():
    assert WKMeans(2, random_state=0).fit(blobs(k=2, gap=40)[0]).duplicate_groups_ == []


@pytest.mark.parametrize("k", [2, 3, 7, 12])
def test_chooses_k_and_the_exact_columns(k):
    model = WKMeans("auto", random_state=0).fit(blobs(k=k, seed=k)[0])
    assert model.n_clusters_ == k == max(model.k_scores_, key=model.k_scores_.get)
    assert list(model.k_scores_) == list(range(2, 13))
    assert model.get_support(indices=True).tolist() == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("k", [3, 4, 6])
def test_choosing_k_does_not_cut_up_the_widest_cluster(k):
    assert WKMeans("auto", random_state=0).fit(uneven_spreads(np.random.default_rng(k), k)[0]).n_clusters_ == k


@pytest.mark.parametrize(("rows", "columns", "k"), [(300, 1000, 20), (100, 500, 10)])
def test_fine_cuts_of_wide_noise_are_no_structure(rows, columns, k):
    noise = np.random.default_rng(1).standard_normal((rows, columns))
    assert not WKMeans(k, random_state=1).fit(noise).evidence_.structured


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("k", [2, 4])
def test_the_verdict_tells_groups_from_one_cloud_and_from_nothing(seed, k):
    rng = np.random.default_rng(seed)
    tables = {
        "separate groups": [blobs(k=k, seed=seed)[0]],
        "one continuous cloud": [3 * rng.standard_normal((ROWS, 1)) + rng.standard_normal((ROWS, 6))],
        "arbitrary cuts": [rng.random((ROWS, 9)), rng.standard_t(3, (ROWS, 9)), rng.poisson(0.3, (ROWS, 9))],
    }
    for words, examples in tables.items():
        for values in examples:
            evidence = WKMeans(k, random_state=seed).fit(values).evidence_
            assert words in evidence.verdict and evidence.structured == (words != "arbitrary cuts")
            assert words != "separate groups" or evidence.agreement > 0.9


def test_adjusted_rand_index_matches_scikit_learn():
    first = np.random.default_rng(0).integers(-1, 5, 500)
    second = np.where(np.arange(500) % 3, first, first[::-1])
    assert adjusted_rand_index(first, second) == pytest.approx(adjusted_rand_score(first, second))
