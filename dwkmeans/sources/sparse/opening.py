"""Opens sparse matrices and AnnData objects."""

import zipfile
from collections.abc import Sequence
from typing import Any

import dask.base
import numpy as np
from scipy import sparse

from dwkmeans.errors import InputError
from dwkmeans.sources.arrays.matrix import open_matrix
from dwkmeans.sources.names import unique_names
from dwkmeans.sources.numbers import NumberFormat
from dwkmeans.sources.options import ReadOptions
from dwkmeans.sources.source import Source
from dwkmeans.sources.sparse.matrix import DaskMatrix, MatrixInMemory
from dwkmeans.storage.locations import Location, unreadable


def is_sparse(data: Any) -> bool:
    """SciPy's matrices and those of the package `sparse`, or a Dask array of either."""
    if hasattr(data, "compute_chunk_sizes"):
        from dask.array.utils import meta_from_array

        data = meta_from_array(data)
    return hasattr(type(data), "tocsr")


def open_sparse(matrix: Any, names: Sequence[str] | None = None) -> Source:
    return DaskMatrix(matrix, names) if dask.base.is_dask_collection(matrix) else MatrixInMemory(matrix, names)


def open_npz(file: Location) -> Source:
    """It is compressed as a whole, so it is read into memory."""
    try:
        with file.fs.open(file.path, "rb") as opened:
            if "format" not in (arrays := np.load(opened)):
                names = ", ".join(list(arrays)[:8])
                raise InputError(f"{file} is an archive of the arrays {names}. Save one of them with numpy.save.")
            opened.seek(0)
            return MatrixInMemory(sparse.load_npz(opened))
    except InputError:
        raise
    except (OSError, ValueError, KeyError, zipfile.BadZipFile) as error:
        raise unreadable(file, error) from error


def open_anndata(data: Any, options: ReadOptions, style: NumberFormat) -> Source:
    from dwkmeans.sources.sparse.annotated import Annotated, chosen_annotations, no_layer

    if data.isbacked:
        raise InputError(
            "The AnnData object is backed by a file. Load it with to_memory(), or write_zarr and give that path."
        )
    layers = [name for name in data.layers if name]  # X is among them, under None
    if options.layer and options.layer not in layers:
        raise no_layer(options.layer, layers)
    if (matrix := data.layers[options.layer] if options.layer else data.X) is None:
        raise InputError(f"The AnnData object has no X. Choose a layer: {', '.join(layers) or 'it has none'}.")
    names = unique_names(data.var_names)
    inner = open_sparse(matrix, names) if is_sparse(matrix) else open_matrix(matrix, names)
    obs = {name: data.obs[name].array for name in chosen_annotations(options.annotations, list(data.obs.columns))}
    return Annotated(inner, obs, lambda: data.obs_names, style, lambda positions: data[:, positions].copy())
