"""Which files make a table: globs, links, partitions, table formats, and servers."""

import json
import os
from pathlib import Path

import deltalake
import numpy as np
import pandas as pd
import pytest
from services import Services
from tables import frame, store

from dwkmeans import InputError, WKMeans, open_table

TABLE = frame()[0]


def read(*arguments, **options):
    data = open_table(*arguments, **options)
    values = data.values(data.features, data.plan(data.features, data.block_size(data.features, 1)))
    return pd.DataFrame(np.vstack(values.collect("")), columns=data.features)


def save(path, table=TABLE):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    table.to_csv(path, index=False) if path.endswith(".csv") else table.to_parquet(path, index=False)


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("given", ["t [1]", "t [1]/*", "t [1]/**", "t [1]/*/*.parquet", "t [1]/**/*.parquet"])
def test_a_glob_finds_what_the_folder_does(given):
    save("t [1]/1/part.parquet", TABLE[:200])
    save("moved/part.parquet", TABLE[200:])
    for hidden in ("_temporary", ".trash", "1/.cache"):
        save(f"t [1]/{hidden}/part.parquet")
    os.symlink("../moved", "t [1]/2")
    os.symlink("1", "t [1]/latest")
    if "*/*" not in given or "**" in given:
        os.symlink("..", "t [1]/1/up")
    pd.testing.assert_frame_equal(read(given), TABLE)


@pytest.mark.parametrize("suffix", ["parquet", "csv"])
def test_only_folders_below_the_input_give_columns(suffix):
    for month in (1, 2):
        save(f"seed=3/t/month={month}/part.{suffix}")
    for given in ("seed=3/t", "seed=3/t/month=*/*", ["seed=3/t/month=1", "seed=3/t/month=2"]):
        pd.testing.assert_frame_equal(
            read(given), pd.concat([TABLE.assign(month=m) for m in (1.0, 2.0)], ignore_index=True)
        )
    for given in ("seed=3/t/month=1", f"seed=3/t/month=1/part.{suffix}"):
        pd.testing.assert_frame_equal(read(given), TABLE)


@pytest.mark.parametrize("given", ["lake/t", "lake/t/**/*.parquet", "lake/t/site=a%20b", "lake"])
def test_a_delta_table_gives_its_live_rows(given):
    table = TABLE.assign(site="a b")
    deltalake.write_deltalake("lake/t", table.assign(a=0.0), partition_by=["site"])
    deltalake.write_deltalake("lake/t", table.drop(columns="e"), mode="overwrite", schema_mode="overwrite")
    deltalake.DeltaTable("lake/t").delete("a > 1")
    deltalake.write_deltalake("lake/t", table[:1], mode="append", schema_mode="merge")
    expected = pd.concat([TABLE[TABLE.a <= 1].assign(e=np.nan), TABLE[:1]])
    found = read(given)
    if "site=" not in given:  # a folder below the input gives a category
        assert found.pop("site").notna().any()
    found, expected = (each.sort_values(list(TABLE), ignore_index=True) for each in (found, expected))
    pd.testing.assert_frame_equal(found, expected)


def test_a_delta_table_with_mapped_columns_is_refused():
    deltalake.write_deltalake("t", TABLE)
    log = Path("t/_delta_log/00000000000000000000.json")
    actions = [json.loads(line) for line in log.read_text().splitlines()]
    for action in actions:
        action.get("metaData", {}).get("configuration", {})["delta.columnMapping.mode"] = "name"
    log.write_text("\n".join(map(json.dumps, actions)))
    with pytest.raises(InputError, match="Delta table"):
        read("t")


@pytest.mark.parametrize(
    ("marker", "kind"), [("metadata/00001-ab.metadata.json", "Iceberg"), (".hoodie/hoodie.properties", "Hudi")]
)
@pytest.mark.parametrize("given", ["t", "t/data", "t/**/*.parquet"])
def test_other_table_formats_are_refused_by_name(marker, kind, given):
    save("t/data/day=1/part.parquet")
    Path("t", marker).parent.mkdir()
    Path("t", marker).write_text("{}")
    with pytest.raises(InputError, match=kind):
        read(given)


@pytest.fixture
def served(tmp_path):
    with Services(tmp_path / "served") as services:
        for name in ("t.csv", "t.parquet"):
            save(f"served/{name}")
        TABLE.to_csv("served/t.csv.gz", index=False)
        np.save("served/t.npy", TABLE)
        store("served/t.zarr", TABLE.to_numpy(), (50, 5))
        yield services


NAMES = ["t.csv", "t.csv.gz", "t.parquet", "t.npy", "t.zarr"]


def test_urls_with_a_query(served, cli):
    url = served.web()
    for name in NAMES:
        np.testing.assert_array_equal(read(f"{url}/{name}?signature=hush/a.b&x=1"), TABLE)
    cli(f"fit {url}/t.parquet?signature=hush -k 3 -o run")
    assert not any(b"hush" in file.read_bytes() for file in Path("run").iterdir())


def test_sftp_in_and_out(served, cli):
    url = served.sftp()
    for name in NAMES:
        np.testing.assert_array_equal(read(f"{url}/{name}"), TABLE)
    for flag in ("", "--overwrite"):
        cli(f"fit {url}/t.parquet -k 3 -o {url}/run {flag}")
    assert len(os.listdir("served/run")) == 9 and WKMeans.load(f"{url}/run").n_clusters_ == 3
    assert not any(b"hush" in file.read_bytes() for file in Path("served/run").iterdir())
