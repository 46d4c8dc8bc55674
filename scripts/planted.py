#!/usr/bin/env python
"""Make a table with planted clusters, a block at a time, as Zarr, Parquet, CSV or npy.

python scripts/planted.py data.zarr --rows 2000000
"""

import argparse
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

BLOCK_CELLS = 5_000_000


@dataclass(frozen=True)
class Planted:
    """Clusters of unit variance in the first `real` columns, and Gaussian noise in the others."""

    rows: int = 2_000_000
    columns: int = 50
    real: int = 10
    k: int = 8
    spread: float = 3.0
    seed: int = 0
    dtype: str = "float32"

    @property
    def names(self) -> list[str]:
        return [f"signal_{j}" if j < self.real else f"noise_{j}" for j in range(self.columns)]

    @property
    def block_rows(self) -> int:
        return max(BLOCK_CELLS // self.columns, 1)

    def blocks(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Block, and the cluster of each."""
        rng = np.random.default_rng(self.seed)
        centers = rng.standard_normal((self.k, self.real))
        centers = self.spread * (centers - centers.mean(axis=0)) / centers.std(axis=0)
        for start in range(0, self.rows, self.block_rows):
            labels = rng.integers(self.k, size=min(self.block_rows, self.rows - start))
            values = rng.standard_normal((len(labels), self.columns), dtype=self.dtype)
            values[:, : self.real] += centers[labels]
            yield values, labels

    def arrays(self) -> tuple[np.ndarray, np.ndarray]:
        values, labels = zip(*self.blocks(), strict=True)
        return np.concatenate(values), np.concatenate(labels)

    def write(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_stem(f"{path.stem}-partial")  # so that a run cut short leaves no table
        (self._write_array if path.suffix in (".zarr", ".npy") else self._write_records)(partial)
        partial.rename(path)

    def _write_array(self, path: Path) -> None:
        import zarr

        shape, start = (self.rows, self.columns), 0
        if path.suffix == ".npy":
            array = np.lib.format.open_memmap(path, "w+", self.dtype, shape)
        else:
            chunks = (min(self.block_rows, self.rows), self.columns)
            array = zarr.create_array(
                path, shape=shape, dtype=self.dtype, chunks=chunks, overwrite=True, attributes={"columns": self.names}
            )
        for values, _ in self.blocks():
            array[start : start + len(values)] = values
            start += len(values)

    def _write_records(self, path: Path) -> None:
        import pyarrow as pa
        from pyarrow import csv, parquet

        schema = pa.schema([(name, pa.from_numpy_dtype(np.dtype(self.dtype))) for name in self.names])
        with (csv.CSVWriter if path.suffix == ".csv" else parquet.ParquetWriter)(path, schema) as writer:
            for values, _ in self.blocks():
                writer.write_table(pa.table(list(values.T.copy()), schema=schema))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("path", type=Path)
    for name, default in vars(Planted()).items():
        parser.add_argument(f"--{name}", type=type(default), default=default, help=f"default: {default}")
    options = vars(parser.parse_args())
    if (path := options.pop("path")).exists() or path.suffix not in (".zarr", ".parquet", ".csv", ".npy"):
        parser.error("give a new path that ends in .zarr, .parquet, .csv or .npy")
    Planted(**options).write(path)
