#!/usr/bin/env python
"""Time dwkmeans beside its peers, and print Markdown tables.

    pip install '.[benchmark]'
    python scripts/benchmark.py FOLDER [SECTION ...]

FOLDER keeps the generated tables, about 30 GB for all sections. Memory and reads are measured as on Linux.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

import psutil
from cells import Counts
from embeddings import Embeddings
from planted import Planted
from services import DWKMEANS

USUAL, LARGE = Planted(), Planted(20_000_000)
#: These may hold the BLAS of the peers to older instructions than the CPU has.
FAIR_ENVIRONMENT = {
    name: value for name, value in os.environ.items() if name not in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
}
Table = Iterator[list[str]]  # the header, then the rows


def contend(
    name: str, env: dict[str, str] | None = None, python: str = sys.executable, **arguments: Any
) -> dict[str, float]:
    command = [
        python,
        str(Path(__file__).with_name("contenders.py")),
        name,
        json.dumps(arguments, default=asdict),
    ]
    done = subprocess.run(command, capture_output=True, text=True, env=FAIR_ENVIRONMENT | (env or {}))
    if done.returncode:
        raise SystemExit(done.stderr)
    return json.loads(done.stdout.splitlines()[-1])


def stored(folder: Path, table: Planted, suffix: str) -> str:
    path = folder / ("-".join(map(str, asdict(table).values())) + suffix)
    if not path.exists():
        table.write(path)
        os.sync()
    return str(path)


def command_seconds(*arguments: str) -> float:
    def once() -> float:
        start = time.perf_counter()
        subprocess.run([*DWKMEANS, *arguments], check=True, capture_output=True)
        return time.perf_counter() - start

    return statistics.median(once() for _ in range(3))


def shape(table: Planted) -> str:
    return f"{table.rows:,} × {table.columns}, k = {table.k}"


def zarr_fit(folder: Path) -> Table:
    """A default fit of a Zarr store, against one Dask read-and-sum of it."""
    yield ["Store", "Plain read", "Reads", "`cache=False`", "With the cache", "Two workers", "Command line", "ARI"]
    for table in (USUAL, LARGE, Planted(30_000_000, 7, 4, 5, seed=1), Planted(600_000, 700, 20, 30, seed=2)):
        path = stored(folder, table, ".zarr")
        read, size = (
            contend("plain_read", path=path)["seconds"],
            sum(file.stat().st_size for file in Path(path).rglob("*")),
        )
        fits = [
            contend("fit", table=table, data=path, **how)
            for how in ({"cache": False}, {}, {"workers": 2, "cache": False})
        ]
        command = command_seconds(
            "fit", path, "-k", str(table.k), "-o", str(folder / "run"), "--overwrite", "--cache", "no"
        )
        ratios = [f"{each['seconds'] / read:.1f}×" for each in fits]
        yield [
            shape(table),
            f"{read:.2f} s",
            f"{fits[0]['bytes_read'] / size:.1f}",
            *ratios,
            f"{command / read:.1f}×",
            f"{fits[0]['ari']:.3f}",
        ]


def dask_ml(folder: Path) -> Table:
    """Against `dask_ml.cluster.KMeans(k).fit` on the same store, all with no cache."""
    yield ["Store", "dask-ml's KMeans", "ARI", "Fused", "ARI", '`solver="dask-ml"`', "ARI"]
    for table, repeats in ((USUAL, 3), (Planted(3_000_000, 17, 6, 5, seed=3), 3), (LARGE, 1)):
        path = stored(folder, table, ".zarr")
        peer = contend("dask_ml_fit", table=table, path=path, repeats=repeats)
        row = [shape(table), f"{peer['seconds']:.1f} s", f"{peer['ari']:.3f}"]
        for solver in ("fused", "dask-ml"):
            ours = contend("fit", table=table, data=path, cache=False, solver=solver, repeats=repeats)
            row += [f"{peer['seconds'] / ours['seconds']:.1f}× faster", f"{ours['ari']:.3f}"]
        yield row


def one_pass(folder: Path) -> Table:
    """One pass in memory, D included, against one Lloyd step of the fastest peer."""
    yield ["Rows × columns, k", "Type", "Fastest peer", "Ours", "Faster by", "With 10% missing"]
    shapes = [(8_000_000, 8, 4), (2_000_000, 50, 8), (200_000, 500, 16), (1_000_000, 100, 64), (400_000, 64, 512)]
    for dtype in ("float32", "float64"):
        gains = []
        for rows, columns, k in [
            *shapes,
            (10_000_000, 3, 5),
            (3_000_000, 17, 10),
            (500_000, 131, 33),
            (250_000, 333, 12),
        ]:
            size = {"rows": rows, "columns": columns, "k": k, "dtype": dtype}
            libraries = ["sklearn", "sklearnex", *["faiss"] * (dtype == "float32")]
            peer, name = min((contend("one_step", library=name, **size)["seconds"], name) for name in libraries)
            ours, holed = (
                contend("one_step", library="dwkmeans", missing=share, **size)["seconds"] for share in (0, 0.1)
            )
            gains.append(peer / ours)
            times = [f"{peer * 1e3:.0f} ms ({name})", f"{ours * 1e3:.0f} ms"]
            yield [f"{rows:,} × {columns}, {k}", dtype, *times, f"{peer / ours:.1f}×", f"{holed / ours:.2f}× the time"]
        yield ["Geometric mean", dtype, "", "", f"{statistics.geometric_mean(gains):.1f}×", ""]


def in_memory(folder: Path) -> Table:
    """A default fit in memory, against scikit-learn's `KMeans` with one start on the NumPy array."""
    yield ["Table", "Given as", "scikit-learn", "ARI", "Ours", "Faster by", "ARI"]
    others = (
        Planted(1000, 20, 5),
        Planted(50_000, 30, 6, 5),
        Planted(100_000, 1000, 10, 6),
        Planted(1_000_000, 40, 12, 100),
    )
    for table in (USUAL, LARGE, *others):
        peer = contend("sklearn_fit", table=table)
        for kind in ("numpy", "pandas", "dask array", "xarray")[: 4 if table == USUAL else 1]:
            ours = contend("fit", table=table, data=kind)
            yield [
                shape(table),
                kind,
                f"{peer['seconds']:.3f} s",
                f"{peer['ari']:.3f}",
                f"{ours['seconds']:.3f} s",
                f"{peer['seconds'] / ours['seconds']:.2g}×",
                f"{ours['ari']:.3f}",
            ]


