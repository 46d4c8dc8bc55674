"""Tells what kind of input something is, and opens it. Each kind's libraries load only when it occurs."""

import logging
import os
import sys
from collections.abc import Sequence
from pathlib import PurePath
from typing import Any

import numpy as np
from fsspec.utils import infer_compression

from dwkmeans.errors import InputError
from dwkmeans.sources.arrays.grid import TEXT_KINDS, Grid
from dwkmeans.sources.arrays.matrix import open_matrix
from dwkmeans.sources.arrays.zarr.place import find_store
from dwkmeans.sources.columns import is_number
from dwkmeans.sources.lakes import live_files
from dwkmeans.sources.listing import list_files, partitions
from dwkmeans.sources.numbers import NumberFormat
from dwkmeans.sources.options import ReadOptions
from dwkmeans.sources.patterns import matching
from dwkmeans.sources.source import PartitionPass, Source
from dwkmeans.sources.sparse.opening import is_sparse, open_anndata, open_npz, open_sparse
from dwkmeans.sources.vectors import with_vectors
from dwkmeans.storage.locations import Location, PathLike

logger = logging.getLogger(__name__)

FORMATS = {
    "parquet": "Parquet",
    "parq": "Parquet",
    "pq": "Parquet",
    "npy": "npy",
    "csv": "CSV",
    "tsv": "CSV",
    "tab": "CSV",
}
#: Formats that are read only when they are named, and not as the data files of a folder.
ARCHIVES = {".npz": "npz", ".h5ad": "h5ad"}
MAGIC = {b"PAR1": "Parquet", b"\x93NUM": "npy"}


def is_path(data: Any) -> bool:
    paths = data if isinstance(data, list | tuple) and data else [data]
    return all(isinstance(path, str | os.PathLike) for path in paths)


def open_source(data: Any, options: ReadOptions, verbatim: Sequence[str], partition_pass: PartitionPass) -> Source:
    """`verbatim` has patterns for the columns of a text file that must keep their spelling."""
    if options.decimal not in (None, ".", ","):
        raise InputError(f"decimal must be . or ,; got {options.decimal!r}.")
    style = NumberFormat(options.decimal or ".", tuple(options.na_values))
    source = _open(data, options, style, verbatim, partition_pass)
    if isinstance(source, Grid):
        source.style = style
    if options.layer and not source.row_names:
        raise InputError("layer chooses a matrix of an AnnData object or store, and this input is none. Leave it out.")
    return with_vectors(source)


def _open(
    data: Any, options: ReadOptions, style: NumberFormat, verbatim: Sequence[str], partition_pass: PartitionPass
) -> Source:
    if is_path(data):
        return _open_paths(data if isinstance(data, list | tuple) else [data], options, style, verbatim)
    if _is_a(data, "pandas", "DataFrame") or _is_a(data, "dask.dataframe", "DataFrame"):
        from dwkmeans.sources.frames.pandas import DaskFrame, Frame

        return Frame(data, style) if _is_a(data, "pandas", "DataFrame") else DaskFrame(data, style, partition_pass)
    if _is_a(data, "xarray", "DataArray", "Dataset"):
        from dwkmeans.sources.arrays.labelled import open_xarray

        return open_xarray(data, options.feature_dim)
    if _is_a(data, "zarr", "Array", "Group"):
        from dwkmeans.sources.arrays.zarr.opening import open_zarr

        return open_zarr(data, options, style)
    if _is_a(data, "anndata", "AnnData"):
        return open_anndata(data, options, style)
    if is_sparse(data):
        return open_sparse(data)
    if _is_a(data, "dask.array", "Array") or (isinstance(data, np.ndarray) and data.size and _is_readable(data)):
        return open_matrix(data, feature_dim=options.feature_dim)
    if _is_other_frame(data):
        from dwkmeans.sources.frames.arrow import open_frame

        return open_frame(data, style)
    from sklearn.utils.validation import check_array

    try:
        return open_matrix(check_array(data, ensure_all_finite=False), feature_dim=options.feature_dim)
    except ValueError as error:
        raise InputError(str(error)) from None


