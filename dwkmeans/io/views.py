"""Stored arrays seen another way: decoded, transposed, or through xarray."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import dask.base
import numpy as np

from dwkmeans.chunked.memory import BlockSize
from dwkmeans.io.grid import Region, Stored
from dwkmeans.io.locations import Location

PACKING = {"scale_factor", "add_offset", "_FillValue", "missing_value", "_Unsigned", "units", "calendar"}


class Decoded:
    """A stored array whose packed and no-data values xarray decodes."""

    def __init__(self, stored: Stored, attributes: dict[str, Any]) -> None:
        self._stored, self._attributes, self.shape = stored, attributes, stored.shape
        self.dtype = self._decode(np.zeros([1] * len(stored.shape), stored.dtype)).dtype
        self.place = stored.place
        self.row_edges, self.fingerprint, self.facts = stored.row_edges, stored.fingerprint, stored.facts

    @staticmethod
    def if_packed(array: Stored, attributes: Mapping[str, Any]) -> Any:
        packing = {name: value for name, value in attributes.items() if name in PACKING}
        if " since " not in str(packing.get("units")):
            packing.pop("units", None)
        if packing.get("_FillValue") != packing.get("_FillValue"):  # NaN needs no decoding
            del packing["_FillValue"]
        return Decoded(array, packing) if packing and array.dtype.kind in "iuf" else array

    def read(self, region: Region) -> np.ndarray:
        return self._decode(self._stored.read(region))

    def _decode(self, raw: np.ndarray) -> np.ndarray:
        import xarray

        dims = [f"axis{axis}" for axis in range(raw.ndim)]
        return xarray.decode_cf(xarray.Dataset({"cells": (dims, raw, self._attributes)}))["cells"].values


@dataclass
class OnDisk:
    """An xarray variable that was opened without Dask, and is not loaded."""

    variable: Any
    shape: tuple[int, ...]
    dtype: np.dtype
    place: Location | None = None

    def read(self, region: Region) -> np.ndarray:
        return self.variable[region].values

    def row_edges(self, axis: int, line: int, size: BlockSize) -> np.ndarray | None:
        step = self.variable.encoding.get("preferred_chunks", {}).get(self.variable.dims[axis])
        return np.append(np.arange(0, self.shape[axis], step), self.shape[axis]) if isinstance(step, int) else None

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

    def row_edges(self, axis: int, line: int, size: BlockSize) -> np.ndarray | None:
        return self._stored.row_edges(self._axes[axis], line, size)
