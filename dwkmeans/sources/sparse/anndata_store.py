"""AnnData's Zarr stores, of either format. Each element says in `encoding-type` how it is stored."""

from typing import Any

import numpy as np
import pandas as pd
import zarr

from dwkmeans.errors import InputError
from dwkmeans.sources.arrays.matrix import open_matrix
from dwkmeans.sources.arrays.zarr.address import Address
from dwkmeans.sources.arrays.zarr.watch import open_watched, watch_over
from dwkmeans.sources.names import unique_names
from dwkmeans.sources.numbers import NumberFormat
from dwkmeans.sources.options import ReadOptions
from dwkmeans.sources.source import Source
from dwkmeans.sources.sparse.annotated import Annotated, chosen_annotations, no_layer
from dwkmeans.sources.sparse.stored import StoredMatrix


def open_anndata_store(root: zarr.Group, address: Address, options: ReadOptions, style: NumberFormat) -> Source:
    def element(*path: str) -> Any:
        """By its own metadata, since the consolidated copy may be out of date."""
        own = address / "/".join(path)
        return own.open(root.metadata.zarr_format) if own.is_node() else None

    def column(table: str, name: str | None = None) -> Any:
        return _read_column(element(table, name or element(table).attrs["_index"]))

    path = ("layers", options.layer) if options.layer else ("X",)
    if (node := element(*path)) is None:
        layers = list(element("layers") or ())
        raise (
            no_layer(options.layer, layers)
            if options.layer
            else InputError(f"{address} has no X. Choose a layer: {', '.join(layers) or 'it has none'}.")
        )
    own, names = address / "/".join(path), unique_names(column("var"))
    if isinstance(node, zarr.Group):
        matrix: Source = StoredMatrix(node, own, names, strict=options.strict)
    else:
        watch = watch_over([(own, node)])
        matrix = open_matrix(open_watched(node, own, watch, strict=options.strict), names).watching(watch)
    wanted = chosen_annotations(options.annotations, element("obs").attrs.get("column-order", []))
    return Annotated(matrix, {name: column("obs", name) for name in wanted}, lambda: column("obs"), style)


def _read_column(node: Any) -> Any:
    if isinstance(node, zarr.Array):
        cells = np.asarray(node[:])
        return cells.astype(object) if cells.dtype.kind in "TU" else cells
    if node.attrs.get("encoding-type") == "categorical":
        return pd.Categorical.from_codes(node["codes"][:], pd.Index(_read_column(node["categories"])))
    return pd.Series(pd.array(_read_column(node["values"]))).mask(node["mask"][:]).array  # one of the nullable types
