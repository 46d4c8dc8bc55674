"""Wide matrices in one unit: sparse ones, embeddings, and vectors in a column."""

import tracemalloc

import dask
import dask.array as da
import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from cells import Counts
from scipy import sparse
from sklearn.preprocessing import normalize
from tables import ari, blobs, mixed

from dwkmeans import InputError, WKMeans, open_table

COUNTS, LABELS = Counts(1500, 600, filled=0.12, marked=0.25, markers=10).arrays()


def fit(table, k=4, **options):
    return WKMeans(k, random_state=0, **options).fit(table)


def embeddings(rows=1200, width=96):
    """Four topics in the large elements. The small ones have two groups of their own, which z-scores would find."""
    rng = np.random.default_rng(0)
    labels, values = rng.integers(4, size=rows), rng.normal(size=(rows, width))
    values[:, :8] += 3 * rng.normal(size=(4, 8))[labels]
    values[:, 8:] = 0.02 * (values[:, 8:] + 5 * rng.choice([-1, 1], (rows, 1)))
    return normalize(values).astype("float32"), labels


def with_repeats(matrix):
    """Each cell stored as two halves, out of order."""
    twice = sparse.hstack([matrix[:, ::-1], matrix], format="csr") / 2
    columns = np.where(twice.indices < 600, 599 - twice.indices, twice.indices - 600)
    return sparse.csr_matrix((twice.data, columns, twice.indptr), matrix.shape)


