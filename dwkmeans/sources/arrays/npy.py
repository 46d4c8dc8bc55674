"""`.npy` files, read a block at a time."""

import io
import itertools
import math
import mmap
from dataclasses import dataclass

import numpy as np
from numpy.lib import format as npy_format

from dwkmeans.errors import InputError
from dwkmeans.sources.arrays.axes import FeatureDim
from dwkmeans.sources.arrays.grid import Grid
from dwkmeans.sources.arrays.matrix import open_matrix
from dwkmeans.sources.arrays.variable import Region
from dwkmeans.sources.columns import is_number
from dwkmeans.sources.watch import Watch
from dwkmeans.storage.locations import Location, unreadable


@dataclass
class NpyArray:
    place: Location
    shape: tuple[int, ...]
    dtype: np.dtype
    fortran: bool
    offset: int

    @property
    def worth_caching(self) -> bool:
        return not self.place.is_local  # the operating system keeps a local file in memory by itself

    def read(self, region: Region) -> np.ndarray:
        try:
            if self.place.is_local:  # a map of its own for each block, so that its pages are let go with it
                with open(self.place.path, "rb", buffering=0) as file:
                    mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
                cells = np.frombuffer(mapped, self.dtype, math.prod(self.shape), self.offset)
                return cells.reshape(self.shape, order="F" if self.fortran else "C")[region]
            if self.fortran:  # which is the transposed array in C order
                return self._download(region[::-1], self.shape[::-1]).T
            return self._download(region, self.shape)
        except (OSError, ValueError) as error:
            raise unreadable(self.place, error) from error

    def _download(self, region: Region, shape: tuple[int, ...]) -> np.ndarray:
        """One span for each position on the axes before the last one that a slice cuts."""
        wanted = [
            range(size)[part] if isinstance(part, slice) else part for part, size in zip(region, shape, strict=True)
        ]
        cut = max(axis for axis, part in enumerate(region) if isinstance(part, slice) and part.stop is not None)
        strides = [math.prod(shape[axis + 1 :]) for axis in range(cut + 1)]
        corners = (int(np.dot([*corner, wanted[cut][0]], strides)) for corner in itertools.product(*wanted[:cut]))
        length = len(wanted[cut]) * strides[cut]
        cells = self._cells([(corner, corner + length) for corner in corners])
        cells = cells.reshape(*map(len, wanted[: cut + 1]), *shape[cut + 1 :])
        return cells[(..., *region[cut + 1 :])]

    def _cells(self, spans: list[tuple[int, int]]) -> np.ndarray:
        starts, ends = (self.offset + np.array(spans).T * self.dtype.itemsize).tolist()
        parts = self.place.fs.cat_ranges([self.place.path] * len(spans), starts, ends, on_error="raise")
        return np.frombuffer(b"".join(parts), self.dtype).reshape(len(spans), spans[0][1] - spans[0][0])

    def row_chunks(self, axis: int, slice_rows: int) -> None:
        return None

    def fingerprint(self) -> str:
        return self.place.fingerprint()

    def facts(self) -> dict[str, str]:
        return {"format": "npy"}


def open_npy(file: Location, feature_dim: FeatureDim = None) -> Grid:
    watch = Watch.of([file])
    head = io.BytesIO(file.fs.cat_file(file.path, start=0, end=1 << 16))
    try:
        is_first = npy_format.read_magic(head) == (1, 0)
        shape, fortran, dtype = (npy_format.read_array_header_1_0 if is_first else npy_format.read_array_header_2_0)(
            head
        )
    except ValueError as error:
        raise unreadable(file, error) from error
    if not is_number(dtype):
        raise InputError(f"{file} holds {dtype}, not real numbers. Save a numeric array, or use Parquet.")
    return open_matrix(NpyArray(file, shape, dtype, fortran, head.tell()), feature_dim=feature_dim).watching(watch)
