"""The things that the benchmark times. Each runs in a process of its own, and prints its figures as JSON.

Imports and compiling come before the clock starts; the benchmark reports those apart.
"""

import json
import shutil
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import psutil
from planted import Planted

Figures = dict[str, float]
SCORED_ROWS = 200_000


def timed(work: Callable[[], Any], repeats: int = 3, pick: Callable = np.median) -> tuple[float, Any]:
    """The time, and the last result."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return float(pick(times)), result


def agreement(table: dict, labels: Any) -> float:
    from sklearn.metrics import adjusted_rand_score

    _, truth = next(Planted(**table).blocks())
    return adjusted_rand_score(truth[:SCORED_ROWS], np.asarray(labels[: min(len(truth), SCORED_ROWS)]))


def warm_estimator() -> Any:
    from dwkmeans import WKMeans

    for dtype in ("float32", "float64"):
        WKMeans(2).fit(Planted(1000, 4, 2, 2, dtype=dtype).arrays()[0])
    return WKMeans


def plain_read(path: str, columns: list[str] | None = None) -> Figures:
    """One read by the format's usual library."""
    import dask.array as da
    import duckdb
    import pyarrow.parquet as pq

    readers = {
        ".zarr": lambda: da.from_zarr(path).sum().compute(),
        ".parquet": lambda: pq.read_table(path, columns=columns).num_rows,
        ".npy": lambda: np.load(path).sum(),
        ".csv": lambda: duckdb.execute("select sum(columns(*)) from read_csv(?)", [path]).fetchall(),
    }
    return {"seconds": timed(readers[Path(path).suffix])[0]}


def loaded(table: dict, kind: str) -> Any:
    """A path, or the table in memory as this kind of object."""
    if "." in kind:
        return kind
    import dask.array as da
    import pandas as pd
    import xarray

    values = Planted(**table).arrays()[0]
    kinds = {
        "numpy": lambda: values,
        "pandas": lambda: pd.DataFrame(values, columns=Planted(**table).names),
        "dask array": lambda: da.from_array(values, chunks=(100_000, -1)).persist(),
        "xarray": lambda: xarray.DataArray(values, dims=("row", "feature")),
    }
    return kinds[kind]()


