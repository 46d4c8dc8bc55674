"""Fits of tables with categories."""

import json
from pathlib import Path

import dask
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from distributed import Client
from oracle import squared_distances
from scipy.stats import chi2_contingency
from tables import ari, mixed

from dwkmeans import InputError, WKMeans, open_table
from dwkmeans.report.traits import cluster_sentences

TABLE, GROUPS = mixed()
CATEGORIES, REAL = ["plan", "region", "colour"], ["spend", "plan", "region", "visits"]


def fit(table, **options):
    return WKMeans(3, random_state=0, **options).fit(table)


def bits(model):
    clusters = model.model_.clusters
    return clusters.centers.tobytes(), clusters.factors.tobytes(), model.levels_, np.asarray(model.labels_).tobytes()


def with_holes(table, share=0.15):
    return table.mask(np.random.default_rng(1).random(table.shape) < share)


def one_hot(model, table):
    """Indicators for each category, with the model's centres and factors in the same layout."""
    values, centers, factors = [], [], []
    for at, name in enumerate(table):
        if name in model.levels_:
            known = table[name].to_numpy(object, na_value="")[:, None] == np.array(model.levels_[name], object)
            values.append(np.where(table[[name]].isna(), np.nan, np.c_[known, ~known.any(axis=1)]))
            centers.append(model.model_.clusters.shares(at))
        else:
            values.append(table[[name]].to_numpy())
            centers.append(model.cluster_centers_[:, [at]])
        factors += [model.factors_[at]] * values[-1].shape[1]
    return np.hstack(values), np.hstack(centers), np.array(factors)


@pytest.fixture(scope="module")
def model():
    return fit(TABLE)


@pytest.mark.parametrize("solver", ["fused", "dask-ml"])
@pytest.mark.parametrize(
    "table",
    [TABLE, with_holes(TABLE), TABLE.assign(region=TABLE.region.mask(TABLE.index < 20, TABLE.index.astype(str)))],
    ids=["whole", "missing cells", "rare levels"],
)
def test_a_fit_is_k_means_on_weighted_indicators(table, solver):
    model = fit(table, solver=solver, tol=1e-12)
    values, centers, factors = one_hot(model, table)
    distances = squared_distances(values, centers, factors)
    is_blank = np.isnan(values[:, factors > 0]).all(axis=1)
    assert (model.labels_ == np.where(is_blank, -1, distances.argmin(axis=1))).all()
    means = pd.DataFrame(values[~is_blank]).groupby(model.labels_[~is_blank]).mean()
    np.testing.assert_allclose(centers, means, atol=1e-5)
    assert model.inertia_ == pytest.approx(distances.min(axis=1).sum())
    assert ari(GROUPS, model.labels_) > 0.9
    assert ari(fit(table).labels_, model.labels_) > 0.99


def test_a_category_is_explained_by_cramers_v_less_chance(model):
    for name in CATEGORIES:
        counts = pd.crosstab(TABLE[name], model.labels_)
        test = chi2_contingency(counts)
        explained = max(test.statistic - test.dof, 0) / ((min(counts.shape) - 1) * len(TABLE) - test.dof)
        assert model.explained_[TABLE.columns.get_loc(name)] == pytest.approx(explained)


def test_many_levels_and_many_clusters_are_looked_up_rightly():
    rng = np.random.default_rng(0)
    codes = rng.integers(300, size=6000)
    table = pd.DataFrame({"shop": [f"s{code}" for code in codes], "size": rng.normal(codes % 19, 0.2)})
    model = WKMeans(19, n_init=1, random_state=0).fit(table)
    assert len(model.levels_["shop"]) == 300
    values, centers, factors = one_hot(model, table[:500])
    distances = squared_distances(values, centers, factors)
    assert (model.predict(table[:500]) == distances.argmin(axis=1)).all()
    assert model.score(table[:500]) == pytest.approx(-distances.min(axis=1).sum())


