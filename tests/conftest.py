import os
import shlex
from types import SimpleNamespace

import pytest
from distributed import Client, LocalCluster
from hypothesis import settings
from tables import blobs

from dwkmeans.cli.main import main

os.environ["AWS_EC2_METADATA_DISABLED"] = "true"  # the tests speak to loopback alone
settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def cluster():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "memory_limit": "2GB"}
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as started:
        yield started


@pytest.fixture
def client(cluster):
    with Client(cluster) as connected:
        yield connected


@pytest.fixture(scope="session")
def large():
    """More rows than the sample holds, in several blocks."""
    return blobs(rows=120_000, dtype="float32")


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Runs a command line in this process, in a folder of its own, and checks its exit code."""
    monkeypatch.chdir(tmp_path)

    def run(line, code=0):
        capsys.readouterr()
        returned = main(shlex.split(line))
        out, err = capsys.readouterr()
        assert returned == code, err
        return SimpleNamespace(out=out, err=err)

    return run