def small_tables(folder: Path) -> Table:
    """A default fit, against z-scores and scikit-learn's `KMeans` with ten starts."""
    yield ["Table", "scikit-learn", "ARI", "Ours", "ARI", "Faster by"]
    shapes = [
        (700, 14, 6, 3),
        (8000, 25, 9, 7),
        (400, 6000, 80, 5),
        (4000, 300, 15, 6),
        (40_000, 40, 10, 9),
        (300_000, 20, 8, 6),
    ]
    for table in (Planted(*each, spread=2, seed=7, dtype="float64") for each in shapes):
        peer = contend("sklearn_fit", table=table, n_init=10, scaled=True, repeats=7)
        ours = contend("fit", table=table, data="numpy", repeats=7)
        yield [shape(table), *time_and_ari(peer), *time_and_ari(ours), f"{peer['seconds'] / ours['seconds']:.2g}×"]


def embeddings(folder: Path) -> Table:
    """A default fit with very many clusters, against 25 steps of scikit-learn from random rows.

    SuperKMeans joins in if the variable SUPERKMEANS_PYTHON names an interpreter that has it.
    """
    yield ["Vectors", "Contender", "Time", "Against scikit-learn", "Inertia against scikit-learn"]
    for table in (Embeddings(60_000, 384, 600, seed=1), Embeddings(seed=1)):
        found = {name: contend("embedding_fit", library=name, table=table) for name in ("scikit-learn", "dwkmeans")}
        if python := os.environ.get("SUPERKMEANS_PYTHON"):
            found["SuperKMeans"] = contend("embedding_fit", python=python, library="SuperKMeans", table=table)
        peer = found["scikit-learn"]
        for name, each in found.items():
            ratios = f"{peer['seconds'] / each['seconds']:.1f}×", f"{each['inertia'] / peer['inertia'] - 1:+.1%}"
            yield [shape(table), name, f"{each['seconds']:.1f} s", *ratios]


