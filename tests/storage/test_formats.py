"""What release 0.1.0 wrote still opens."""

import json
import shutil
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pytest
from tables import ari, frame

from dwkmeans import InputError, WKMeans, open_table
from dwkmeans.execution.table import Table
from dwkmeans.sources.frames.pandas import Frame

FORMAT_1 = Path(__file__).parents[1] / "format-1"
TABLE = pd.read_csv(FORMAT_1 / "table.csv")
LABELS = pd.read_parquet(FORMAT_1 / "run/labels.parquet")


@pytest.mark.parametrize("saved_again", [False, True])
def test_a_model_is_whole(tmp_path, saved_again):
    model = WKMeans.load(FORMAT_1 / "run")
    if saved_again:
        model.save(tmp_path / "model.json")
        model = WKMeans.load(tmp_path / "model.json")
    np.testing.assert_array_equal(model.predict(TABLE), LABELS.cluster)
    assert model.inertia_ == json.loads((FORMAT_1 / "run/model.json").read_text())["history"][-1]["inertia"]
    stored = pd.read_csv(FORMAT_1 / "run/features.csv").fillna("")
    pd.testing.assert_frame_equal(model.describe_features()[list(stored)], stored)
    pd.testing.assert_frame_equal(model.describe(), pd.read_csv(FORMAT_1 / "run/clusters.csv", index_col="cluster"))
    assert list(model.left_out_) == ["price"] and "$" not in model.left_out_["price"]
    model.report(tmp_path / "report.html")


def test_a_model_does_what_later_releases_added():
    model = WKMeans.load(FORMAT_1 / "run")
    found = model.assign(TABLE)
    assert found.confidence.median() > 0.9 and found.unusual.mean() < 0.05 and model.profiles()["median"].notna().any()
    np.testing.assert_array_equal(duckdb.from_df(TABLE).query("rows", model.to_sql()).df().cluster, LABELS.cluster)
    with pytest.raises(InputError, match="Refit"):
        model.rules()
    refit = WKMeans(init=model).fit(TABLE)
    np.testing.assert_array_equal(refit.labels_, LABELS.cluster)
    assert refit.rules().recall.min() > 0.9


def test_a_model_with_no_transform_opens():
    model, (table, labels) = WKMeans.load(FORMAT_1 / "plain-model.json"), frame()
    assert ari(labels, model.predict(table)) > 0.99
    assert model.get_feature_names_out().tolist() == ["a", "b", "c"]


def test_its_run_toml_runs(cli):
    shutil.copy(FORMAT_1 / "table.csv", ".")
    cli(f"fit --config {FORMAT_1}/run/run.toml")
    assert ari(LABELS.cluster, pd.read_parquet("run/labels.parquet").cluster) > 0.95


def test_a_checkpoint_keeps_its_survey_and_repeats_the_rest(tmp_path, monkeypatch):
    data = open_table(TABLE.drop(columns="price"), na_values=[-7.5])
    expected = WKMeans(3, random_state=0).fit(data)
    folder = shutil.copytree(FORMAT_1 / "checkpoint", tmp_path / "checkpoint")
    monkeypatch.setattr(Frame, "fingerprint", lambda _: "fixed")  # the real one depends on the installed hashes
    monkeypatch.delattr(Table, "survey")
    resumed = WKMeans(3, random_state=0, checkpoint=folder).fit(data)
    np.testing.assert_array_equal(resumed.cluster_centers_, expected.cluster_centers_)
    assert not folder.exists()
