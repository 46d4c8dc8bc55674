"""Fills Zarr arrays from row blocks that come in any order, on any machine. Each chunk is written whole, and once."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import zarr

from dwkmeans.storage.locations import Location, out_of_reach

# A chunk that is left out because it holds only the fill value would look like a lost one.
EVERY_CHUNK: Any = {"write_empty_chunks": True}


class Stretch(NamedTuple):
    """Rows that follow each other."""

    start: int
    cells: Sequence[np.ndarray]  # for each array, one entry for each row

    @property
    def stop(self) -> int:
        return self.start + len(self.cells[0])

    def part(self, start: int, stop: int) -> Stretch:
        return Stretch(start, [cells[start - self.start : stop - self.start] for cells in self.cells])


def chunk_shape(shape: tuple[int, ...], most_rows: int) -> tuple[int, ...]:
    """Of rows that follow each other in C order."""
    chunk: list[int] = []
    for size in reversed(shape):
        chunk.insert(0, min(max(most_rows // math.prod(chunk), 1), size))
    return tuple(chunk)


@dataclass(frozen=True)
class ChunkWriter:
    """For arrays whose leading axes, which hold the rows, have the same `shape` and `chunks`."""

    place: Location
    paths: Sequence[str]
    shape: tuple[int, ...]
    chunks: tuple[int, ...]  # from `chunk_shape`

    def put(self, rows: slice, cells: Sequence[np.ndarray]) -> list[Stretch]:
        """Write the chunks that these rows fill. The rest is returned, to `merge` with that of their neighbours."""
        stretch, ends = Stretch(rows.start, cells), [rows.start]
        while (end := self._chunk_of(ends[-1]).stop) <= rows.stop:
            ends.append(end)
        whole = ends[self._chunk_of(rows.start).start < rows.start :]
        if len(whole) < 2:
            return [stretch]
        self._write([stretch.part(start, stop) for start, stop in itertools.pairwise(whole)])
        fringes = stretch.part(rows.start, whole[0]), stretch.part(whole[-1], rows.stop)
        return [Stretch(each.start, [*map(np.copy, each.cells)]) for each in fringes if each.stop > each.start]

    def merge(self, parts: Sequence[list[Stretch]]) -> list[Stretch]:
        runs: list[list[Stretch]] = []
        for stretch in itertools.chain(*parts):
            if runs and runs[-1][-1].stop == stretch.start:
                runs[-1].append(stretch)
            else:
                runs.append([stretch])
        return [rest for run in runs for rest in self.put(slice(run[0].start, run[-1].stop), _joined(run))]

    def _chunk_of(self, row: int) -> slice:
        """The rows of the chunk that holds this one. The last chunk of each slice may be short."""
        cut = max((axis for axis, size in enumerate(self.shape) if self.chunks[axis] < size), default=0)
        period, step = math.prod(self.shape[cut:]), math.prod(self.chunks)
        start = row - row % period % step
        return slice(start, min(start + step, row - row % period + period))

    def _write(self, chunks: Sequence[Stretch]) -> None:
        with self.place.one_at_a_time():
            for at, path in enumerate(self.paths):
                array = self._open(path)
                for chunk in chunks:
                    corner = np.unravel_index(chunk.start, self.shape)
                    block = tuple(int(index) // step for index, step in zip(corner, self.chunks, strict=True))
                    shape = np.minimum(self.chunks, np.subtract(self.shape, corner))
                    array.set_block_selection(block, chunk.cells[at].reshape(*shape, *array.shape[len(shape) :]))

    def _open(self, path: str) -> zarr.Array:
        """Anew for each write, so that a worker which does not see the array cannot fill one of its own."""
        if not (self.place / f"{path}/zarr.json".lstrip("/")).exists():
            raise out_of_reach(self.place)
        array = zarr.open_array(self.place.zarr_store(read_only=False), path=path, mode="r+", zarr_format=3)
        return array.with_config(EVERY_CHUNK)


def _joined(run: Sequence[Stretch]) -> Sequence[np.ndarray]:
    return [*map(np.concatenate, zip(*(each.cells for each in run), strict=True))] if len(run) > 1 else run[0].cells
