#!/usr/bin/env python
"""How the cost of a fit grows with its input: each case at two sizes, ten times apart.

python scripts/growth.py FOLDER [SECTION ...]
"""

import itertools
import os
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import zarr
from benchmark import Table, run_sections, stored
from planted import Planted
from pyarrow import csv, parquet
from services import DWKMEANS

FIT = """
import ast, sys, dwkmeans
dwkmeans.WKMeans(ast.literal_eval(sys.argv[2].replace(":", ",")), random_state=0).fit(sys.argv[1])
"""
#: A child's peak memory starts from its parent's, so a small process stands between this one and the job.
MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_utime + used.ru_stime, used.ru_maxrss * 1024 / 1e6)
"""


class Case(NamedTuple):
    name: str
    unit: str  # of what grows
    size: int  # the smaller one
    make: Callable[[Path, int], str]  # from the folder and a size to the input's path
    k: Callable[[int], str] = lambda _: "4"


def wide(suffix: str, rows: int, folder: Path, columns: int) -> str:
    return stored(folder, Planted(rows, columns, k=4), suffix)


def as_arrow(table: Planted) -> pa.Table:
    return pa.table(list(np.ascontiguousarray(table.arrays()[0].T)), table.names)


def small_files(folder: Path, count: int, rows: int = 50) -> str:
    path = folder / f"{count}-files"
    if not (path / f"{count - 1}.csv").exists():
        path.mkdir(exist_ok=True)
        table = as_arrow(Planted(count * rows, 10, 5, 4))
        for at in range(count):
            csv.write_csv(table.slice(at * rows, rows), path / f"{at}.csv")
    return str(path)


def one_row_group(folder: Path, rows: int) -> str:
    path = folder / f"{rows}-in-one-group.parquet"
    if not path.exists():
        parquet.write_table(as_arrow(Planted(rows, 10, 5, 4)), unfinished := folder / "partial", row_group_size=rows)
        unfinished.rename(path)
    return str(path)


def cube(folder: Path, pixels: int) -> str:
    """Two square scenes of six bands, in tiles."""
    path, side = folder / f"{pixels}-pixels.zarr", round(pixels**0.5)
    if not path.exists():
        names, rng = ("time", "y", "x", "band"), np.random.default_rng(0)
        shape, chunks, unfinished = (2, side, side, 6), (1, 512, 512, 6), folder / "partial.zarr"
        array = zarr.create_array(
            unfinished, shape=shape, chunks=chunks, dtype="u2", dimension_names=names, overwrite=True
        )
        covers = rng.integers(500, 4000, (4, 6), dtype="u2")
        for time, top in itertools.product(range(2), range(0, side, 512)):
            kinds = rng.integers(4, size=(min(512, side - top), side))
            array[time, top : top + 512] = covers[kinds] + rng.integers(256, size=(*kinds.shape, 6), dtype="u2")
        unfinished.rename(path)
    return str(path)


CASES = [
    Case(
        "Range of k from 2, on 20,000 × 20",
        "as the most",
        20,
        lambda folder, _: stored(folder, Planted(20_000, 20, k=12), ".npy"),
        "2:{}".format,
    ),
    Case("Cube of 2 scenes and 6 bands", "pixels a scene", 10_980**2 // 10, cube),
    Case("CSV of 200 rows", "columns", 2000, partial(wide, ".csv", 200)),
    Case("CSV files of 50 × 10", "files", 300, small_files),
    Case("npy of 500 rows", "columns", 4000, partial(wide, ".npy", 500)),
    Case("Parquet, one row group of 10 columns", "rows", 2_000_000, one_row_group),
]


def cost(command: list[str]) -> tuple[float, float]:
    """CPU seconds and peak megabytes, which other work on the machine hardly changes."""
    done = subprocess.run([sys.executable, "-c", MEASURE, *command], capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(done.stderr)
    seconds, megabytes = map(float, done.stdout.split())
    return seconds, megabytes


def growth(folder: Path, command: Callable[[str, str], list[str]]) -> Table:
    yield ["Input", "Sizes", "CPU time", "Ratio", "Peak memory", "Ratio"]
    cost(command(stored(folder, Planted(1000, 20, 5), ".npy"), "4"))  # compiles the kernels
    for case in CASES:
        sizes = case.size, 10 * case.size
        seconds, megabytes = zip(*(cost(command(case.make(folder, n), case.k(n))) for n in sizes), strict=True)
        yield [
            case.name,
            "{:,} and {:,} {}".format(*sizes, case.unit),
            "{:.1f} and {:.1f} s".format(*seconds),
            f"{seconds[1] / seconds[0]:.1f}×",
            "{:,.0f} and {:,.0f} MB".format(*megabytes),
            f"{megabytes[1] / megabytes[0]:.1f}×",
        ]


def command_line(folder: Path) -> Table:
    """`dwkmeans fit`, with its labels and report."""
    flags = ["--seed", "0", "-o", os.fspath(folder / "run"), "--overwrite"]
    return growth(folder, lambda path, k: [*DWKMEANS, "fit", path, "-k", k, *flags])


def estimator(folder: Path) -> Table:
    """`WKMeans.fit(path)`, with its imports."""
    return growth(folder, lambda path, k: [sys.executable, "-c", FIT, path, k])


if __name__ == "__main__":
    run_sections(__doc__, [command_line, estimator])