@pytest.mark.parametrize("options", [{}, {"rule": "squared"}, {"rule": "sparse"}, {"scaling": "standard"}], ids=str)
def test_the_real_columns_of_both_kinds_are_selected(options):
    model = fit(TABLE, **options)
    assert list(TABLE.columns[model.get_support()]) == REAL and ari(GROUPS, model.labels_) > 0.95


@pytest.mark.parametrize("solver", ["fused", "dask-ml"])
def test_a_table_of_only_categories(solver):
    table = TABLE[CATEGORIES].assign(kind=TABLE.spend.gt(22), tier=pd.Categorical(GROUPS))
    model = fit(table, solver=solver)
    assert ari(GROUPS, model.labels_) > 0.9 and "colour" not in model.get_feature_names_out()
    assert np.isnan(model.cluster_centers_).all() and (model.predict(table) == model.labels_).all()


def test_a_row_of_missing_cells_has_no_cluster(model):
    assert list(model.predict(TABLE.reindex([0, -1]))) == [model.labels_[0], -1]


def test_a_weight_counts_as_that_many_rows():
    weights = np.random.default_rng(0).integers(1, 4, len(TABLE))
    model = WKMeans(3, tol=1e-12, random_state=0).fit(TABLE, sample_weight=weights)
    values, centers, _ = one_hot(model, TABLE)
    means = pd.DataFrame(values.repeat(weights, axis=0)).groupby(model.labels_.repeat(weights)).mean()
    np.testing.assert_allclose(centers, means, atol=1e-5)


def test_files_with_their_own_dictionaries_give_the_same_bits_anywhere(cluster, tmp_path):
    table, groups = mixed(90_000)
    table.loc[60_000::50, "colour"] = "violet"
    rng = np.random.default_rng(0)
    for folder in ("plain", "coded"):
        (tmp_path / folder).mkdir()
    for start in range(0, len(table), 30_000):
        part = table[start : start + 30_000]
        part.to_parquet(tmp_path / "plain" / f"{start}.parquet", index=False, use_dictionary=False)
        kinds = {name: pd.CategoricalDtype(rng.permutation([*part[name].unique(), "unused"])) for name in CATEGORIES}
        part.astype(kinds).to_parquet(tmp_path / "coded" / f"{start}.parquet", index=False)
    model = fit(tmp_path / "coded")
    expected = bits(model)
    assert ari(groups, model.labels_) > 0.95 and model.levels_["colour"][4:] == ["violet"]
    assert bits(fit(tmp_path / "plain")) == expected
    with dask.config.set(scheduler="sync"):
        assert bits(fit(tmp_path / "coded")) == expected
    with Client(cluster):
        for cache in (True, False):
            assert bits(fit(tmp_path / "coded", cache=cache)) == expected


@pytest.mark.parametrize("form", ["object", "category", "arrow", "csv"])
def test_every_form_of_a_table_gives_the_same_clusters(model, form, tmp_path):
    TABLE.to_csv(tmp_path / "t.csv", index=False)
    others = {"arrow": pa.Table.from_pandas(TABLE), "csv": tmp_path / "t.csv"}
    table = others[form] if form in others else TABLE.astype(dict.fromkeys(CATEGORIES, form))
    assert (np.asarray(fit(table).labels_) == model.labels_).all()
    assert (np.asarray(model.predict(table)) == model.labels_).all()


def test_case_and_spaces_do_not_split_a_level(model):
    untidy = TABLE.assign(plan=TABLE.plan.mask(TABLE.index % 4 == 0, " " + TABLE.plan.str.upper() + "  "))
    found = fit(untidy)
    assert found.levels_ == model.levels_ and (found.labels_ == model.labels_).all()
    assert found.explained_ == pytest.approx(model.explained_)
    assert model.score(untidy) == model.score(TABLE) and not model.drift(untidy)


