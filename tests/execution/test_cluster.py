"""On real worker processes."""

import logging
import os
import shutil
import subprocess
import time
from pathlib import Path

import dask
import dask.array as da
import numpy as np
import psutil
import pytest
from distributed import Client, LocalCluster, get_task_stream, wait
from services import DWKMEANS, Services, wait_until
from sklearn.base import clone
from tables import blobs, store

import dwkmeans
from dwkmeans import WKMeans
from dwkmeans.errors import ClusterError

VALUES = blobs(120_000, gap=3, dtype="float32")[0]


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return store(tmp_path_factory.mktemp("cluster") / "data.zarr", VALUES, (40_000, 15))


@pytest.fixture
def services(tmp_path):
    with Services(tmp_path / "elsewhere") as started:
        yield started


def bits(model):
    return (
        model.cluster_centers_.tobytes(),
        model.weights_.tobytes(),
        model.inertia_,
        np.asarray(model.labels_).tobytes(),
    )


@pytest.mark.parametrize("kind", ["zarr", "numpy", "dask", "dask-ml"])
def test_every_scheduler_gives_the_same_bits(cluster, data, kind):
    table = {"numpy": VALUES, "dask": da.from_array(VALUES, (7000, 4))}.get(kind, data)
    model = WKMeans(4, solver="dask-ml" if kind == "dask-ml" else "fused", random_state=0)
    expected = bits(model.fit(table))
    with dask.config.set(scheduler="sync"):
        assert bits(model.fit(table)) == expected
    with Client(cluster), get_task_stream() as stream:
        for cache in (True, False):
            assert bits(model.set_params(cache=cache).fit(table)) == expected
    assert len({task["worker"] for task in stream.data}) == 2


def test_the_cluster_holds_nothing_after_a_fit_or_a_failure(client, data):
    kept = WKMeans(4, cache=True).fit(data)
    with pytest.raises(ValueError, match="holds inf") as failure:
        WKMeans(4, cache=True).fit(np.where(VALUES > 5, np.inf, VALUES))
    wait_until(lambda: not client.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks)))
    assert kept and failure


def test_a_rewritten_store_is_read_again(client, tmp_path):
    path = store(tmp_path / "t.zarr", VALUES[:1000])
    first = WKMeans(4, random_state=0).fit(path)
    held = first.labels_.persist()
    wait(held)
    store(path, VALUES[:1000] + 100, overwrite=True)
    np.testing.assert_allclose(
        WKMeans(4, random_state=0).fit(path).cluster_centers_, first.cluster_centers_ + 100, atol=1e-3
    )
    assert len(held.compute()) == 1000


class OnPass(logging.Handler):
    """Acts as a pass of the fit starts."""

    def __init__(self, title, action):
        super().__init__()
        self.title, self.actions = title, [action]

    def emit(self, record):
        if getattr(record, "progress", [None])[0] == self.title and self.actions:
            self.actions.pop()()


@pytest.fixture
def on_pass(caplog):
    caplog.set_level(logging.DEBUG, "dwkmeans")
    yield lambda *arguments: logging.getLogger("dwkmeans").addHandler(OnPass(*arguments))
    logging.getLogger("dwkmeans").handlers.clear()


def test_workers_die_and_join_in_mid_fit_until_none_is_left(services, data, on_pass):
    model, address = WKMeans(4, cache=True, random_state=0), services.scheduler()
    expected = bits(model.fit(data))
    workers = [services.worker(address) for _ in range(2)]
    with Client(address) as client:
        client.wait_for_workers(2)
        on_pass("Round", lambda: [worker.kill() for worker in workers] and workers.append(services.worker(address)))
        assert bits(model.fit(data)) == expected
        on_pass("Round", workers[-1].kill)
        with (
            dask.config.set({"dwkmeans.worker-timeout": "1s"}),
            pytest.raises(ClusterError, match="no workers for 1 s"),
        ):
            model.fit(data)


def test_joining_by_address_file_and_variable(services, cli, data):
    address = services.scheduler("--scheduler-file", "scheduler.json")
    assert "no workers for 0.5 s" in cli(f"fit {data} -o run --scheduler {address} --wait 0.5", code=3).err
    services.worker(address)
    shutil.copytree(data, "relative.zarr")
    assert "1 worker" in cli(f"fit relative.zarr -k 4 -o run --scheduler {address}").err
    assert "1 worker" in cli("predict run relative.zarr -o labels.zarr --scheduler-file elsewhere/scheduler.json").err
    env = os.environ | {"DASK_SCHEDULER_ADDRESS": address}
    assert (
        "1 worker"
        in subprocess.run([*DWKMEANS, "inspect", data], env=env, capture_output=True, text=True, check=True).stderr
    )


@pytest.mark.parametrize("how", ["--scheduler tcp://127.0.0.1:1", "--scheduler-file never.json"])
def test_a_cluster_that_is_not_there(cli, data, how):
    assert "--wait" in cli(f"fit {data} -o run {how} --wait 0.5", code=3).err
    assert not os.listdir()


