"""Against a real S3-protocol server on loopback."""

import uuid
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import s3fs
import tomli_w
import zarr
from services import Services
from tables import ari, frame, store

from dwkmeans import InputError, WKMeans, fit, open_table
from dwkmeans.io.lease import lease
from dwkmeans.io.locations import Location, redact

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
        patch.setattr(fit, "sweep_table", leak)
        texts = [*vars(cli(line, code=4)).values(), *s3.cat(f"{bucket}/run", recursive=True, on_error="omit").values()]
    assert any(path.endswith("survey.npz") for path in s3.find(f"{bucket}/run"))
    assert "Resuming" in cli(line).err
    assert "--overwrite" in cli(line, code=2).err
    texts += [*vars(cli(f"{line} --overwrite")).values(), *s3.cat(s3.find(f"{bucket}/run")).values()]
    assert not any(options[secret] in str(text) for secret in ("key", "secret") for text in texts)
    assert len(s3.ls(f"{bucket}/run")) == 7 and s3.exists(f"{bucket}/run/_SUCCESS")
    assert (
        ari(LABELS, zarr.open_array(f"{bucket}/run/labels.zarr/cluster", mode="r", storage_options=options)[:]) > 0.99
    )
    cli(f"predict {bucket}/run {bucket}/t.parquet -o {bucket}/new.parquet --config s3.toml")
    assert ari(LABELS, pd.read_parquet(f"{bucket}/new.parquet", storage_options=options).cluster) > 0.99


def test_a_checkpoint_from_python(bucket, options, s3):
    data = open_table(f"{bucket}/t.zarr", storage_options=options)
    with lease(Location.of(f"{bucket}/checkpoint", options)), pytest.raises(InputError, match="Another job"):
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
