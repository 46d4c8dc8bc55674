"""Against a real S3-protocol server on loopback."""

import uuid
from pathlib import Path

import deltalake
import numpy as np
import pandas as pd
import pytest
import s3fs
import tomli_w
import zarr
from rounds import before_each_round
from services import Services
from tables import ari, frame, store

from dwkmeans import InputError, WKMeans, open_table
from dwkmeans.storage.checkpoint import OWN_FOLDER
from dwkmeans.storage.lease import lease
from dwkmeans.storage.locations import Location, redact

TABLE, LABELS = frame()


@pytest.fixture(scope="module")
def options(tmp_path_factory):
    with Services(tmp_path_factory.mktemp("s3")) as services:
        yield services.s3()


@pytest.fixture
def s3(options):
    return s3fs.S3FileSystem(**options, use_listings_cache=False)


@pytest.fixture
def bucket(s3, options, cli):
    s3.mkdir(name := uuid.uuid4().hex)
    store("local/t.zarr", TABLE.to_numpy(), (100, 5))
    TABLE.to_parquet("local/t.parquet", row_group_size=100)
    TABLE.to_csv("local/t.csv.gz", index=False)
    np.save("local/c.npy", np.ascontiguousarray(TABLE))
    np.save("local/f.npy", np.asfortranarray(TABLE))
    s3.put("local/", f"{name}/", recursive=True)
    Path("s3.toml").write_text(tomli_w.dumps({"storage_options": options}))
    return f"s3://{name}"


@pytest.mark.parametrize("name", ["t.zarr", "t.parquet", "*.csv.gz", "c.npy", "f.npy"])
def test_workers_read_every_format(bucket, options, client, name):
    model = WKMeans(3, random_state=0).fit(open_table(f"{bucket}/{name}", storage_options=options))
    assert ari(LABELS, model.labels_.compute()) > 0.99


def test_a_run_resumes_and_overwrites_and_holds_no_secret(bucket, options, s3, cli, monkeypatch):
    line = f"fit {bucket}/t.zarr -k 3 -o {bucket}/run --config s3.toml"

    def leak(*_):
        raise OSError(f"refused {options['secret']}")

    with monkeypatch.context() as patch:
        before_each_round(patch, leak)
        texts = [*vars(cli(line, code=4)).values(), *s3.cat(f"{bucket}/run", recursive=True, on_error="omit").values()]
    assert any(path.endswith("survey.npz") for path in s3.find(f"{bucket}/run"))
    assert "Resuming" in cli(line).err
    assert "--overwrite" in cli(line, code=2).err
    texts += [*vars(cli(f"{line} --overwrite")).values(), *s3.cat(s3.find(f"{bucket}/run")).values()]
    assert not any(options[secret] in str(text) for secret in ("key", "secret") for text in texts)
    assert len(s3.ls(f"{bucket}/run")) == 9 and s3.exists(f"{bucket}/run/_SUCCESS")
    assert (
        ari(LABELS, zarr.open_array(f"{bucket}/run/labels.zarr/cluster", mode="r", storage_options=options)[:]) > 0.99
    )
    cli(f"predict {bucket}/run {bucket}/t.parquet -o {bucket}/new.parquet --config s3.toml")
    assert ari(LABELS, pd.read_parquet(f"{bucket}/new.parquet", storage_options=options).cluster) > 0.99


def test_a_checkpoint_from_python(bucket, options, s3):
    data = open_table(f"{bucket}/t.zarr", storage_options=options)
    with (
        lease(Location.of(f"{bucket}/checkpoint/{OWN_FOLDER}", options)),
        pytest.raises(InputError, match="Another job"),
    ):
        WKMeans(3, checkpoint=f"{bucket}/checkpoint").fit(data)
    assert WKMeans(3, checkpoint=f"{bucket}/checkpoint").fit(data).converged_
    assert not s3.find(f"{bucket}/checkpoint")


