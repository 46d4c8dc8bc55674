"""Profiles and rules, against pandas."""

import dask
import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_wine
from tables import amounts, blobs, frame

from dwkmeans import WKMeans, open_table

NUMBERS = ["spend", "fees", "visits", "noise"]


def fit(table, **options):
    return WKMeans(3, random_state=0, **options).fit(open_table(table, describe_only="colour"))


def by_number(profiles, measure):
    return profiles[profiles.column.isin(NUMBERS)].pivot(index="cluster", columns="column", values=measure)[NUMBERS]


def assert_exact_moments(model, table):
    profiles, groups = model.profiles(), table.groupby(np.asarray(model.labels_))
    assert -1 in groups.groups and "log" in model.treatments_["spend"] and "missing" in model.treatments_["visits"]
    pd.testing.assert_series_equal(
        model.describe()["size"].sort_index(), groups.size(), check_names=False, check_index_type=False
    )
    np.testing.assert_allclose(model.describe()[NUMBERS].sort_index(), groups[NUMBERS].mean(), rtol=1e-10)
    np.testing.assert_allclose(by_number(profiles, "mean"), groups[NUMBERS].mean(), rtol=1e-10)
    np.testing.assert_allclose(by_number(profiles, "std"), groups[NUMBERS].std(), rtol=1e-9)
    np.testing.assert_allclose(by_number(profiles, "present"), groups[NUMBERS].count().div(groups.size(), axis=0))
    np.testing.assert_allclose(by_number(profiles, "overall_mean").iloc[0], table[NUMBERS].mean(), rtol=1e-10)
    np.testing.assert_allclose(by_number(profiles, "overall_std").iloc[0], table[NUMBERS].std(), rtol=1e-9)
    assert ((model.describe().day.sort_index() - groups.day.mean()).abs() < pd.Timedelta(1, "s")).all()
    for name in ("plan", "colour"):
        own, expected = profiles[profiles.column == name], groups[name].value_counts(normalize=True)
        np.testing.assert_allclose(own.set_index(["cluster", "level"]).share[expected.index], expected)
        np.testing.assert_allclose(own.overall_share, table[name].value_counts(normalize=True)[own.level])


@pytest.mark.parametrize("solver", ["fused", "dask-ml"])
def test_a_small_table_has_exact_profiles(solver):
    table = pd.concat([amounts(), amounts()[:500]], ignore_index=True)  # rows that repeat count each time
    model = fit(table, solver=solver)
    assert_exact_moments(model, table)
    profiles = model.profiles()
    assert not profiles.quartiles_estimated.any()
    for name, share in {"q25": 0.25, "median": 0.5, "q75": 0.75}.items():
        np.testing.assert_allclose(by_number(profiles, name), table.groupby(model.labels_)[NUMBERS].quantile(share))
        np.testing.assert_allclose(by_number(profiles, f"overall_{name}").iloc[0], table[NUMBERS].quantile(share))


def test_a_large_table_has_exact_moments_and_marked_estimates_on_any_scheduler(client, tmp_path):
    (table := amounts(120_000)).to_parquet(tmp_path / "t.parquet", row_group_size=10_000)
    model = fit(tmp_path / "t.parquet")
    assert_exact_moments(model, table)
    assert model.profiles().quartiles_estimated.all() and model.n_passes_ == 1 + len(model.history_)
    medians = table.groupby(np.asarray(model.labels_)).spend.median()
    np.testing.assert_allclose(by_number(model.profiles(), "median").spend, medians, rtol=0.05)
    with dask.config.set(scheduler="threads"):
        pd.testing.assert_frame_equal(fit(tmp_path / "t.parquet").profiles(), model.profiles(), check_exact=True)


def test_a_weight_counts_as_that_many_rows():
    table = frame()[0]
    weights = np.random.default_rng(0).integers(0, 4, len(table))
    model = WKMeans(3, random_state=0).fit(table, sample_weight=weights)
    groups = table.a.repeat(weights).groupby(model.labels_.repeat(weights))
    found = model.profiles().query("column == 'a'")
    np.testing.assert_allclose(found[["mean", "std", "median"]], groups.agg(["mean", "std", "median"]))


def test_the_files_of_a_run_count_the_unlabelled_rows_and_add_up(cli):
    (table := amounts()).to_parquet("t.parquet")
    assert "20 of the rows (0.67%) had no usable cell" in cli("fit t.parquet -k 3 -o run --describe-only colour").out
    clusters = pd.read_csv("run/clusters.csv")
    assert clusters["size"].sum() == len(table) and clusters.cluster.tolist() == [0, 1, 2, -1]
    assert (clusters["size"] * clusters.spend).sum() == pytest.approx(table.spend.sum())
    np.testing.assert_allclose(pd.read_csv("run/profiles.csv")["mean"], WKMeans.load("run").profiles()["mean"])


def test_the_quartiles_of_a_few_rows_are_withheld():
    values = np.random.default_rng(0).random((33, 4)) + 100 * (np.arange(33) < 3)[:, None]
    profiles = WKMeans(2, random_state=0).fit(values).profiles()
    assert profiles.groupby("cluster")["median"].count().tolist() == [values.shape[1], 0]


def test_the_profiles_of_a_wide_table_stay_small_and_have_its_markers():
    values, _ = blobs(200, k=3, real=20, noise=3000, gap=30)
    columns = set(WKMeans(3, random_state=0).fit(values).profiles().column)
    assert len(columns) < 300 and {f"x{at}" for at in range(20)} <= columns


def meets(table, conditions):
    tests = {
        "<=": lambda cells, limit: cells <= limit,
        ">": lambda cells, limit: cells > limit,
        "in": lambda cells, levels: cells.isin(levels),
        "not in": lambda cells, levels: cells.notna() & ~cells.isin(levels),
        "is missing": lambda cells, _: cells.isna(),
    }
    return np.all([tests[comparison](table[name], value) for name, comparison, value in conditions], axis=0)


@pytest.mark.parametrize(
    "table",
    [
        amounts(),
        amounts()[["plan", "region", "fees"]],
        load_wine(as_frame=True).data,
        frame()[0].astype("float32") / 100,
    ],
    ids=["mixed", "categories", "wine", "float32"],
)
def test_a_rule_has_the_precision_and_recall_that_it_states(table):
    model = WKMeans(3, random_state=0).fit(table)
    rules = model.rules()
    assert rules.name.is_unique and rules.conditions.map(len).between(1, 4).all()
    assert (rules[["precision", "recall"]] > 0.8).all(axis=None)
    for cluster, rule in rules.iterrows():
        found, own = meets(table, rule.conditions), model.labels_ == cluster
        assert (rule.precision, rule.recall) == pytest.approx((own[found].mean(), found[own].mean()))


def test_a_rule_is_no_longer_than_it_needs_to_be_and_cuts_in_the_gap():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"km": rng.normal(np.repeat([10, 50, 90], [500, 400, 300]), 2), "noise": rng.random(1200)})
    rules = WKMeans(3, random_state=0).fit(table).rules()
    assert rules.name.tolist() == ["low km", "medium km", "high km"]
    assert rules.rule[[0, 2]].tolist() == ["km <= 30", "km > 70"]