FORMS = {
    "csc": sparse.csc_matrix,
    "coo of integers": lambda matrix: sparse.coo_array(matrix, dtype="int16"),
    "repeats": with_repeats,
    "dense": lambda matrix: matrix.toarray(),
    "frame": lambda matrix: pd.DataFrame(matrix.toarray()),
    "dask": lambda matrix: da.from_array(matrix.toarray(), (400, 250)).map_blocks(sparse.csr_matrix),
    "dask, undeclared": lambda matrix: da.from_array(matrix.toarray(), (400, -1)).map_blocks(
        sparse.csr_array, meta=np.empty((0, 0), "f4")
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_a_matrix_gives_the_same_clusters(form):
    expected, model = fit(COUNTS), fit(table := FORMS[form](COUNTS))
    assert ari(LABELS, expected.labels_) > 0.97 and set(expected.get_support(indices=True)) == set(range(40))
    np.testing.assert_array_equal(np.asarray(model.labels_), expected.labels_)
    np.testing.assert_allclose(model.cluster_centers_, expected.cluster_centers_, atol=1e-9)
    np.testing.assert_array_equal(np.asarray(expected.predict(table)), expected.labels_)


@pytest.mark.parametrize("rule", ["absolute", "squared", "sparse"])
def test_the_weights_are_a_fixed_point_of_the_formula_with_the_zeros(rule):
    matrix = COUNTS[:, (COUNTS > 0).sum(axis=0) > 40]  # the bare formula would chase a column of two cells for ever
    model = fit(matrix, rule=rule, scaling="none", smoothing=0, tol=0, l1_bound=100)
    values = matrix.toarray().astype(float)
    gaps = values - model.cluster_centers_[model.labels_]
    dispersions = (np.abs(gaps) if rule == "absolute" else gaps**2).sum(axis=0)
    between = ((values - values.mean(axis=0)) ** 2).sum(axis=0) - dispersions
    expected = between / np.linalg.norm(between) if rule == "sparse" else dispersions**-0.5 / (dispersions**-0.5).sum()
    np.testing.assert_allclose(model.weights_, expected, rtol=1e-6, atol=1e-12)


def test_many_columns_take_memory_for_their_centres_and_not_their_rows():
    rows = sparse.csr_array((COUNTS.data, COUNTS.indices * 200, COUNTS.indptr), (1500, 120_000))
    tracemalloc.start()
    model = fit(rows)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1500 * 120_000 * 4 / 2 and ari(LABELS, model.labels_) > 0.97
    with pytest.raises(InputError, match="limit is 1,000,000"):
        fit(sparse.csr_array((5, 1_000_001)))


def test_the_results_stay_sparse_and_true(tmp_path):
    model, values = fit(COUNTS), pd.DataFrame(COUNTS.toarray().astype(float)).add_prefix("x")
    for table in (COUNTS, sparse.csr_matrix(COUNTS), FORMS["dask"](COUNTS)):
        (taken,) = dask.compute(model.transform(table))
        assert sparse.issparse(taken) and (taken != COUNTS[:, :40]).nnz == 0
    groups, found = values.groupby(model.labels_), model.profiles().query("column == 'x3'")
    np.testing.assert_allclose(model.describe()[values.columns], groups.mean(), atol=1e-12)
    np.testing.assert_allclose(found[["mean", "std", "median"]], groups.x3.agg(["mean", "std", "median"]))
    pd.testing.assert_frame_equal(model.assign(COUNTS), model.assign(values), check_dtype=False, atol=1e-4)
    model.report(tmp_path / "report.html")
    assert "wide and mostly zeros" in (page := (tmp_path / "report.html").read_text()) and page.count("Marked by") == 4
    np.testing.assert_array_equal(WKMeans(init=model).fit(COUNTS).labels_, model.labels_)


def test_holes_weights_and_given_centres():
    values = COUNTS.toarray()
    values[np.random.default_rng(0).random(values.shape) < 0.02], values[0] = np.nan, np.nan
    weights = np.arange(1500) % 3
    start = np.array([COUNTS[cluster == LABELS].mean(axis=0) for cluster in range(4)])
    model = WKMeans(4, init=start).fit(sparse.csr_array(values), sample_weight=weights)
    assert model.labels_[0] == -1 and (model.labels_ == LABELS).mean() > 0.97
    assert model.describe()["size"].sum() == weights.sum()


@pytest.mark.parametrize(
    "options",
    [
        {"solver": "dask-ml"},
        {"solver": "dask-ml", "normalize": "unit"},
        {"shape": "adaptive"},
        {"k": "auto"},
        {"scaling": "standard"},
    ],
    ids=str,
)
def test_other_settings(options):
    assert ari(LABELS, fit(COUNTS, **options).labels_) > 0.9


def test_clear_clusters_take_the_reads_of_a_dense_table():
    matrix, labels = Counts(30_000, 3000, 8, 0.1).arrays()
    model = fit(matrix, 8)
    assert model.n_passes_ == fit(blobs(120_000)[0]).n_passes_ == 3 and ari(labels, model.labels_) > 0.999


def test_noise_shows_no_structure():
    assert fit(Counts(1500, 600, marked=0).arrays()[0]).evidence_.structure == "none"


def test_a_narrow_sparse_matrix_is_a_table_like_any_other():
    values = blobs()[0] * np.logspace(-3, 3, 15)
    np.testing.assert_array_equal(fit(sparse.csr_array(values)).cluster_centers_, fit(values).cluster_centers_)


def test_indicators_beside_an_amount_are_not_in_one_unit():
    table, labels = mixed(3000)
    flags = pd.get_dummies(np.random.default_rng(0).integers(200, size=3000), prefix="shop", dtype=int)
    model = fit(
        table[["spend", "visits"]].join(flags).assign(income=np.random.default_rng(1).normal(5e4, 1e4, 3000)), 3
    )
    assert ari(labels, model.labels_) > 0.9 and not model.model_.schema.shared


@pytest.mark.parametrize("how", ["unit", "log"])
@pytest.mark.parametrize("form", ["csc", "dense"])
def test_normalize_does_what_it_says_and_the_model_keeps_it(how, form, tmp_path):
    scaled = normalize(COUNTS.astype(float)) if how == "unit" else (normalize(COUNTS.astype(float), "l1") * 1e4).log1p()
    table = FORMS[form](COUNTS.astype(float))
    fit(table, normalize=how).save(tmp_path / "model.json")
    model, expected = WKMeans.load(tmp_path / "model.json"), fit(scaled)
    np.testing.assert_allclose(model.cluster_centers_, expected.cluster_centers_, atol=1e-9)
    np.testing.assert_array_equal(model.predict(table * 3), expected.labels_)
    rows = pd.DataFrame(COUNTS[:200].toarray()).add_prefix("x")
    np.testing.assert_array_equal(
        duckdb.from_df(rows).query("rows", model.to_sql()).df().cluster, expected.labels_[:200]
    )


def test_the_log_of_negative_counts_is_refused():
    with pytest.raises(InputError, match="raw counts"):
        fit(-COUNTS, normalize="log")


def test_rows_of_equal_length_keep_their_scale():
    values, labels = embeddings()
    assert ari(labels, fit(values).labels_) > 0.95 and ari(labels, fit(values, scaling="standard").labels_) < 0.7
    assert (
        ari(labels, fit(values * np.random.default_rng(0).uniform(0.9, 1.1, (1200, 1)), scaling="shared").labels_)
        > 0.95
    )
    lengths = (fit(values).cluster_centers_ ** 2) @ fit(values).factors_
    np.testing.assert_allclose(lengths, lengths[0])


def test_a_large_constant_does_not_make_rows_of_equal_length():
    values, labels = blobs()
    assert ari(labels, fit(np.c_[values * np.logspace(-3, 3, 15), np.full(len(values), 1e12)]).labels_) > 0.99


VECTORS = {
    "pandas": lambda table, path: table.to_pandas(),
    "lists": lambda table, path: pd.DataFrame(table.to_pydict()),
    "arrow": lambda table, path: table,
    "polars": lambda table, path: pl.from_arrow(table),
    "parquet": lambda table, path: table.to_pandas().to_parquet(path, row_group_size=500) or path,
}


@pytest.mark.parametrize("form", VECTORS)
def test_a_column_of_lists_is_a_group_of_columns(form, tmp_path):
    values, labels = embeddings()
    vectors = pa.FixedSizeListArray.from_arrays(values.ravel(), 96, mask=pa.array(np.arange(1200) == 7))
    arrow = pa.table(
        {
            "id": np.random.default_rng(0).permutation(1200),
            "vector": vectors,
            "tags": [[1] * (row % 3) for row in range(1200)],
        }
    )
    model = fit(table := VECTORS[form](arrow, tmp_path / "t.parquet"))
    assert ari(labels, np.asarray(model.labels_)) > 0.95 and np.asarray(model.labels_)[7] == -1
    assert (
        "id" in model.left_out_
        and "tags" in model.feature_names_in_
        and model.ranked_features_[0].startswith("vector[")
    )
    (taken,) = dask.compute(model.transform(table))
    assert list(taken) == list(model.get_feature_names_out())
    np.testing.assert_array_equal(
        duckdb.from_arrow(arrow).query("rows", model.to_sql()).df().cluster, np.asarray(model.labels_)
    )


def test_a_vector_keeps_its_scale_beside_other_columns():
    values, labels = embeddings()
    table = pd.DataFrame(
        {"vector": list(values * 50), "price": np.random.default_rng(0).normal(0, 1e4, 1200), "shop": ["a", "b"] * 600}
    )
    assert ari(labels, fit(table).labels_) > 0.95
    assert open_table(table, exclude="vector").features == ["price", "shop"]
    table.at[1100, "vector"] = values[0, :5]
    with pytest.raises(InputError, match="lists of 96 numbers"):
        fit(table)


@pytest.mark.parametrize("options", [{}, {"normalize": "log"}, {"solver": "dask-ml"}], ids=str)
def test_the_matrix_that_was_given_stays_as_it_was(options):
    matrix = COUNTS[:, np.random.default_rng(0).permutation(600)]
    before = matrix.data.copy(), matrix.indices.copy()
    assert not matrix.has_sorted_indices
    model = fit(open_table(matrix, na_values=[7]), **options)
    model.assign(matrix), model.transform(matrix), fit(matrix, **options)
    np.testing.assert_array_equal((matrix.data, matrix.indices), before)


def test_a_narrow_sparse_matrix_is_predicted_as_it_was_fitted():
    values = np.random.default_rng(0).standard_normal((200_000, 6), "float32") + np.float32([1e6, 0, 0, 0, 0, 0])
    model = fit(matrix := sparse.csr_array(values), 8)
    np.testing.assert_array_equal(model.predict(matrix), model.labels_)
