"""Recognises sparse matrices, whose parts would otherwise pass for columns."""

from collections.abc import Collection
from typing import Any

import dask.base

from dwkmeans.errors import InputError

#: The arrays of the compressed and the coordinate forms.
PARTS = ({"data", "indices", "indptr"}, {"data", "row", "col", "shape"}, {"data", "coords", "shape"})
SPARSE_MODULES = ("scipy.sparse.", "sparse.", "cupyx.scipy.sparse.")


def has_sparse_parts(names: Collection[str]) -> bool:
    return any(parts <= set(names) for parts in PARTS)


def refuse_sparse_cells(array: Any) -> None:
    """For an array, or the blocks of a Dask array."""
    if dask.base.is_dask_collection(array):
        from dask.array.utils import meta_from_array

        array = meta_from_array(array)
    if f"{type(array).__module__}.".startswith(SPARSE_MODULES):
        method = "toarray" if hasattr(array, "toarray") else "todense"
        raise InputError(
            f"The array holds sparse blocks ({type(array).__name__}), and only dense input can be clustered. "
            f"Make them dense, in Dask with map_blocks(lambda block: block.{method}(), meta=numpy.empty((0, 0)))."
        )


def sparse_error(where: object) -> InputError:
    return InputError(
        f"{where} holds a sparse matrix, and only dense input can be clustered. Save it as a dense Zarr array "
        "or npy file, or give a dense reduction of it, such as AnnData's obsm/X_pca."
    )
