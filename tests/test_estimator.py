import json
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks
from tables import ari, blobs, frame

from dwkmeans import InputError, WKMeans

FOR_CLASSIFIERS = dict.fromkeys(
    ["check_estimator_sparse_array", "check_estimator_sparse_matrix"],
    "It takes whatever has predict_proba for a classifier of four classes. The next test has its formats.",
)


@parametrize_with_checks([WKMeans(), WKMeans(shape="adaptive")], expected_failed_checks=lambda _: FOR_CLASSIFIERS)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.filterwarnings("ignore::scipy.sparse.SparseEfficiencyWarning")
@pytest.mark.parametrize("container", [sparse.csr_array, sparse.csr_matrix])
@pytest.mark.parametrize("form", ["csr", "csc", "coo", "bsr", "dia", "dok", "lil", "csr of int64"])
def test_every_sparse_format(container, form):
    values = blobs(100)[0].clip(0)
    matrix = container(values).asformat(form[:3])
    if form.endswith("int64"):
        matrix.indices, matrix.indptr = matrix.indices.astype("int64"), matrix.indptr.astype("int64")
    model, expected = (WKMeans(4, random_state=0).fit(table) for table in (matrix, values))
    np.testing.assert_allclose(model.predict_proba(matrix), expected.predict_proba(values), rtol=1e-9)


def test_selects_in_a_pipeline():
    table, labels = frame()
    pipeline = make_pipeline(WKMeans(3, random_state=0), LogisticRegression()).set_output(transform="pandas")
    assert pipeline.fit(table, labels).score(table, labels) > 0.99
    assert pipeline[-1].feature_names_in_.tolist() == ["a", "b", "c"]


def test_selects_from_a_frame_with_text_in_a_column_transformer():
    table = frame()[0]
    table.insert(0, "note", "text")
    steps = make_column_transformer((WKMeans(3, random_state=0), list(table))).set_output(transform="pandas")
    np.testing.assert_array_equal(steps.fit_transform(table), table[["a", "b", "c"]])
    assert steps.get_feature_names_out().tolist() == ["wkmeans__a", "wkmeans__b", "wkmeans__c"]


def test_centres_in_a_frame_are_matched_by_name():
    table = frame()[0]
    first = WKMeans(3, random_state=0).fit(table)
    centers = first.describe().iloc[::-1, ::-1]
    np.testing.assert_array_equal(WKMeans(3, init=centers).fit_predict(table), 2 - first.labels_)
    with pytest.raises(InputError, match="init has no column 'b'"):
        WKMeans(3, init=centers.drop(columns="b")).fit(table)


def test_units_offsets_and_row_order_change_nothing():
    values, _ = blobs(gap=3)
    order = np.random.default_rng(0).permutation(len(values))
    plain = WKMeans(4, random_state=0).fit(values)
    moved = WKMeans(4, random_state=0).fit(((values + 1e7) * np.geomspace(1e-30, 1e30, 15))[order])
    np.testing.assert_array_equal(moved.labels_, plain.labels_[order])
    np.testing.assert_allclose(moved.weights_, plain.weights_, rtol=1e-6)


@pytest.mark.parametrize("unit", [1e-25, 1, 1e25])
def test_float32_survives_an_offset_and_any_unit(large, unit):
    assert ari(large[1], WKMeans(4, random_state=0).fit_predict((large[0] + 1e5) * np.float32(unit))) > 0.99


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int64", "float16", ">f4", "longdouble"])
def test_any_real_dtype(dtype):
    values, labels = blobs()
    model = WKMeans(4, random_state=0).fit((4 * values + 60).astype(dtype, order="F"))
    assert ari(labels, model.labels_) > 0.99


def test_a_constant_or_empty_column_has_no_weight():
    values, labels = blobs()
    model = WKMeans(4, random_state=0).fit(np.column_stack([values, np.full(2000, 0.1), np.full(2000, np.nan)]))
    assert ari(labels, model.labels_) > 0.99
    assert model.weights_[-2:].tolist() == [0, 0]
    assert model.left_out_ == {"x15": "constant", "x16": "empty"}


def test_fewer_distinct_rows_than_clusters():
    values = np.repeat([[0.0, 0], [1, 1], [50, 50]], 40, axis=0)
    with pytest.warns(ConvergenceWarning, match="2 of the 5 clusters are empty"):
        model = WKMeans(5, random_state=0).fit(values)
    assert ari(values[:, 0], model.labels_) == 1


@pytest.mark.parametrize("shape", [{"k": 3, "real": 1, "noise": 0}, {"rows": 40, "real": 60, "noise": 500, "gap": 25}])
def test_one_column_and_more_columns_than_rows(shape):
    values, labels = blobs(**shape)
    assert ari(labels, WKMeans(labels.max() + 1, random_state=0).fit_predict(values)) > 0.99


CELLS = st.sampled_from([0, 0, 1, -1, 0.5, 3, 1e6, np.nan]) | st.floats(-100, 100, width=32)
OPTIONS = st.sampled_from(
    [
        {},
        {"rule": "sparse"},
        {"scaling": "none", "smoothing": 0},
        {"beta": 1},
        {"rule": "squared"},
        {"shape": "adaptive"},
    ]
)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@given(arrays(float, array_shapes(min_dims=2, max_dims=2, max_side=60), elements=CELLS), st.integers(1, 5), OPTIONS)
def test_any_small_table_gives_a_finite_model(values, k, options):
    values[0, 0] = 1
    model = WKMeans(min(k, len(values)), random_state=0, **options).fit(values)
    assert np.isfinite([model.inertia_, *model.weights_, *model.cluster_centers_.ravel()]).all()
    assert model.get_support().any()
    assert (
        model.describe()["size"].loc[lambda size: size > 0].to_dict()
        == pd.Series(model.labels_).value_counts().to_dict()
    )
    assert (model.labels_ >= 0).any()


