"""How large a block may be, and whether a table may stay in memory. docs/clusters.md explains the formula."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import psutil
from dask.utils import format_bytes

from dwkmeans.errors import InputError
from dwkmeans.execution.scheduling import current_client, thread_count, wait_for_workers
from dwkmeans.execution.tree import FAN_IN

BLOCK_BYTES, SMALLEST_BLOCK_BYTES = 32 << 20, 2 << 20
FEWEST_BLOCKS = 16  # so that a small table still keeps several threads busy
FEWEST_SPARSE_BLOCKS = 7
#: A block in the making: as stored, decoded, in row order, and transformed.
COPIES = 4
#: Dask spills when a process passes this share of its limit.
USABLE_SHARE = 0.7
#: A process with our libraries loaded and no data.
IDLE_BYTES = 300_000_000
#: Labels, distances and weights, which matter beside a narrow row.
ROW_OVERHEAD = 20
#: Each sparse block leaves sums as large as the centres, so fewer and larger ones are faster.
SPARSE_BLOCK_BYTES = 128 << 20
MOST_COLUMNS, MOST_SPARSE_COLUMNS = 100_000, 1_000_000


@dataclass(frozen=True)
class Capacity:
    thread_bytes: int  # that one thread may use
    cache_bytes: int  # that all workers together can keep with no risk of spilling


@dataclass(frozen=True)
class BlockSize:
    rows: int  # aimed at
    most_rows: int  # of a block that follows a larger stored chunk
    most_bytes: int

    def plan(self, stored: np.ndarray, aim: int, slice_rows: int = 1) -> np.ndarray:
        """Block edges that follow the `stored` ones: small chunks are joined up to `aim` rows, and too large ones cut.

        An edge is always a multiple of `slice_rows`.
        """
        stored = np.unique(stored)
        edges, at = [0], 0
        while at < len(stored) - 1:
            at = max(int(stored.searchsorted(edges[-1] + aim, "right")) - 1, at + 1)
            edges += _cut(edges[-1], int(stored[at]), self.most_rows, slice_rows)
        return np.array(edges)

    def split(self, n_rows: int, aim: int, slice_rows: int = 1) -> np.ndarray:
        """Even block edges, for rows that can be read from anywhere."""
        return self.plan(np.array([0, *_cut(0, n_rows, max(aim, slice_rows), slice_rows)]), aim, slice_rows)

    def by_stored_cells(self, stored_bytes: np.ndarray) -> np.ndarray:
        """Block edges for sparse rows, given the bytes that are stored before each row and in all."""
        aim = np.clip(
            stored_bytes[-1] / FEWEST_SPARSE_BLOCKS, SMALLEST_BLOCK_BYTES, min(SPARSE_BLOCK_BYTES, self.most_bytes)
        )
        blocks = stored_bytes / aim + np.arange(len(stored_bytes)) / self.rows
        return np.unique([0, *blocks.searchsorted(np.linspace(0, blocks[-1], math.ceil(blocks[-1]) + 1))])

    def check_chunk(self, nbytes: int, where: str) -> None:
        if nbytes > self.most_bytes * COPIES // 2:
            raise InputError(
                f"A chunk of {where} takes {format_bytes(nbytes)} once decoded, and a worker thread has room for "
                f"{format_bytes(self.most_bytes * COPIES // 2)}. Give each thread more memory, or rewrite the "
                "data with `dwkmeans convert` on a larger machine."
            )

    def aim(self, n_rows: int) -> int:
        smallest = self.rows * SMALLEST_BLOCK_BYTES // BLOCK_BYTES
        return min(self.rows, max(-(-n_rows // FEWEST_BLOCKS), smallest, 1))


def _cut(start: int, stop: int, most: int, slice_rows: int) -> list[int]:
    n_slices = (stop - start) // slice_rows
    pieces = -(-n_slices // (most // slice_rows))
    return [start + n_slices * piece // pieces * slice_rows for piece in range(1, pieces + 1)]


def result_bytes(n_columns: int, k: int, *, is_sparse: bool = False) -> int:
    """What a thread holds besides its block: the kernel's tables, and results that wait to merge."""
    return (6 + (3 if is_sparse else 6) * 2 * FAN_IN) * 8 * k * n_columns + 128 * 8 * n_columns


def block_size(
    thread_bytes: int,
    n_columns: int,
    itemsize: int,
    k: int,
    *,
    is_sparse: bool = False,
    held_per_row: int | None = None,
) -> BlockSize:
    """A row holds all its cells, unless `held_per_row` says otherwise."""
    if n_columns > (most := MOST_SPARSE_COLUMNS if is_sparse else MOST_COLUMNS):
        raise InputError(
            f"The table has {n_columns:,} columns, and the limit is {most:,}"
            f"{'' if is_sparse else f', or {MOST_SPARSE_COLUMNS:,} if most cells are 0'}. Are rows and columns swapped?"
        )
    results = result_bytes(n_columns, k, is_sparse=is_sparse)
    most_bytes = (thread_bytes - results) // COPIES
    row_bytes = (n_columns if held_per_row is None else held_per_row) * itemsize + ROW_OVERHEAD
    if most_bytes < SMALLEST_BLOCK_BYTES:
        needed = results + COPIES * SMALLEST_BLOCK_BYTES
        raise InputError(
            f"{k:,} clusters of {n_columns:,} columns need {format_bytes(needed)} for each thread, and there is "
            f"room for {format_bytes(max(thread_bytes, 0))}. Give the workers more memory or fewer threads, "
            "or ask for fewer clusters or columns."
        )
    return BlockSize(max(min(BLOCK_BYTES, most_bytes) // row_bytes, 1), max(most_bytes // row_bytes, 1), most_bytes)


def measure_capacity() -> Capacity:
    if client := current_client():
        workers: dict[str, Any] = {}
        while not workers:  # an adaptive cluster may retire its last one at any moment
            wait_for_workers(client)
            workers = client.scheduler_info(n_workers=-1)["workers"]
        return cluster_capacity(list(workers.values()))
    threads, limit = thread_count(), _machine_limit()
    free = min(psutil.virtual_memory().available, limit - psutil.Process().memory_info().rss)
    return Capacity(_thread_bytes(limit, threads), free // 2 - threads * COPIES * BLOCK_BYTES)


def cluster_capacity(workers: list[dict[str, Any]]) -> Capacity:
    limits = [worker["memory_limit"] or _machine_limit() for worker in workers]
    room = min(
        USABLE_SHARE * limit - max(worker["metrics"]["memory"], IDLE_BYTES) - worker["nthreads"] * COPIES * BLOCK_BYTES
        for worker, limit in zip(workers, limits, strict=True)
    )
    return Capacity(
        thread_bytes=min(
            _thread_bytes(limit, worker["nthreads"]) for worker, limit in zip(workers, limits, strict=True)
        ),
        cache_bytes=int(room * len(workers) / 2),  # still fits if half of the workers leave
    )


def _thread_bytes(limit: int, threads: int) -> int:
    return int(USABLE_SHARE * limit - IDLE_BYTES) // threads


def _machine_limit() -> int:
    """The machine's memory, or the limit of the container or batch job that we run in."""
    limits = [psutil.virtual_memory().total]
    own, root = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
    for line in own.read_text().splitlines() if own.exists() else ():
        group = Path(line.split(":", 2)[2].lstrip("/"))
        for folder in (group, *group.parents):
            files = (root / folder / "memory.max", root / "memory" / folder / "memory.limit_in_bytes")
            limits += [int(text) for file in files if file.exists() and (text := file.read_text().strip()).isdigit()]
    return min(limits)
