"""All that we use of xarray beyond its public interface. tests/test_array_internals.py notices a move."""

from typing import Any

import numpy as np
from xarray.backends import BackendArray
from xarray.core import indexing


def is_loaded(variable: Any) -> bool:
    return variable._in_memory


def lazy_cells(variable: Any) -> Any:
    """What stands for the cells of a variable that is not loaded."""
    return variable._data


def zarr_behind(cells: Any) -> Any:
    """The `zarr.Array` below xarray's layers of lazy indexing and decoding, or None."""
    while type(cells).__module__.startswith("xarray."):
        if type(cells).__name__ == "ZarrArrayWrapper":
            return cells.get_array()
        cells = getattr(cells, "array", None)
    return None


def unloaded(array: Any) -> Any:
    """Cells for a variable, which read a `zarr.Array` only when they are needed."""
    return indexing.LazilyIndexedArray(_Unloaded(array))


class _Unloaded(BackendArray):
    def __init__(self, array: Any) -> None:
        self._array, self.shape, self.dtype = array, array.shape, array.dtype

    def __getitem__(self, key: Any) -> Any:
        return indexing.explicit_indexing_adapter(key, self.shape, indexing.IndexingSupport.BASIC, self._read)

    def _read(self, key: Any) -> np.ndarray:
        return np.asarray(self._array[key], self.dtype)