def test_missing_cells_are_skipped_and_an_empty_row_gets_no_cluster():
    values, labels = blobs(real=8, gap=10)
    values[np.random.default_rng(0).random(values.shape) < 0.2] = values[7] = np.nan
    model = WKMeans(4, tol=0, random_state=0).fit(values)
    assert np.flatnonzero(model.labels_ < 0).tolist() == [7]
    assert ari(labels, model.labels_) > 0.97
    np.testing.assert_allclose(model.cluster_centers_[2], np.nanmean(values[model.labels_ == 2], axis=0), atol=1e-9)


@pytest.mark.parametrize("rows", [2000, 90_000])
def test_weight_two_is_a_repeated_row(rows):
    values, _ = blobs(rows, gap=3)
    weights = np.arange(rows) % 2 + 1
    weighted = WKMeans(4, init=values[:4], random_state=0).fit(values, sample_weight=weights)
    repeated = WKMeans(4, init=values[:4], random_state=0).fit(values.repeat(weights, axis=0))
    np.testing.assert_allclose(weighted.cluster_centers_, repeated.cluster_centers_, atol=1e-7)
    assert weighted.score(values, sample_weight=weights) == pytest.approx(-repeated.inertia_)


@pytest.mark.parametrize("rows", [2000, 150_000])
def test_rows_of_weight_zero_affect_nothing(rows):
    values, _ = blobs(rows, gap=3)
    kept = np.random.default_rng(0).random(rows) < 0.5
    spoilt = np.where(kept[:, None], values, 1e6 * values)
    weighted = WKMeans(4, random_state=0).fit(spoilt, sample_weight=kept)
    np.testing.assert_allclose(
        weighted.cluster_centers_, WKMeans(4, random_state=0).fit(values[kept]).cluster_centers_, atol=1e-9
    )


def test_the_scale_of_the_weights_does_not_change_the_selection():
    model = WKMeans(4, random_state=0).fit(blobs()[0], sample_weight=np.full(2000, 1 / 2000))
    assert model.get_support(indices=True).tolist() == [0, 1, 2, 3, 4]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_clusters": 0}, "n_clusters must be"),
        ({"n_clusters": 2.5}, "n_clusters must be"),
        ({"n_clusters": (5, 2)}, "n_clusters must be"),
        ({"n_clusters": 601}, "more clusters .* than usable rows"),
        ({"n_features_to_select": 6}, "has 5 usable"),
        ({"beta": 0.5}, "beta must be"),
        ({"rule": "cubic"}, "rule must be"),
        ({"scaling": None}, "scaling must be"),
        ({"solver": "daskml"}, "solver must be"),
        ({"cache": "maybe"}, "cache must be"),
        ({"init": "k-means++"}, "init must be"),
        ({"init": np.zeros((3, 5))}, "n_clusters must be 3"),
        ({"init": np.zeros((8, 2))}, "init has 2 columns"),
        ({"random_state": -1}, "random_state must be"),
    ],
)
def test_bad_parameters_are_named(options, message):
    with pytest.raises(InputError, match=message):
        WKMeans(**options).fit(frame()[0])


def test_parameters_are_checked_before_the_input_is_opened(tmp_path):
    with pytest.raises(InputError, match="beta must be"):
        WKMeans(beta=0.5).fit(tmp_path / "nowhere.csv")


def test_bad_data_is_named():
    with pytest.raises(InputError, match="'x0' spans only"):
        WKMeans(2).fit(blobs()[0] * 1e-170)
    table, _ = frame()
    model = WKMeans(3).fit(table)
    for method in (WKMeans(3).fit, model.predict, model.score):
        with pytest.raises(InputError, match="'b' holds -inf"):
            method(table.assign(b=table.b.mask(table.index == 5, -np.inf)))
    with pytest.raises(InputError, match="no rows"):
        WKMeans(3).fit(table[:0])
    with pytest.raises(InputError, match="Every cell"):
        WKMeans(3).fit(table * np.nan)
    with pytest.raises(InputError, match="one is -1"):
        WKMeans(3).fit(table, sample_weight=-np.ones(600))
    with pytest.raises(NotFittedError):
        WKMeans(3).predict(table)


def test_a_saved_model_is_the_same_model(tmp_path):
    table, _ = frame()
    table = table.assign(a=np.exp(table.a), b=table.b.mask(table.index % 50 == 0, -9999), note="text")
    model = WKMeans((2, 4), random_state=0).fit(table)
    model.save(tmp_path / "first.json")
    loaded = WKMeans.load(tmp_path / "first.json")
    loaded.save(tmp_path / "second.json")
    assert (tmp_path / "first.json").read_text() == (tmp_path / "second.json").read_text()
    assert loaded.get_params() == model.get_params()
    assert loaded.treatments_ == model.treatments_ != {}
    for copy in (loaded, pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(copy.predict(table), model.labels_)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("{", "not a dwkmeans model"),
        ("[]", "not a dwkmeans model"),
        (json.dumps({"format": "dwkmeans model", "format_version": 99}), "Upgrade"),
    ],
)
def test_a_bad_model_file_is_refused(tmp_path, content, message):
    (tmp_path / "model.json").write_text(content)
    with pytest.raises(InputError, match=message):
        WKMeans.load(tmp_path)
