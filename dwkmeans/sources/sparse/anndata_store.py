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
    def element(*path: Any) -> Any:
        """By its own metadata, since the consolidated copy may be out of date."""
        own = address / "/".join(path)
        return own.open(root.metadata.zarr_format) if own.is_node() else None

    def column(table: str, name: str | None = None) -> Any:
        return _read_column(element(table, _columns(element(table))[name]))

    layers = _layers(element("layers"))
    path = ("layers", layers.get(options.layer)) if options.layer else ("X",)
    if None in path or (node := element(*path)) is None:
        raise (
            no_layer(options.layer, list(layers))
            if options.layer
            else InputError(f"{address} has no X. Choose a layer: {', '.join(layers) or 'it has none'}.")
        )
    own, names = address / "/".join(map(str, path)), unique_names(column("var"))
    if isinstance(node, zarr.Group):
        matrix: Source = StoredMatrix(node, own, names, strict=options.strict)
    else:
        watch = watch_over([(own, node)])
        matrix = open_matrix(open_watched(node, own, watch, strict=options.strict), names).watching(watch)
    wanted = chosen_annotations(options.annotations, list(_columns(element("obs"))))
    return Annotated(matrix, {name: column("obs", name) for name in wanted}, lambda: column("obs"), style)


def _columns(table: zarr.Group) -> dict[str | None, str]:
    """Where each column is stored, and the index under None. Version 0.3 of the encoding numbers them."""
    attributes: Any = table.attrs
    if "df:columns" not in attributes:
        return {None: attributes["_index"]} | {name: name for name in attributes.get("column-order", [])}
    index = attributes["df:index"]
    return {None if at == index else name: f"column_{at}" for at, name in enumerate(attributes["df:columns"])}


def _layers(group: Any) -> dict[str, str]:
    """Where each layer is stored."""
    if group is not None and "dict:keys" in group.attrs:
        return {name: f"item_{at}" for at, name in enumerate(group.attrs["dict:keys"])}
    return {name: name for name in group or ()}


def _read_column(node: Any) -> Any:
    if isinstance(node, zarr.Array):
        cells = np.asarray(node[:])
        return cells.astype(object) if cells.dtype.kind in "TU" else cells
    if node.attrs.get("encoding-type") == "categorical":
        return pd.Categorical.from_codes(node["codes"][:], pd.Index(_read_column(node["categories"])))
    return pd.Series(pd.array(_read_column(node["values"]))).mask(node["mask"][:]).array  # one of the nullable types