def adaptive(folder: Path) -> Table:
    """`shape="adaptive"`: from Zarr against the round shape, and in memory against scikit-learn's mixture."""
    yield ["Table", "Against", "Its time", "Its ARI", "Adaptive", "ARI", "Ratio"]
    for table in (USUAL, LARGE):
        path = stored(folder, table, ".zarr")
        peer, ours = (contend("fit", table=table, data=path, cache=False, shape=each) for each in ("round", "adaptive"))
        reads = ours["bytes_read"] / peer["bytes_read"]
        ratio = f"{ours['seconds'] / peer['seconds']:.2f}× the time, {reads:.2f}× the reads"
        yield [f"{shape(table)}, Zarr", "round", *time_and_ari(peer), *time_and_ari(ours), ratio]
    for table in (Planted(200_000), USUAL, Planted(500_000, 12, 12, 5, spread=1.5, seed=4)):
        peer, ours = contend("mixture_fit", table=table), contend("fit", table=table, data="numpy", shape="adaptive")
        ratio = f"{peer['seconds'] / ours['seconds']:.0f}× faster"
        yield [shape(table), "`GaussianMixture`", *time_and_ari(peer), *time_and_ari(ours), ratio]


def sparse(folder: Path) -> Table:
    """A default fit of raw counts in memory, against scikit-learn's `KMeans` with one start on the same CSR matrix."""
    yield ["Matrix", "scikit-learn", "ARI", "Ours", "ARI", "Faster by", "Its step", "Our pass"]
    for table in (Counts(50_000, 8000, 12, 0.01, seed=1), Counts(100_000, 30_000, 20, 0.022, 0.05)):
        found = contend("sparse_fits", table=table)
        peer = {"seconds": found["peer_seconds"], "ari": found["peer_ari"]}
        gain = f"{peer['seconds'] / found['seconds']:.2g}×"
        yield [
            shape(table),
            *time_and_ari(peer),
            *time_and_ari(found),
            gain,
            f"{found['step']:.2g} s",
            f"{found['pass']:.2g} s",
        ]


def time_and_ari(found: dict[str, float]) -> list[str]:
    return [f"{found['seconds']:.3g} s", f"{found['ari']:.3f}"]


def formats(folder: Path) -> Table:
    """A default fit from files, against one read by pyarrow, NumPy or DuckDB."""
    yield ["File", "Plain read", "Fit", "With `cache=False`"]
    for suffix, sizes in ((".parquet", (2, 20)), (".npy", (2, 20)), (".csv", (0.5, 5))):
        for table in (Planted(int(millions * 1e6)) for millions in sizes):
            path = stored(folder, table, suffix)
            read = contend("plain_read", path=path)["seconds"]
            fits = [contend("fit", table=table, data=path, cache=cache)["seconds"] for cache in ("auto", False)]
            yield [
                f"{suffix[1:]}, {table.rows:,} × 50",
                f"{read:.2f} s",
                *(f"{seconds / read:.1f}×" for seconds in fits),
            ]


def applying(folder: Path) -> Table:
    """`predict` and `select`, against a plain read of the needed columns plus a plain write of the result."""
    yield ["Input", "`predict`", "`select`"]
    run = str(folder / "applied")
    subprocess.run(
        [*DWKMEANS, "fit", stored(folder, USUAL, ".zarr"), "-k", "8", "-o", run, "--overwrite"],
        check=True,
        capture_output=True,
    )
    for suffix in (".zarr", ".parquet"):
        for table in (USUAL, LARGE):
            row = [f"{suffix[1:]}, {table.rows:,} × 50"]
            for command, columns in (("predict", None), ("select", table.names[: table.real])):
                path = stored(folder, table, suffix)
                ours = contend("apply", command=command, run=run, path=path)
                plain = contend("plain_read", path=path, columns=columns)["seconds"] + ours["writing"]
                row.append(f"{ours['seconds'] / plain:.2f}×")
            yield row


def slow_tables(folder: Path) -> Table:
    """Tables on which k-means settles slowly, against 200 more Lloyd steps."""
    yield ["Table", "Passes", "Objective above running on"]
    tables = {
        "no clusters": Planted(1_000_000, spread=0),
        "no clusters, narrow": Planted(1_000_000, 6, 3, 20, spread=0),
        "heavy overlap": Planted(1_000_000, spread=0.5),
        "planted": Planted(1_000_000, k=256),
        "heavy overlap, many clusters": Planted(1_000_000, k=256, spread=1),
        "no clusters, many asked for": Planted(1_000_000, k=256, spread=0),
    }
    for name, table in tables.items():
        found = contend("running_on", table=table)
        yield [f"{name}: {shape(table)}", str(found["passes"]), f"{found['excess']:.3%}"]