def test_rare_levels_are_named_in_no_output(cli):
    table = TABLE.assign(note=[f"call customer {row} back" for row in TABLE.index])
    table.loc[:5, "plan"] = ["secret one", "secret two"] * 3
    table.to_csv("t.csv", index=False)
    said = cli("fit t.csv -k 3 -o run")
    texts = [Path("run", name).read_text() for name in ("model.json", "report.html", "clusters.csv", "features.csv")]
    assert all("premium" in text for text in texts[:3])
    assert not any("secret" in text or "call customer" in text for text in (*texts, said.out, said.err))
    assert WKMeans.load("run").left_out_ == {"note": "free text"}


def test_a_new_level_is_drift(model):
    new, groups = mixed(seed=1)
    assert model.drift(new) == {}
    new.loc[:44, "plan"] = "gold"
    (drift,) = model.drift(new).items()
    assert drift[0] == "plan" and drift[1].startswith("45 of its cells (5%) have a level that is new")
    assert (model.predict(new) == squared_distances(*one_hot(model, new)).argmin(axis=1)).all()
    assert ari(groups, model.predict(new)) > 0.95


def test_other_shares_of_the_levels_are_drift(model):
    assert list(model.drift(TABLE.assign(colour="red"))) == ["colour"]
    assert model.drift(TABLE.assign(plan=None)) == {"plan": "100% of its cells are missing"}


ROWS = np.arange(len(TABLE))


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("row", ROWS),
        ("row", ROWS[::-1] * 10.0 + 5000),
        ("ticket", np.random.default_rng(0).permutation(3000)[: len(ROWS)]),
        ("customer_id", np.random.default_rng(0).choice(10**12, len(ROWS), replace=False)),
        ("code", [f"C-{row:05}" for row in ROWS]),
    ],
)
def test_counters_and_keys_are_left_out(model, name, cells):
    found = fit(TABLE.assign(**{name: cells}))
    assert found.left_out_ == {name: "an id"} and found.factors_[-1] == 0 and not found.get_support()[-1]
    assert ari(model.labels_, found.predict(TABLE)) == 1


@pytest.mark.parametrize("scale", [1, 10**7])
def test_a_sorted_measurement_is_no_id(scale):
    model = fit(TABLE.assign(spend=(TABLE.spend * scale).round()).sort_values("spend"))
    assert model.left_out_ == {} and model.get_support()[0]


def test_numeric_overrules_an_id():
    table = TABLE.iloc[np.argsort(GROUPS)].assign(row=ROWS)
    assert fit(table).left_out_ == {"row": "an id"}
    model = fit(open_table(table, numeric="row"))
    assert model.left_out_ == {} and model.get_support()[-1]


DAYS = pd.Timestamp("2020-01-01") + pd.to_timedelta(100 * GROUPS + ROWS % 7, "D")
WHOLE = pd.concat(
    [pd.DataFrame({"row": ROWS, "note": [f"see note {row}" for row in ROWS], "joined": DAYS, "one": "same"}), TABLE],
    axis=1,
)


def test_arrays_line_up_with_the_table(model):
    found = fit(WHOLE)
    assert list(found.feature_names_in_) == list(WHOLE) and found.n_features_in_ == WHOLE.shape[1]
    assert list(WHOLE.columns[found.get_support()]) == list(found.get_feature_names_out(list(WHOLE))) == REAL
    pd.testing.assert_frame_equal(found.transform(WHOLE), WHOLE[REAL])
    assert (found.labels_ == model.labels_).all()
    by_name = found.describe_features().set_index("name").reindex(WHOLE.columns)
    arrays = np.c_[found.weights_, found.feature_importances_, found.explained_]
    np.testing.assert_array_equal(arrays, by_name[["weight", "importance", "explained"]].fillna(0))
    assert not found.factors_[:4].any() and found.factors_[found.get_support()].all()
    means = TABLE.select_dtypes("number").groupby(found.labels_).mean()
    np.testing.assert_allclose(found.cluster_centers_[:, 4:], means.reindex(columns=TABLE.columns))
    assert ari(fit(WHOLE, init=found.cluster_centers_).labels_, model.labels_) == 1