def test_a_lost_chunk_or_bucket_is_named(bucket, options, s3, cli):
    data = open_table(f"{bucket}/t.zarr", storage_options=options)
    s3.rm(f"{bucket}/t.zarr/c/3/0")
    with pytest.raises(InputError, match=f"c/3/0 of {bucket}/t.zarr is not there"):
        WKMeans(3).fit(data)
    assert "nothing at s3://no-bucket/t.zarr" in cli("fit s3://no-bucket/t.zarr -o run --config s3.toml", code=2).err
    assert "no-bucket" in cli("fit local/t.zarr -o s3://no-bucket/run --config s3.toml", code=2).err


def test_passwords_and_tokens_are_taken_out_of_urls():
    assert (
        redact("at sftp://me:p@ss@host/a.csv and https://host/b.csv?sig=abc&x=1.")
        == "at sftp://host/a.csv and https://host/b.csv"
    )
    assert redact("s3://bucket/part-?.csv") == "s3://bucket/part-?.csv"


def test_replacing_a_name_like_a_glob_spares_its_matches(bucket, s3, cli):
    cli(f"fit local/t.parquet -k 3 -o {bucket}/run[1] --config s3.toml")
    s3.pipe({f"{bucket}/x1.parquet": b"mine", f"{bucket}/run1/model.json": b"mine"})
    for flag in ("", "--overwrite"):
        cli(f"predict {bucket}/run[1] local/t.parquet -o {bucket}/x[1].parquet --config s3.toml {flag}")
    cli(f"fit local/t.zarr -k 3 -o {bucket}/run[1] --config s3.toml --overwrite")
    assert s3.cat_file(f"{bucket}/x1.parquet") == s3.cat_file(f"{bucket}/run1/model.json") == b"mine"
    assert s3.exists(f"{bucket}/x[1].parquet") and not any("unfinished" in path for path in s3.find(bucket))


def test_placeholders_for_folders_are_no_files(bucket, options, s3, cli):
    name = bucket.removeprefix("s3://")
    for key in ("lake/", "lake/day=1/", "lake/day=1_$folder$", "t.zarr/", "run/"):
        s3.call_s3("put_object", Bucket=name, Key=key, Body=b"")
    s3.put("local/t.parquet", f"{bucket}/lake/day=1/part.parquet")
    for given in ("lake", "lake/", "lake/*", "lake/**/*.parquet", "t.zarr"):
        assert "in 600 rows" in cli(f"fit {bucket}/{given} -k 3 -o {bucket}/run --config s3.toml --overwrite").out


def test_a_delta_table(bucket, options, s3):
    deltalake.write_deltalake("delta", TABLE * 0)
    deltalake.write_deltalake("delta", TABLE, mode="overwrite")
    s3.put("delta", f"{bucket}/delta", recursive=True)
    assert ari(LABELS, WKMeans(3).fit_predict(open_table(f"{bucket}/delta", storage_options=options)).compute()) > 0.99


@pytest.mark.parametrize("name", ["t.zarr", "t.parquet"])
def test_an_outage_is_one_message(cli, tmp_path, monkeypatch, name):
    monkeypatch.setattr(s3fs.S3FileSystem, "retries", 1)
    with Services(tmp_path / "own") as services:
        options = services.s3() | {"config_kwargs": {"retries": {"max_attempts": 0}}}
        Path("s3.toml").write_text(tomli_w.dumps({"storage_options": options}))
        TABLE.to_parquet("t.parquet")
        store("t.zarr", TABLE.to_numpy())
        (s3 := s3fs.S3FileSystem(**options)).mkdir("data")
        s3.put(name, f"data/{name}", recursive=True)
        server = services.s3_process
        before_each_round(monkeypatch, lambda: (server.kill(), server.wait()))
        line = f"fit s3://data/{name} -k 3 -o s3://data/run --cache no --config s3.toml -q"
        for _ in range(2):  # in mid-fit, and from the start
            (error,) = cli(line, code=4).err.splitlines()
            assert "Cannot reach" in error
