import csv
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import zarr
from tables import ari, frame, store

from dwkmeans import WKMeans
from dwkmeans.cli.arguments import CACHE, COMMANDS, MODEL


@pytest.fixture
def table(cli):
    table = frame()[0].assign(id=[f"row {at}" for at in range(600)])
    table.to_parquet("t.parquet")
    return table


def test_fit_writes_a_run_that_repeats(cli, large):
    store("data.zarr", large[0])
    printed = cli("fit data.zarr -k 4 -o run --top 5")
    files = {"model.json", "labels.zarr", "features.csv", "clusters.csv", "report.html", "run.toml", "_SUCCESS"}
    assert set(os.listdir("run")) == files | {"profiles.csv", "rules.csv"}
    assert "4 clusters in 120,000 rows; 5 of 15 columns selected." in printed.out
    assert "blocks" in printed.err and "\x1b" not in printed.err and "\r" not in printed.err
    labels = zarr.open_group("run/labels.zarr", mode="r")["cluster"][:]
    assert ari(large[1], labels) > 0.99
    np.testing.assert_array_equal(labels, WKMeans.load("run").predict(large[0]))
    assert pd.read_csv("run/clusters.csv")["size"].tolist() == np.bincount(labels).tolist()
    assert set(pd.read_csv("run/features.csv").query("selected").name) == {"x0", "x1", "x2", "x3", "x4"}
    cli("fit --config run/run.toml -o again")
    assert Path("again/model.json").read_text() == Path("run/model.json").read_text()


def test_flags_win_over_the_config(cli, table):
    Path("c.toml").write_text('input = "t.parquet"\noutput = "run"\nk = 5\ntop = 2\nexclude = ["e"]\nworkers = 9')
    summary = json.loads(cli("fit --config c.toml -k 2:4 --workers 0 --json").out)
    assert (summary["n_clusters"], len(summary["selected"]), list(summary["k_scores"])) == (3, 2, ["2", "3", "4"])
    assert summary["left_out"] == {"e": "excluded", "id": "an id"}


@pytest.mark.parametrize(
    ("line", "config", "message"),
    [
        ("fit t.parquet -o run --config c.toml", "n_cluster = 3", "Did you mean 'n_clusters'"),
        ("fit t.parquet -o run --config c.toml", "overwrite = 'no'", "overwrite has a value that does not fit"),
        ("fit t.parquet -o run --config c.toml", "k = ", "Cannot read the config"),
        ("fit t.parquet -o run --config none.toml", "", "Cannot read the config"),
        ("fit t.parquet -o run -k many", "", "argument -k"),
        ("fit t.parquet -o run -k 2-5", "", "a range such as 2:12"),
        ("fit t.parquet -o run --na-values 99,9", "", "one number or two"),
        ("fit t.parquet -o run --beta 0.5", "", "beta must be"),
        ("fit t.parquet -o run -k 999", "", "more clusters"),
        ("fit t.parquet -o run --keep di", "", "keep: no column matches 'di'"),
        ("fit t.parquet -o run --weight-column id", "", "'id' holds an id, not numbers"),
        ("fit t.parquet -o run --workers 1 --scheduler tcp://127.0.0.1:1", "", "only one of"),
        ("fit t.parquet -o run --workers 1 --memory-limit lots", "", "--memory-limit must be"),
        ("fit nowhere.zarr -o run", "", "nothing at"),
        ("fit t.parquet", "", "with -o"),
        ("fit t.parquet -o t.parquet", "", "over or inside the input"),
        ("predict nowhere t.parquet -o run", "", "no model at"),
        ("convert t.parquet run", "", "in .zarr"),
        ("", "", "Give a command"),
    ],
)
def test_a_mistake_gives_one_message_and_leaves_nothing(cli, table, line, config, message):
    Path("c.toml").write_text(config)
    (error,) = cli(line, code=2).err.splitlines()
    assert message in error
    assert sorted(os.listdir()) == ["c.toml", "t.parquet"]


def test_never_overwrites_unasked_and_leaves_other_files(cli, table):
    cli("fit t.parquet -k 3 -o run")
    Path("run/notes.txt").write_text("mine")
    assert "--overwrite" in cli("fit t.parquet -k 2 -o run", code=2).err
    assert WKMeans.load("run").n_clusters_ == 3
    cli("convert t.parquet t.zarr")
    cli("fit t.zarr -k 2 -o run --overwrite")
    assert WKMeans.load("run").n_clusters_ == 2
    assert Path("run/notes.txt").read_text() == "mine" and not Path("run/labels.parquet").exists()


def test_overwrite_replaces_results_and_no_other_data(cli, table):
    cli("fit t.parquet -k 3 -o run")
    for line in (
        "select run t.parquet -o s.zarr",
        "predict run t.parquet -o p.zarr",
        "predict run t.parquet -o p.parquet",
        "predict run t.parquet -o p.csv",
    ):
        cli(line)
        cli(f"{line} --overwrite")
    table[:3].to_parquet("lake.parquet", partition_cols=["id"])
    zarr.open_group("group.zarr", mode="w").create_array("mine", data=np.ones(3))
    table.to_csv("mine.csv")
    before = sorted(Path().rglob("*"))
    assert "other data" in cli("predict run t.parquet -o mine.csv --overwrite", code=2).err
    assert "other data" in cli("select run t.parquet -o lake.parquet --overwrite", code=2).err
    assert "other data" in cli("convert t.parquet group.zarr --overwrite", code=2).err
    assert "holds a fit" in cli("predict run t.parquet --config run/run.toml --overwrite", code=2).err
    assert ".csv or .zarr" in cli("predict run t.parquet -o labels.xlsx", code=2).err
    assert sorted(Path().rglob("*")) == before