def test_predict_needs_only_the_columns_with_weight():
    model = fit(WHOLE, rule="sparse")
    assert list(WHOLE.columns[model.factors_ > 0]) == REAL
    assert (model.predict(WHOLE[REAL[::-1]]) == model.labels_).all()
    with pytest.raises(InputError, match="lacks: 'plan'"):
        model.predict(WHOLE.drop(columns="plan"))


def test_describe_shows_the_commonest_level_and_the_mean_date():
    model = fit(WHOLE)
    described, groups = model.describe(), WHOLE.groupby(model.labels_)
    for name in CATEGORIES:
        assert all(level in set(own.mode()) for level, (_, own) in zip(described[name], groups[name], strict=True))
    assert (described.joined - groups.joined.mean()).abs().max() < pd.Timedelta("1min")


def test_a_column_that_only_describes_shapes_nothing(model):
    table = TABLE.assign(churn=np.where(GROUPS == 0, "yes", "no"), revenue=100.0 * GROUPS)
    found = fit(open_table(table, describe_only=["churn", "revenue"]))
    assert (found.labels_ == model.labels_).all() and not found.factors_[-2:].any()
    assert sorted(found.describe().churn) == ["no", "no", "yes"]
    np.testing.assert_allclose(found.describe().revenue, table.revenue.groupby(found.labels_).mean())


def test_a_saved_model_is_the_same_model(tmp_path):
    table = with_holes(WHOLE).assign(row=ROWS, price=[f"${value:,.2f}" for value in 100 * TABLE.spend])
    model = fit(table, column_weights={"plan": 2}, column_groups={"money": ["spend", "price"]})
    model.save(tmp_path / "model.json")
    json.loads((tmp_path / "model.json").read_text(), parse_constant=pytest.fail)
    loaded = WKMeans.load(tmp_path / "model.json")
    assert (loaded.predict(table) == model.labels_).all() and loaded.score(table) == model.score(table)
    assert (loaded.levels_, loaded.left_out_) == (model.levels_, model.left_out_)
    assert loaded.get_params() == model.get_params()
    pd.testing.assert_frame_equal(loaded.describe(), model.describe())


@pytest.mark.parametrize("copy", ["convert t.csv -o copy.zarr", "select run t.csv -o copy.parquet"])
def test_a_copy_keeps_its_categories(cli, copy):
    with_holes(TABLE).to_csv("t.csv", index=False)
    cli("fit t.csv -k 3 --rule sparse -o run")
    cli(copy)
    model = WKMeans.load("run")
    assert (np.asarray(model.predict(copy.split()[-1])) == np.asarray(model.predict("t.csv"))).all()
    assert fit(copy.split()[-1]).levels_["plan"] == model.levels_["plan"]


def test_a_table_of_only_rare_levels_is_refused():
    with pytest.raises(InputError, match="No column is left to cluster"):
        WKMeans(2).fit(TABLE[:6][CATEGORIES])


def test_a_counter_changes_nothing_about_which_columns_count(model):
    counted = fit(TABLE.assign(row=np.arange(len(TABLE)))[["row", *TABLE]])
    assert (counted.factors_ > 0).tolist() == [False, *(model.factors_ > 0)]


def test_a_column_that_only_describes_is_in_each_sentence():
    model = fit(open_table(TABLE, describe_only="plan"))
    assert all("plan is " in sentence for sentence in cluster_sentences(model.model_))


def test_rows_that_repeat_count_as_evidence_of_structure():
    rng = np.random.default_rng(0)
    counts = rng.poisson(np.exp(rng.normal(size=(2000, 1)) - 1), (2000, 6))
    assert WKMeans(2, random_state=0).fit(counts).evidence_.structured