def fit(table: dict, data: str, workers: int = 0, repeats: int = 3, **options: Any) -> Figures:
    estimator, source, seeds = warm_estimator(), loaded(table, data), iter(range(repeats + 1))
    if workers:
        from distributed import Client

        client = Client(n_workers=workers, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0")
        client.run(warm_estimator)
    if options.get("solver") or options.get("shape"):
        estimator(2, **options).fit(Planted(100, 4, 2, 2).arrays()[0])
    before = psutil.Process().io_counters().read_chars
    seconds, model = timed(
        lambda: estimator(Planted(**table).k, random_state=next(seeds), **options).fit(source), repeats
    )
    bytes_read = (psutil.Process().io_counters().read_chars - before) / repeats
    return {"seconds": seconds, "ari": agreement(table, model.labels_), "bytes_read": bytes_read}


def dask_ml_fit(table: dict, path: str, repeats: int) -> Figures:
    import dask.array as da
    from dask_ml.cluster import KMeans

    KMeans(2).fit(da.from_array(Planted(1000, 4, 2, 2).arrays()[0]))
    seeds = iter(range(repeats))
    seconds, model = timed(
        lambda: KMeans(Planted(**table).k, random_state=next(seeds)).fit(da.from_zarr(path)), repeats
    )
    return {"seconds": seconds, "ari": agreement(table, model.labels_)}


def sklearn_fit(table: dict, n_init: int = 1, scaled: bool = False, repeats: int = 3) -> Figures:
    from sklearn.cluster import KMeans
    from sklearn.preprocessing import scale

    values, seeds = Planted(**table).arrays()[0], iter(range(repeats))

    def fit() -> Any:
        kmeans = KMeans(Planted(**table).k, n_init=n_init, random_state=next(seeds))
        return kmeans.fit(scale(values) if scaled else values)

    seconds, model = timed(fit, repeats)
    return {"seconds": seconds, "ari": agreement(table, model.labels_)}


def embedding_fit(library: str, table: dict) -> Figures:
    """The time includes labelling. The inertia is the plain, unweighted one of those labels."""
    from embeddings import Embeddings

    values, k = Embeddings(**table).values(), table["k"]
    if library == "dwkmeans":
        (estimator := warm_estimator())(2).fit(values[:500])
        label = estimator(k, random_state=0).fit_predict
    elif library == "scikit-learn":
        from sklearn.cluster import KMeans

        label = KMeans(k, init="random", n_init=1, max_iter=25, tol=0, random_state=0).fit_predict
    else:
        from superkmeans import SuperKMeans

        def label(values: np.ndarray) -> np.ndarray:
            kmeans = SuperKMeans(n_clusters=k, dimensionality=values.shape[1])
            return kmeans.assign(values, kmeans.train(values))

    seconds, labels = timed(lambda: label(values), 1)
    groups = np.split(values[np.argsort(labels)], np.cumsum(np.bincount(labels))[:-1])
    return {
        "seconds": seconds,
        "inertia": float(sum(len(rows) * rows.var(axis=0).sum() for rows in groups if len(rows))),
    }


def mixture_fit(table: dict) -> Figures:
    from sklearn.mixture import GaussianMixture

    values, seeds = Planted(**table).arrays()[0], iter(range(3))
    seconds, labels = timed(lambda: GaussianMixture(Planted(**table).k, random_state=next(seeds)).fit_predict(values))
    return {"seconds": seconds, "ari": agreement(table, labels)}


def sparse_fits(table: dict) -> Figures:
    """Both contenders share the matrix, which takes longer to make than to fit."""
    from cells import Counts
    from sklearn.cluster import KMeans
    from sklearn.metrics import adjusted_rand_score

    from dwkmeans import WKMeans, open_table
    from dwkmeans.jobs.arranging import for_fit

    WKMeans(2).fit(Counts(500, 500).arrays()[0])
    (matrix, truth), k = Counts(**table).arrays(), Counts(**table).k
    seconds, model = timed(lambda: WKMeans(k, random_state=0).fit(matrix), 1)
    data = for_fit(open_table(matrix), model.model_.settings)
    blocks = data.table(data.features, data.plan(data.features, data.block_size(data.features, k)))
    one_pass = timed(lambda: blocks.scan(model.model_.schema, model.model_.clusters), 1)[0]
    peer_seconds, peer = timed(lambda: KMeans(k, n_init=1, random_state=0).fit(matrix), 1)
    short, long = (
        timed(partial(KMeans(k, init=matrix[:k].toarray(), max_iter=steps, tol=0).fit, matrix), 1)[0]
        for steps in (1, 3)
    )
    scores = {"ari": adjusted_rand_score(truth, model.labels_), "peer_ari": adjusted_rand_score(truth, peer.labels_)}
    return {"seconds": seconds, "pass": one_pass, "peer_seconds": peer_seconds, "step": (long - short) / 2} | scores


def one_step(library: str, rows: int, columns: int, k: int, dtype: str, missing: float = 0) -> Figures:
    """One pass of ours, or one Lloyd step of a peer as the difference between a longer run and a shorter.

    Each is the best of several, since a difference of two noisy times would be mostly noise.
    """
    rng = np.random.default_rng(0)
    values = rng.random((rows, columns), dtype=dtype)
    centers = values[:k].copy()
    if library == "dwkmeans":
        from dwkmeans import open_table
        from dwkmeans.model.clusters import Clusters

        if missing:
            values[rng.random(values.shape, dtype="float32") < missing] = np.nan
        data = open_table(values)
        table = data.table(data.features, data.plan(data.features, data.block_size(data.features, k)))
        arguments = data.schema, Clusters(centers.astype(float), np.ones(columns))
        return {"seconds": timed(lambda: table.scan(*arguments), 15, min)[0]}

    def run(steps: int) -> None:
        if library == "faiss":
            import faiss

            faiss.Kmeans(columns, k, niter=steps, max_points_per_centroid=rows).train(values, init_centroids=centers)
        else:
            kmeans = __import__(f"{library}.cluster", fromlist=["KMeans"]).KMeans
            assert kmeans(k, init=centers, n_init=1, max_iter=steps, tol=0).fit(values).n_iter_ == steps

    return {"seconds": (timed(lambda: run(9), 3, min)[0] - timed(lambda: run(1), 3, min)[0]) / 8}


def running_on(table: dict) -> Figures:
    """The passes of a default fit, and how far its objective is above that of one that runs on."""
    estimator, planted = warm_estimator(), Planted(**table)
    values = planted.arrays()[0]
    model = estimator(planted.k, random_state=0).fit(values)
    centers, factors = model.cluster_centers_, model.factors_
    # With the weights held, since objectives under different weights do not compare.
    from dwkmeans.model.clusters import Clusters
    from dwkmeans.scan.block import Block
    from dwkmeans.scan.scanner import sweep

    for _ in range(200):
        stats = sweep(Block(values), Clusters(centers, factors))
        centers = stats.means
    return {"passes": model.n_passes_ - 1, "excess": model.inertia_ / Clusters(centers, factors).inertia(stats) - 1}


def apply(command: str, run: str, path: str) -> Figures:
    """`predict` or `select` once the program is loaded, beside writing the same result plainly."""
    import pyarrow.parquet as pq
    import zarr

    from dwkmeans.cli.main import main

    folder = Path(tempfile.mkdtemp(dir=Path(path).parent))
    output, copy = (folder / f"{name}{Path(path).suffix}" for name in ("output", "copy"))
    seconds, code = timed(lambda: main([command, run, path, "-o", str(output), "--overwrite", "-q"]))
    assert code == 0
    if output.suffix == ".zarr":
        result = zarr.open_array(output, path="cluster" if command == "predict" else "")[:]
        writing = timed(lambda: zarr.create_array(copy, data=result, overwrite=True))[0]
    else:
        result = pq.read_table(output)
        writing = timed(lambda: pq.write_table(result, copy))[0]
    shutil.rmtree(folder)
    return {"seconds": seconds, "writing": writing}


def first_fit() -> Figures:
    """With an empty Numba cache: the time of compiling, and of a table of another width after it."""
    from dwkmeans import WKMeans

    first, second = (Planted(1000, width, 5, 4).arrays()[0] for width in (20, 33))
    return {"seconds": timed(lambda: WKMeans(4).fit(first), 1)[0], "next": timed(lambda: WKMeans(4).fit(second), 1)[0]}


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](**json.loads(sys.argv[2]))))
