"""Forks, threads and Numba's cache, each in a process of its own."""

import contextlib
import os
import shutil
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from tables import blobs, frame, store
from threadpoolctl import threadpool_info, threadpool_limits

from dwkmeans import WKMeans
from dwkmeans.execution.blas import one_blas_thread

pytestmark = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork and resource limits")


def run(program, *arguments, env=None):
    command = [sys.executable, "-c", program, *map(str, arguments)]
    options = {"stdout": subprocess.PIPE, "text": True, "start_new_session": True}
    with subprocess.Popen(command, env=os.environ | (env or {}), **options) as process:
        try:
            printed = process.communicate(timeout=150)[0]
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)  # a child that hangs
    assert process.returncode == 0
    return printed.strip()


FORK = """
import multiprocessing, sys, numpy as np, dask, dask.array as da

def fit(path):
    from dwkmeans import WKMeans
    return WKMeans(3, random_state=0).fit(path)

def in_child(work):
    child = multiprocessing.get_context("fork").Process(target=work)
    child.start()
    child.join()
    assert child.exitcode == 0
"""
AFTER_FITS = """
models = {path: fit(path) for path in sys.argv[1:]}
expected = {path: np.asarray(model.labels_) for path, model in models.items()}
with dask.config.set(num_workers=3):
    fit(sys.argv[1])

def work():
    for path, model in models.items():
        assert (np.asarray(model.labels_) == expected[path]).all()
        assert (np.asarray(fit(path).labels_) == expected[path]).all()
    with dask.config.set(num_workers=3):
        fit(sys.argv[1])

in_child(lambda: (work(), in_child(work)))
work()
"""
BEFORE_IMPORT = """
da.ones(100, chunks=1).sum().compute()
in_child(lambda: np.asarray(fit(sys.argv[1]).labels_))
"""
WITH_CLIENT = """
from distributed import Client
with Client(sys.argv[2]) as client:
    in_child(lambda: np.asarray(fit(sys.argv[1]).labels_))
    model = fit(sys.argv[1])
    in_child(lambda: np.asarray(fit(sys.argv[1]).labels_) == np.asarray(model.labels_))
    assert client.submit(int).result() == 0
"""


@pytest.fixture
def paths(tmp_path):
    table = frame()[0]
    table.to_csv(tmp_path / "t.csv", index=False)
    table.to_parquet(tmp_path / "t.parquet")
    return [store(tmp_path / "t.zarr", table.to_numpy()), tmp_path / "t.parquet", tmp_path / "t.csv"]


@pytest.mark.parametrize("program", [AFTER_FITS, BEFORE_IMPORT], ids=["after fits", "before the import"])
def test_a_forked_child_fits_and_computes_lazy_labels(paths, program):
    run(FORK + program, *paths)


def test_a_forked_child_leaves_the_client_to_its_parent(paths, cluster):
    run(FORK + WITH_CLIENT, paths[0], cluster.scheduler_address)


KERNEL = """
import resource, sys, numpy as np
from dwkmeans.scan.kernels import blank_and_cap
if len(sys.argv) > 2:
    resource.setrlimit(resource.RLIMIT_FSIZE, (int(sys.argv[2]),) * 2)
rows = np.array([[1, 5, 9]], sys.argv[1])
blank_and_cap(rows, *(np.full(3, limit, rows.dtype) for limit in (0, 9, 2, 8)), rows)
assert rows.tolist() == [[2, 5, 8]]
print("loaded" if blank_and_cap.stats.cache_hits else "compiled")
"""


def run_kernel(cache, *arguments):
    return run(KERNEL, *arguments, env={"NUMBA_CACHE_DIR": str(cache)})


@pytest.fixture(scope="module")
def filled_cache(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cache")
    assert run_kernel(folder, "f8") == "compiled"
    return folder


@pytest.fixture
def cache(filled_cache, tmp_path):
    return shutil.copytree(filled_cache, tmp_path / "cache")


def test_a_cache_with_no_room(tmp_path):
    assert run_kernel(tmp_path, "f8", 0) == "compiled"


@pytest.mark.parametrize(
    ("pattern", "damage"),
    [
        ("*.nbi", lambda content: b""),
        ("*.nbc", lambda content: content[:100]),
        ("*.nbc", lambda content: content[:500] + bytes(2000) + content[2500:]),
    ],
    ids=["empty index", "short code", "hole in the code"],
)
def test_a_damaged_cache_is_replaced(cache, pattern, damage):
    [file] = cache.rglob(pattern)
    file.write_bytes(damage(file.read_bytes()))
    assert [run_kernel(cache, "f8") for _ in range(2)] == ["compiled", "loaded"]


def test_a_half_saved_cache_gives_no_other_kernel(cache):
    [index] = cache.rglob("*.nbi")
    room_for_the_index = 2 * index.stat().st_size
    index.unlink()
    assert run_kernel(cache, "f4", room_for_the_index) == "compiled"
    assert index.exists()
    assert run_kernel(cache, "f4") == "compiled"


def blas_threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


@pytest.fixture
def two_blas_threads():
    def set_threads(count):
        # A thread that lives on would keep the sole right to change the limit.
        with ThreadPoolExecutor(1) as pool:
            pool.submit(threadpool_limits, count, "blas").result()

    before = max(blas_threads())
    set_threads(2)
    yield
    set_threads(before)


def test_the_blas_limit_lasts_until_its_last_holder_leaves(two_blas_threads):
    entered, may_leave = threading.Event(), threading.Event()

    def hold():
        with one_blas_thread():
            entered.set()
            may_leave.wait(60)
            return blas_threads()

    with ThreadPoolExecutor(1) as pool:
        with one_blas_thread():
            second = pool.submit(hold)
            entered.wait(60)
        may_leave.set()
        assert second.result() == {1}
        assert blas_threads() == {2}


@pytest.mark.parametrize("solver", ["fused", "dask-ml"])
def test_fits_on_several_threads_restore_blas(two_blas_threads, solver):
    values = blobs(2000)[0]

    def fit(_):
        return WKMeans(4, solver=solver, random_state=0).fit(values).inertia_

    expected = fit(0)
    with ThreadPoolExecutor(3) as pool:
        assert set(pool.map(fit, range(6))) == {expected}
        assert blas_threads() == {2}
