#!/usr/bin/env python
"""Make an AnnData store of invented single cells: raw counts, with a few marker genes for each type of cell.

python scripts/cells.py STORE.zarr [--rows N] [--columns N] [-k N]
"""

import argparse
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
from scipy import sparse

BLOCK_CELLS = 4_000_000


@dataclass(frozen=True)
class Counts:
    """Each row draws its counts from common columns, and a part of them from the markers of its cluster."""

    rows: int = 5000
    columns: int = 3000
    k: int = 4
    filled: float = 0.05
    marked: float = 0.15  # the share of a row's counts that falls on its markers
    markers: int = 20  # for each cluster. They are the first columns
    seed: int = 0

    @property
    def names(self) -> list[str]:
        marking = [f"type{j // self.markers}_marker{j % self.markers}" for j in range(self.k * self.markers)]
        return marking + [f"gene{j}" for j in range(len(marking), self.columns)]

    def blocks(self) -> Iterator[tuple[sparse.csr_array, np.ndarray]]:
        """Rows, and the cluster of each."""
        rng, per_row = np.random.default_rng(self.seed), self.filled * self.columns
        odds = rng.lognormal(0, 0.8, self.columns)
        common = rng.choice(self.columns, 1 << 20, p=odds / odds.sum()).astype(np.int32)
        for start in range(0, self.rows, step := max(int(BLOCK_CELLS / per_row), 1)):
            labels = rng.integers(self.k, size=min(step, self.rows - start))
            depths = np.ceil(per_row * rng.uniform(0.5, 1.67, len(labels))).astype(np.int32)
            columns = common[rng.integers(len(common), size=depths.sum())]
            is_marker = rng.random(len(columns), np.float32) < self.marked
            columns[is_marker] = labels.repeat(depths)[is_marker] * self.markers + rng.integers(
                self.markers, size=is_marker.sum()
            )
            starts = np.append(0, depths.cumsum()).astype(np.int32)
            matrix = sparse.csr_array((np.ones(len(columns), np.float32), columns, starts), (len(labels), self.columns))
            matrix.sum_duplicates()
            yield matrix, labels

    def arrays(self) -> tuple[sparse.csr_array, np.ndarray]:
        matrices, labels = zip(*self.blocks(), strict=True)
        return sparse.vstack(matrices, format="csr"), np.concatenate(labels)

    def write(self, path: Path) -> None:
        from dwkmeans.storage.anndata_output import write_anndata
        from dwkmeans.storage.locations import Location

        types: list[np.ndarray] = []

        def obs() -> Iterator[pa.Table]:
            names = [f"cell{row}" for row in range(self.rows)]
            yield pa.table({"cell": names, "true_type": np.char.add("type", np.concatenate(types).astype(str))})

        matrices = (types.append(labels) or matrix for matrix, labels in self.blocks())
        write_anndata(Location.of(path), matrices, self.rows, self.names, obs(), "cell")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("path", type=Path)
    for flag, default in {"--rows": Counts.rows, "--columns": Counts.columns, "-k": Counts.k}.items():
        parser.add_argument(flag, type=int, default=default)
    options = vars(parser.parse_args())
    if (path := options.pop("path")).exists():
        parser.error(f"{path} exists already")
    Counts(**options).write(path)
