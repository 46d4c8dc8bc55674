"""Checkpoints, and output that is whole or plainly unfinished."""

import errno
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
from rounds import before_each_round
from services import DWKMEANS, wait_until
from tables import blobs, mixed, store

from dwkmeans import InputError, WKMeans
from dwkmeans.execution.table import Table
from dwkmeans.storage.lease import lease
from dwkmeans.storage.locations import Location

VALUES = blobs(70_000, gap=2, dtype="float32")[0]
FIT = "fit data.zarr -k 5 -o run"


def contents(folder):
    files = (
        file
        for file in Path(folder).rglob("*")
        if file.is_file() and ".unfinished" not in file.relative_to(folder).parts
    )
    return {
        str(file.relative_to(folder)): file.read_bytes() for file in files if file.name not in ("run.toml", ".moving")
    }


@pytest.fixture
def sweeps(monkeypatch):
    """Counts the passes after the survey, and fails the one whose number is `fail_at`."""

    def count():
        sweep.count += 1
        if sweep.count == sweep.fail_at:
            raise OSError("stopped")

    sweep = SimpleNamespace(count=0, fail_at=None)
    before_each_round(monkeypatch, count)
    return sweep


@pytest.mark.parametrize("fail_at", [1, 2, 4])
def test_a_fit_with_no_seed_resumes_to_the_same_bits(tmp_path, sweeps, fail_at, monkeypatch):
    sweeps.fail_at, model = fail_at, WKMeans(5, tol=1e-9, checkpoint=tmp_path / "checkpoint")
    with pytest.raises(OSError, match="stopped"):
        model.fit(VALUES)
    with monkeypatch.context() as patch:
        patch.delattr(Table, "survey")
        model.fit(VALUES).save(tmp_path / "resumed.json")
    assert sweeps.count == len(model.history_) + 1
    WKMeans(5, tol=1e-9, random_state=model.model_.settings.random_state).fit(VALUES).save(tmp_path / "unbroken.json")
    assert (tmp_path / "resumed.json").read_text() == (tmp_path / "unbroken.json").read_text()
    assert not (tmp_path / "checkpoint").exists()


def assert_resumes_to_the_same_bits(model, table, fail_at, tmp_path, sweeps, monkeypatch):
    model.fit(table).save(tmp_path / "unbroken.json")
    sweeps.count, sweeps.fail_at = 0, fail_at
    with pytest.raises(OSError, match="stopped"):
        model.set_params(checkpoint=tmp_path / "checkpoint").fit(table)
    monkeypatch.delattr(Table, "survey")
    model.fit(table).save(tmp_path / "resumed.json")
    assert (tmp_path / "resumed.json").read_text() == (tmp_path / "unbroken.json").read_text()


def test_a_fit_that_is_stopped_after_its_survey_keeps_its_pilot(tmp_path, sweeps, monkeypatch):
    path = store(tmp_path / "t.zarr", blobs(70_000)[0])
    model = WKMeans(4, random_state=0)
    assert_resumes_to_the_same_bits(model, path, 1, tmp_path, sweeps, monkeypatch)
    assert model.n_passes_ == 2


@pytest.mark.parametrize("fail_at", [1, 2])
def test_a_steered_fit_with_categories_resumes_to_the_same_bits(tmp_path, sweeps, fail_at, monkeypatch):
    table = mixed(70_000)[0].reset_index()
    model = WKMeans(4, tol=1e-9, random_state=0, column_weights={"plan": 2}, column_groups={"use": ["spend", "visits"]})
    assert_resumes_to_the_same_bits(model, table, fail_at, tmp_path, sweeps, monkeypatch)


@pytest.mark.parametrize(("solver", "fail_at"), [("fused", 1), ("dask-ml", 1), ("dask-ml", 2)])
def test_an_adaptive_fit_resumes_to_the_same_bits(tmp_path, sweeps, solver, fail_at, monkeypatch):
    table, model = mixed(3000)[0], WKMeans(3, random_state=0, shape="adaptive", solver=solver)
    assert_resumes_to_the_same_bits(model, table, fail_at, tmp_path, sweeps, monkeypatch)


def test_changed_settings_or_input_are_refused_by_name(cli, sweeps):
    store("data.zarr", VALUES)
    sweeps.fail_at = 2
    cli(FIT, code=4)
    assert os.listdir("run") == [".unfinished"]
    assert "beta was 3.0 and is now 2.0" in cli(f"{FIT} --beta 2", code=2).err
    store("data.zarr", VALUES + 1, overwrite=True)
    assert "the input changed" in cli(FIT, code=2).err
    assert "Resuming" not in cli(f"{FIT} --restart").err
    assert not Path("run/.unfinished").exists()