def small_jobs(folder: Path) -> Table:
    """Where starting up is most of the time."""
    yield ["Job", "Time"]
    with tempfile.TemporaryDirectory() as empty:
        first = contend("first_fit", env={"NUMBA_CACHE_DIR": empty})
    yield ["The first fit ever, which compiles", f"{first['seconds']:.1f} s"]
    yield ["The next, of another width", f"{first['next'] * 1e3:.0f} ms"]
    yield ["`dwkmeans --help`", f"{command_seconds('--help'):.2f} s"]
    small = stored(folder, Planted(1000, 20, 5), ".csv")
    seconds = command_seconds("fit", small, "-k", "8", "-o", str(folder / "run"), "--overwrite")
    yield ["`dwkmeans fit` of a 1,000 × 20 CSV, report included", f"{seconds:.1f} s"]


def memory(folder: Path) -> Table:
    """Peak resident memory of `dwkmeans fit`."""
    yield ["Input", "Run with", "Time", "Client", "Largest worker", "Spilled or restarted"]
    jobs = [(".zarr", rows, "--workers 2 --memory-limit 1GB") for rows in (2_000_000, 40_000_000)]
    jobs += [(suffix, rows, "--cache no") for suffix in (".parquet", ".npy") for rows in (2_000_000, 20_000_000)]
    jobs += [(".csv", rows, "--cache no") for rows in (500_000, 5_000_000)]
    yield from peaks_of([(suffix, Planted(rows), flags) for suffix, rows, flags in jobs], folder)


def anndata_memory(folder: Path) -> Table:
    """The same for an AnnData store of 8 GB of stored values and indices."""
    yield ["Input", "Run with", "Time", "Client", "Largest worker", "Spilled or restarted"]
    yield from peaks_of(
        [(".zarr", Counts(1_700_000, 30_000, 20, 0.022, 0.05), "--workers 2 --memory-limit 1GB")], folder
    )


def peaks_of(jobs: list[tuple[str, Any, str]], folder: Path) -> Table:
    for suffix, table, flags in jobs:
        path, spill = stored(folder, table, suffix), Path(tempfile.mkdtemp(dir=folder))
        command = [*DWKMEANS, "fit", path, "-k", str(table.k), "-o", str(folder / "run"), "--overwrite", *flags.split()]
        start, env = time.perf_counter(), os.environ | {"DASK_TEMPORARY_DIRECTORY": str(spill)}
        job = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, env=env)
        peaks, spilled = {}, False
        while job.poll() is None:
            time.sleep(0.05)
            try:
                peaks |= {
                    each.pid: peak_megabytes(each.pid)
                    for each in (job, *job.children())
                    if each is job or "--multiprocessing-fork" in each.cmdline()
                }
                spilled |= any(spill.glob("*/worker-*/storage/*"))
            except psutil.Error, OSError, IndexError:  # it ended as we looked
                continue
        if job.returncode:
            raise SystemExit(f"{command} failed")
        client, trouble = peaks.pop(job.pid), "yes" if spilled or len(peaks) > 2 else "no"
        workers = [f"{max(peaks.values()):.0f} MB", trouble] if "workers" in flags else ["", ""]
        yield [
            f"{suffix[1:]}, {table.rows:,} × {table.columns:,}",
            f"`{flags}`",
            f"{time.perf_counter() - start:.1f} s",
            f"{client:.0f} MB",
            *workers,
        ]


def peak_megabytes(pid: int) -> float:
    return int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]) * 1024 / 1e6


def run_sections(description: str, sections: list[Callable[[Path], Table]]) -> None:
    by_name = {section.__name__: section for section in sections}
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("sections", nargs="*", help=f"of {', '.join(by_name)}; all by default")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    for name in options.sections or by_name:
        print_table(by_name[name].__doc__, by_name[name](options.folder.absolute()))


def print_table(title: str | None, table: Table) -> None:
    print(f"\n{title}\n")
    for index, row in enumerate(table):
        print(f"| {' | '.join(row)} |" + ("" if index else "\n|" + " --- |" * len(row)), flush=True)


if __name__ == "__main__":
    run_sections(
        __doc__,
        [
            zarr_fit,
            dask_ml,
            one_pass,
            in_memory,
            small_tables,
            embeddings,
            adaptive,
            sparse,
            formats,
            applying,
            slow_tables,
            small_jobs,
            memory,
            anndata_memory,
        ],
    )