def _is_readable(array: np.ndarray) -> bool:
    """Objects with no text among them are left to scikit-learn, which makes numbers of them or says why not."""
    if array.dtype.kind == "O":
        return str in map(type, array.flat)
    return is_number(array.dtype) or array.dtype.kind in TEXT_KINDS


def _is_a(data: Any, module: str, *classes: str) -> bool:
    return module in sys.modules and isinstance(data, tuple(getattr(sys.modules[module], name) for name in classes))


def _is_other_frame(data: Any) -> bool:
    import narwhals

    frame = narwhals.from_native(data, pass_through=True, allow_series=True)
    is_stream = hasattr(data, "__arrow_c_stream__") and hasattr(data, "schema")
    return isinstance(frame, narwhals.DataFrame | narwhals.LazyFrame) or is_stream


def _open_paths(
    paths: Sequence[PathLike], options: ReadOptions, style: NumberFormat, verbatim: Sequence[str]
) -> Source:
    places = [Location.of(path, options.storage_options) for path in paths]
    stores = [find_store(place) for place in places]
    if any(stores):
        from dwkmeans.sources.arrays.zarr.opening import open_zarr_path

        return open_zarr_path(_only(stores, "Zarr store"), options, style)

    kind, files, declared = _files_of_one_format(places)
    if kind == "npz":
        return open_npz(_only(files, "npz file"))
    if kind == "h5ad":
        raise InputError(
            f"{files[0]} is an HDF5 file. Write it as Zarr, with anndata.read_h5ad(path).write_zarr(new_path)."
        )
    if kind == "npy":
        from dwkmeans.sources.arrays.npy import open_npy

        return open_npy(_only(files, "npy file"), options.feature_dim)
    if kind == "Parquet":
        from dwkmeans.sources.parquet.files import open_parquet

        return open_parquet(files, style, partitions(places, files), declared)
    from dwkmeans.sources.text.files import CsvFiles

    return CsvFiles(files, options, lambda names: matching(verbatim, names), partitions(places, files))


def _files_of_one_format(places: list[Location]) -> tuple[str, list[Location], list[str]]:
    """The format, the files, and the columns that a table's log declares."""
    by_format: dict[str, list[Location]] = {}
    declared = []
    for place in places:
        files, columns = live_files(place, list_files(place))
        declared += columns
        for file in _data_files(place, files) if place.is_folder() else files:
            kind = (
                _format_by_name(file)
                or ARCHIVES.get(PurePath(file.name.lower()).suffix)
                or MAGIC.get(_first_line(file), "CSV")
            )
            by_format.setdefault(kind, []).append(file)
    if len(by_format) != 1:
        found = f"mixes {' and '.join(by_format)} files" if by_format else "has no data files"
        raise InputError(f"{places[0]} {found}. Give a Zarr store, or files of one format, such as 'folder/*.parquet'.")
    return *by_format.popitem(), declared


def _data_files(folder: Location, files: list[Location]) -> list[Location]:
    """Beside data files, a folder may hold notes and checksums."""
    known, others = ([file for file in files if bool(_format_by_name(file)) is wanted] for wanted in (True, False))
    if not known or not others:
        return files
    start = _first_line(known[0])
    for file in others:
        if start and _first_line(file) == start:
            raise InputError(
                f"{file} starts as {known[0].name} does, but is not named as a data file. Rename it, or choose "
                f"the files with a glob, such as '{folder}/*'."
            )
    logger.warning("%d other file(s) in the folder are not read, such as %s.", len(others), others[0])
    return known


def _first_line(file: Location) -> bytes:
    head = file.fs.cat_file(file.path, start=0, end=200)
    return head[:4] if head[:4] in MAGIC else head.partition(b"\n")[0].strip()


def _format_by_name(file: Location) -> str | None:
    name = PurePath(file.name.lower())
    return FORMATS.get((PurePath(name.stem) if infer_compression(name.name) else name).suffix[1:])


def _only(places: list[Any], kind: str) -> Location:
    if len(places) > 1:
        raise InputError(f"Give one {kind}, not {len(places)}.")
    return places[0]
