"""Stored arrays seen another way: decoded, transposed, or through xarray."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import dask.base
import numpy as np

from dwkmeans.sources.arrays.packing import RASTER_ATTRIBUTES, Packing, find_packing
from dwkmeans.sources.arrays.variable import Region, Stored
from dwkmeans.sources.rows import Chunks
from dwkmeans.storage.locations import Location, digest


def decoded(name: str, array: Any, dims: Sequence[str], attributes: Mapping[str, Any]) -> Any:
    """A stored, Dask or NumPy array with its values unpacked, and NaN for no data. `array` itself if it is plain."""
    packing = find_packing(name, array, dims, attributes)
    if not packing:
        return array
    if isinstance(array, Stored):
        return Decoded(array, packing, [attributes[key] for key in RASTER_ATTRIBUTES if key in attributes])
    if dask.base.is_dask_collection(array):
        return array.map_blocks(partial(_decode_block, packing), meta=np.empty((0,) * array.ndim, packing.dtype))
    return packing.decode(array)


def _decode_block(packing: Packing, block: np.ndarray, block_info: Any = None) -> np.ndarray:
    spans = block_info[0]["array-location"] if packing.band_codes else ()
    return packing.decode(block, [slice(*span) for span in spans])


class Decoded:
    def __init__(self, stored: Stored, packing: Packing, raster_codes: list[Any]) -> None:
        self._stored, self._packing, self._raster_codes = stored, packing, raster_codes
        self.shape, self.dtype, self.place = stored.shape, packing.dtype, stored.place
        self.row_chunks, self.facts = stored.row_chunks, stored.facts

    def read(self, region: Region) -> np.ndarray:
        return self._packing.decode(self._stored.read(region), region)

    def fingerprint(self) -> str:
        """A raster's codes may stand in its group, outside the array's own files."""
        own = self._stored.fingerprint()
        return digest([own, self._raster_codes]) if self._raster_codes else own


@dataclass
class OnDisk:
    """An xarray variable that was opened without Dask, and is not loaded."""

    variable: Any
    shape: tuple[int, ...]
    dtype: np.dtype
    place: Location | None = None

    def read(self, region: Region) -> np.ndarray:
        return self.variable[region].values

    def row_chunks(self, axis: int, slice_rows: int) -> Chunks | None:
        step = self.variable.encoding.get("preferred_chunks", {}).get(self.variable.dims[axis])
        if not isinstance(step, int):
            return None
        return np.append(np.arange(0, self.shape[axis], step), self.shape[axis]) * slice_rows

    def fingerprint(self) -> str:
        return dask.base.tokenize(self.variable.chunk().data)

    def facts(self) -> dict[str, str]:
        return {}


class Transposed:
    def __init__(self, stored: Stored, axes: list[int]) -> None:
        self._stored, self._axes, self.shape = stored, axes, tuple(stored.shape[axis] for axis in axes)
        self.dtype, self.place = stored.dtype, stored.place
        self.fingerprint, self.facts = stored.fingerprint, stored.facts

    def read(self, region: Region) -> np.ndarray:
        return self._stored.read(tuple(region[axis] for axis in np.argsort(self._axes))).transpose(self._axes)

    def row_chunks(self, axis: int, slice_rows: int) -> Chunks | None:
        return self._stored.row_chunks(self._axes[axis], slice_rows)
