#!/usr/bin/env python
"""Time fits of tables with categories beside the peers, and print Markdown tables.

    pip install '.[benchmark]'
    python scripts/mixed.py FOLDER

FOLDER keeps the generated tables, about 1 GB. Memory is measured as on Linux.
"""

import argparse
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from benchmark import Table, print_table
from kmodes.kprototypes import KPrototypes
from sklearn.cluster import KMeans
from sklearn.compose import make_column_transformer
from sklearn.metrics import adjusted_rand_score
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from dwkmeans import WKMeans

K, GROUP_ROWS, MOST_KMODES_ROWS = 6, 500_000, 100_000
LEVELS = (3, 5, 8, 12, 30, 2, 4, 6, 20, 50)  # the first five matter, as do the first five numbers
NUMBERS, CATEGORIES = [f"x{at}" for at in range(10)], [f"c{at}" for at in range(10)]
PEAK_OF_A_FIT = """
import sys, dwkmeans
dwkmeans.WKMeans(6, random_state=0, cache=False).fit(sys.argv[1])
print(next(line.split()[1] for line in open("/proc/self/status") if line.startswith("VmHWM")))
"""


def classes(rows: int) -> np.ndarray:
    return np.random.default_rng(0).integers(K, size=rows)


def stored(folder: Path, rows: int, strings: int = 0) -> Path:
    """With one more category of so many distinct `strings`, in which 20 levels hold half of the rows."""
    path = folder / f"mixed-{rows}-{strings}.parquet"
    if path.exists():
        return path
    rng = np.random.default_rng(1)
    centers = rng.normal(scale=2, size=(K, 10)) * (np.arange(10) < 5)
    favourites = [rng.integers(levels, size=K) for levels in LEVELS]
    writer = None
    for labels in np.array_split(classes(rows), -(-rows // GROUP_ROWS)):
        n = len(labels)
        columns = dict(zip(NUMBERS, (centers[labels] + rng.normal(size=(n, 10))).astype(np.float32).T, strict=True))
        for at, levels in enumerate(LEVELS):
            codes = np.where(rng.random(n) < 0.7 * (at < 5), favourites[at][labels], rng.integers(levels, size=n))
            columns[CATEGORIES[at]] = pa.array([f"level {level}" for level in range(levels)]).take(codes)
        if strings:
            codes = np.where(rng.random(n) < 0.5, rng.integers(20, size=n), rng.integers(strings, size=n))
            columns["product"] = pa.array([f"product {code}" for code in codes.tolist()])
        group = pa.table(columns)
        writer = writer or pq.ParquetWriter(path, group.schema)
        writer.write_table(group)
    writer.close()
    return path


def ours(path: Path) -> np.ndarray:
    return np.asarray(WKMeans(K, random_state=0).fit(path).labels_)


def read_with_categories(path: Path) -> pd.DataFrame:
    return pq.read_table(path, read_dictionary=CATEGORIES).to_pandas()


def one_hot_kmeans(path: Path) -> np.ndarray:
    encoder = make_column_transformer(
        (StandardScaler(), NUMBERS), (OneHotEncoder(dtype=np.float32), CATEGORIES), sparse_threshold=1
    )
    return KMeans(K, random_state=0).fit(encoder.fit_transform(read_with_categories(path))).labels_


def k_prototypes(path: Path) -> np.ndarray:
    frame = read_with_categories(path)
    cells = np.column_stack([StandardScaler().fit_transform(frame[NUMBERS]), *(frame[c].cat.codes for c in CATEGORIES)])
    return KPrototypes(K, n_init=1, random_state=0).fit_predict(cells, categorical=list(range(10, 20)))


def timed(job: Callable[[], object], repeats: int) -> tuple[float, object]:
    """The best time, and the result."""
    times = []
    for _ in range(repeats):
        start, result = time.perf_counter(), job()
        times.append(time.perf_counter() - start)
    return min(times), result


def speed(folder: Path) -> Table:
    """A default fit of 10 numbers and 10 categories from Parquet, against peers that make one start."""
    yield ["Rows", "Contender", "Time", "Times ours", "ARI"]
    for rows in (100_000, 10_000_000):
        path, is_small = stored(folder, rows), rows <= MOST_KMODES_ROWS
        own, labels = timed(partial(ours, path), 3)
        results = {
            "dwkmeans": (own, labels),
            "plain read by pyarrow": (timed(partial(pq.read_table, path), 3)[0], None),
            "one-hot and `KMeans`": timed(partial(one_hot_kmeans, path), 3 if is_small else 1),
        }
        if is_small:
            results["`KPrototypes`"] = timed(partial(k_prototypes, path), 1)
        for name, (seconds, found) in results.items():
            ari = "" if found is None else f"{adjusted_rand_score(classes(rows), found):.3f}"
            yield [f"{rows:,}", name, f"{seconds:.2f} s", f"{seconds / own:.2f}×", ari]


def memory(folder: Path) -> Table:
    """The peak of a fit with no cache, when one more column draws on a million strings."""
    yield ["Rows", "Peak"]
    for rows in (2_000_000, 20_000_000):
        command = [sys.executable, "-c", PEAK_OF_A_FIT, str(stored(folder, rows, strings=1_000_000))]
        yield [f"{rows:,}", f"{int(subprocess.check_output(command)) / 1000:,.0f} MB"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)
    for section in (speed, memory):
        print_table(section.__doc__, section(folder))