def test_a_checkpoint_leaves_other_files_alone(tmp_path):
    mine = dict.fromkeys(("job.json", "state.json", "survey.npz.old", "lease-7", "lease-terms.txt"), b"mine")
    for name, content in mine.items():
        (tmp_path / name).write_bytes(content)
    WKMeans(2, checkpoint=tmp_path).fit(VALUES[:100])
    assert contents(tmp_path) == mine and len(os.listdir(tmp_path)) == len(mine)


def test_a_resumed_fit_keeps_the_schema_and_the_start_that_it_stored(tmp_path, sweeps, monkeypatch):
    values = np.c_[np.exp(VALUES[:5000, 0]), VALUES[:5000, 1:]]
    expected = WKMeans(5, random_state=0).fit(values)
    sweeps.fail_at, model = sweeps.count + 1, WKMeans(5, random_state=0, checkpoint=tmp_path)
    with pytest.raises(OSError, match="stopped"):
        model.fit(values)
    monkeypatch.delattr("dwkmeans.method.fresh_fit.prepare")
    assert model.fit(values).treatments_ == expected.treatments_ != {}
    np.testing.assert_array_equal(model.cluster_centers_, expected.cluster_centers_)


def test_two_jobs_cannot_share_a_folder(cli):
    store("data.zarr", VALUES[:500])
    with lease(Location.of("run/.unfinished")):
        assert "Another job" in cli(f"{FIT} --overwrite", code=2).err
    cli(FIT)


def test_a_job_taken_for_dead_stops_before_it_writes(tmp_path):
    folder = Location.of(tmp_path)
    (tmp_path / "lease-1").write_text(json.dumps({"job": ["another-host", 1, 0], "renewed": time.time()}))
    with pytest.raises(InputError, match="process 1 on another-host"), lease(folder):
        pass
    (tmp_path / "lease-1").write_text(json.dumps({"job": ["another-host", 1, 0], "renewed": time.time() - 999}))
    with lease(folder) as check:
        check()
        (tmp_path / "lease-3").write_text("{}")
        with pytest.raises(InputError, match="taken over"):
            check()


@pytest.mark.parametrize(
    ("function", "calls"), [("fsync", 1), ("fsync", 5), ("fsync", 14), ("rename", 3), ("rename", 11)]
)
def test_a_full_disk_leaves_the_earlier_result(cli, monkeypatch, function, calls):
    store("data.zarr", VALUES[:500])
    cli(f"{FIT} --seed 1")
    earlier, real, left = contents("run"), getattr(os, function), iter(range(calls - 1, -99, -1))

    def failing(*arguments):
        if next(left) == 0:
            raise OSError(errno.ENOSPC, "No space left on device")
        return real(*arguments)

    monkeypatch.setattr(os, function, failing)
    assert "No space left" in cli(f"{FIT} --seed 2 --overwrite", code=4).err
    assert contents("run") == earlier
    cli(f"{FIT} --seed 2 --overwrite")
    assert WKMeans.load("run").random_state == 2 and not Path("run/.unfinished").exists()


KILLED_WHILE_PUBLISHING = """
import os, sys
from dwkmeans.cli.main import main
rename, left = os.rename, iter(range(int(sys.argv[1]), -1, -1))
os.rename = lambda *paths: rename(*paths) if next(left) else os.kill(os.getpid(), 9)
main(sys.argv[2:])
"""


@pytest.mark.parametrize("renames", [2, 10])
def test_killed_while_publishing(cli, renames):
    store("data.zarr", VALUES[:500])
    cli(f"{FIT} --seed 2")
    expected = contents("run")
    cli(f"{FIT} --seed 1 --overwrite")
    earlier, line = contents("run"), f"{FIT} --seed 2 --overwrite"
    assert subprocess.run([sys.executable, "-c", KILLED_WHILE_PUBLISHING, str(renames), *line.split()]).returncode == -9
    assert not Path("run/_SUCCESS").exists()
    assert contents("run") | contents(next(Path("run/.unfinished").glob("earlier-*"))) == earlier
    cli(line)
    assert contents("run") == expected


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM, signal.SIGINT])
def test_a_signal_leaves_no_worker_and_the_job_resumes(cli, number):
    store("data.zarr", VALUES)
    line = f"{FIT} --seed 0 --tol 1e-9"
    job = psutil.Popen(
        [*DWKMEANS, *line.split(), "--workers", "1"], stderr=subprocess.PIPE, text=True, start_new_session=True
    )
    wait_until(Path("run/.unfinished/state.npz").exists)
    children = job.children(recursive=True)
    os.killpg(job.pid, number) if number == signal.SIGINT else job.send_signal(number)
    errors = job.communicate()[1]
    assert job.returncode == (-9 if number == signal.SIGKILL else 128 + number) and "Traceback" not in errors
    wait_until(lambda: not any(child.is_running() and child.status() != "zombie" for child in children))
    assert os.listdir("run") == [".unfinished"]
    assert "Resuming" in cli(line).err
    cli(f"{line} -o unbroken")
    assert contents("run") == contents("unbroken")