def test_a_worker_with_other_code_is_refused(services, cli, data):
    other = shutil.copytree(Path(dwkmeans.__file__).parent, services.folder / "other/dwkmeans")
    (other / "newer.py").write_text("VERSION = 2")
    services.worker(address := services.scheduler(), env={"PYTHONPATH": str(other.parent)})
    assert "Another version of dwkmeans" in cli(f"fit {data} -o run --scheduler {address}", code=3).err
    (other / "__init__.py").write_text("raise ImportError('not installed')")
    address = services.scheduler(env={"PYTHONPATH": str(other.parent)})
    services.worker(address)
    assert "cannot be imported on the scheduler" in cli(f"fit {data} -o run --scheduler {address}", code=3).err


def test_an_input_that_workers_cannot_see_is_named(client):
    import fsspec

    with fsspec.open("memory://only-here.npy", "wb") as file:
        np.save(file, VALUES[:100])
    with pytest.raises(ClusterError, match=r"cannot see memory:///only-here\.npy"):
        WKMeans(4).fit("memory://only-here.npy")


def test_tls_settings_are_honoured(services, data, tmp_path):
    from distributed.security import Security

    security, pem = Security.temporary(), tmp_path / "cluster.pem"
    pem.write_text(security.tls_client_key + security.tls_client_cert)
    env = {
        f"DASK_DISTRIBUTED__COMM__TLS__{key}": str(pem)
        for key in ("CA_FILE", "CLIENT__CERT", "WORKER__CERT", "SCHEDULER__CERT")
    }
    env["DASK_DISTRIBUTED__COMM__REQUIRE_ENCRYPTION"] = "True"
    services.worker(address := "tls://" + services.scheduler("--protocol", "tls", env=env), env=env)
    command = [*DWKMEANS, "inspect", data, "--scheduler", address]
    assert "rows: 120,000" in subprocess.check_output(command, env=os.environ | env, text=True)
    assert subprocess.run([*command, "--wait", "1"], capture_output=True).returncode == 3


def test_own_workers_listen_on_loopback_and_compile_at_once_with_no_home(data, tmp_path):
    nowhere = "/dev/null/nowhere"
    env = {"HOME": nowhere, "XDG_CACHE_HOME": nowhere, "NUMBA_CACHE_DIR": str(tmp_path / "empty")}
    command = [*DWKMEANS, "fit", data, "-k", "4", "-o", tmp_path / "run", "--workers", "2", "--memory-limit", "1GB"]
    job = psutil.Popen(command, env=os.environ | env, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    assert "Running on 2 worker" in job.stderr.readline()
    hosts = {each.laddr.ip for process in (job, *job.children()) for each in process.net_connections()}
    lines = job.stderr.read().splitlines()
    assert job.wait() == 0 and hosts == {"127.0.0.1"}
    assert all(line.startswith(("Pass", "Trying")) for line in lines), lines
    model = WKMeans.load(tmp_path / "run")
    assert model.inertia_ == clone(model).fit(data).inertia_


def test_collections_that_are_held_on_the_cluster(client):
    array = da.from_array(VALUES[:5000], (700, 4)).persist()
    expected = WKMeans(4, random_state=0).fit_predict(VALUES[:5000])
    for table in (array, array.rechunk({1: -1}).to_dask_dataframe().persist()):
        np.testing.assert_array_equal(WKMeans(4, random_state=0).fit_predict(table).compute(), expected)


@pytest.mark.parametrize(
    "fault", ["ModuleNotFoundError(\"No module named 'dwkmeans'\")", "OSError('a broken library')"]
)
def test_a_worker_without_dwkmeans_is_refused(services, cli, data, fault):
    (services.folder / "other").mkdir()
    (services.folder / "other/dwkmeans.py").write_text(f"raise {fault}")
    services.worker(address := services.scheduler(), env={"PYTHONPATH": str(services.folder / "other")})
    assert "cannot be imported on the worker" in cli(f"fit {data} -o run --scheduler {address}", code=3).err


@pytest.fixture
def adaptive():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "memory_limit": "2GB"}
    with LocalCluster(n_workers=0, threads_per_worker=1, **options) as started:
        started.adapt(minimum=0, maximum=1, interval="100ms", wait_count=3)
        with dask.config.set({"dwkmeans.worker-timeout": "60s"}):
            yield started


def test_an_adaptive_cluster_starts_a_worker_and_keeps_it_for_the_fit(adaptive, data, on_pass):
    model, seen = WKMeans(4, cache=False, random_state=0), []
    expected = bits(model.fit(data))

    def dawdle():
        seen.append(set(adaptive.scheduler.workers))
        time.sleep(2)
        seen.append(set(adaptive.scheduler.workers))

    on_pass("Round", dawdle)
    with Client(adaptive):
        model.fit(data)
        assert seen[0] and seen[0] == seen[1]
        wait_until(lambda: not adaptive.scheduler.workers)
        assert bits(model) == expected


def test_the_command_line_wakes_an_adaptive_cluster(adaptive, cli, data):
    assert "1 worker" in cli(f"fit {data} -k 4 -o run --scheduler {adaptive.scheduler_address}").err
    wait_until(lambda: not adaptive.scheduler.workers)