@pytest.mark.parametrize("suffix", ["parquet", "zarr"])
def test_select_writes_the_missing_codes_of_the_fit_as_missing(cli, suffix):
    table = frame()[0].astype({"a": "float32"}).assign(b=lambda table: (table.b * 100).astype(int))
    table.loc[:9, "a"], table.loc[5:19, "b"] = np.float32(-9.9), -999
    table.to_parquet("t.parquet")
    cli("fit t.parquet -k 3 -o run --na-values=-999,-9.9")
    cli(f"select run t.parquet -o s.{suffix}")
    written = pd.read_parquet("s.parquet").to_numpy(float) if suffix == "parquet" else zarr.open_array("s.zarr")[:]
    assert np.isnan(written).sum(axis=0).tolist() == [10, 15, 0]


@pytest.mark.parametrize(
    "line",
    ["fit t.zarr -o t.zarr/run", "fit t.zarr -o link/run", "convert t.zarr t.zarr", "fit run/labels.parquet -o run"],
)
def test_never_writes_over_or_inside_its_input(cli, table, line):
    cli("convert t.parquet t.zarr")
    cli("fit t.parquet -k 3 -o run")
    os.symlink("t.zarr", "link")
    before = sorted(Path().rglob("*"))
    assert "over or inside the input" in cli(f"{line} --overwrite", code=2).err
    assert sorted(Path().rglob("*")) == before


def test_predict_joins_back_and_notices_drift(cli, table):
    cli("fit t.parquet -k 3 -o run --seed 0")
    table.assign(e=table.e * 1000).iloc[::-1, ::-1].to_csv("new.csv", index=False)
    assert "'e' has drifted" in cli("predict run new.csv -o out --keep id").err
    assert sorted(os.listdir("out")) == ["_SUCCESS", "labels.parquet"]
    table.iloc[::-1, ::-1].to_csv("new.csv", index=False)
    assert "drifted" not in cli("predict run/model.json new.csv -o new.parquet --keep id").err
    new, old = pd.read_parquet("new.parquet").set_index("id").loc[table.id], pd.read_parquet("run/labels.parquet")
    assert new.cluster.tolist() == old.cluster.tolist()
    assert (new.distance**2).sum() == pytest.approx(WKMeans.load("run").inertia_)


def test_select_and_convert_keep_names_and_values(cli, table):
    cli("fit t.parquet -k 3 -o run --seed 0")
    cli("select run t.parquet -o selected.parquet --keep id")
    pd.testing.assert_frame_equal(pd.read_parquet("selected.parquet"), table[["id", "a", "b", "c"]])
    assert "Left out (an id): id" in cli("convert t.parquet all.zarr").out
    cli("select run all.zarr -o selected.zarr")
    cli("select run all.zarr -o again.parquet")
    selected = zarr.open_array("selected.zarr", mode="r")
    pd.testing.assert_frame_equal(pd.DataFrame(selected[:], columns=selected.attrs["columns"]), table[["a", "b", "c"]])
    pd.testing.assert_frame_equal(pd.read_parquet("again.parquet"), table[["a", "b", "c"]])


def test_inspect(cli, table):
    table.assign(a=table.a.mask(table.index < 60), one=1).to_csv("t.csv", sep=";", decimal=",", index=False)
    found = json.loads(cli("inspect t.csv --exclude e --json").out)
    fates = {column["name"]: column["fate"] for column in found["columns"] if column["fate"] != "used"}
    assert fates == {"e": "left out: excluded", "id": "left out: an id", "one": "left out: constant"}
    assert (found["rows"], found["blocks"], found["columns"][0]["missing"]) == (600, 1, 0.1)
    assert "delimiter ';', decimal ','" in cli("inspect t.csv").out


def test_a_weight_column(cli, table):
    table.assign(w=np.arange(600) % 3).to_parquet("t.parquet")
    summary = json.loads(cli("fit t.parquet -k 3 -o run --weight-column w --json").out)
    assert sum(summary["sizes"]) == 600 and summary["left_out"]["w"] == "the row weights"
    assert len(pd.read_parquet("run/labels.parquet")) == 600


def test_a_name_like_a_formula_stays_text(cli, table):
    table.rename(columns={"a": "=1+1", "b": "@x\x1b[2J"}).to_parquet("t.parquet")
    assert "\x1b" not in cli("fit t.parquet -k 3 -o run").out
    for name in ("features", "clusters"):
        cells = [cell for row in csv.reader(Path(f"run/{name}.csv").read_text().splitlines()) for cell in row]
        assert "'=1+1" in cells and not any(cell.startswith(("=", "@")) for cell in cells)


@pytest.mark.parametrize("command", ["", *COMMANDS])
def test_help_has_an_example_and_loads_nothing_heavy(command):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "dwkmeans", *command.split(), "--help"],
        capture_output=True,
        text=True,
    )
    assert f"example:\n  dwkmeans {command}" in done.stdout
    assert "numpy" not in done.stderr


def test_every_parameter_has_a_flag():
    assert {option.name for option in (*MODEL, CACHE)} == set(WKMeans().get_params()) - {"init", "checkpoint"}


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_a_terminal_gets_a_live_bar(table):
    script = "import pty, sys; pty.spawn([sys.executable, '-m', 'dwkmeans', 'fit', 't.parquet', '-k3', '-o', 'run'])"
    shown = subprocess.check_output(
        [sys.executable, "-c", script], stdin=subprocess.DEVNULL, env=os.environ | {"TERM": "xterm"}
    ).decode()
    assert "━" in shown and shown.strip().endswith("report.html")
