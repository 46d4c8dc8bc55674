"""Zarr arrays and groups as tables."""

import warnings
from dataclasses import replace
from typing import Any

import zarr

from dwkmeans.errors import InputError
from dwkmeans.sources.arrays.axes import FeatureDim, feature_axis
from dwkmeans.sources.arrays.grid import Grid
from dwkmeans.sources.arrays.labelled import Labelled, open_labelled
from dwkmeans.sources.arrays.matrix import open_matrix
from dwkmeans.sources.arrays.packing import inherited
from dwkmeans.sources.arrays.variable import Variable
from dwkmeans.sources.arrays.views import decoded
from dwkmeans.sources.arrays.zarr import conventions
from dwkmeans.sources.arrays.zarr.address import Address, address_of_node, address_of_path
from dwkmeans.sources.arrays.zarr.conventions import Image, attributes_of, dims_of
from dwkmeans.sources.arrays.zarr.watch import open_watched, watch_over
from dwkmeans.sources.names import unique_names
from dwkmeans.sources.numbers import NumberFormat
from dwkmeans.sources.options import ReadOptions
from dwkmeans.sources.source import Source
from dwkmeans.sources.sparse.stored import StoredMatrix, is_sparse_group
from dwkmeans.storage.layout import Layout
from dwkmeans.storage.locations import Location, natural_order
from dwkmeans.storage.zarr_output import CATEGORIES_ATTRIBUTE, NAMES_ATTRIBUTE


def open_zarr_path(place: Location, options: ReadOptions, style: NumberFormat) -> Source:
    address = address_of_path(place)
    return _open_any(address.open(), address, options, style)


def open_zarr(node: zarr.Array | zarr.Group, options: ReadOptions, style: NumberFormat) -> Source:
    address = address_of_node(node)
    return _open_any(address.open(node.metadata.zarr_format), address, options, style)


def _open_any(node: Any, address: Address, options: ReadOptions, style: NumberFormat) -> Source:
    if isinstance(node, zarr.Group) and node.attrs.get("encoding-type") == "anndata":
        from dwkmeans.sources.sparse.anndata_store import open_anndata_store

        return open_anndata_store(node, address, options, style)
    if isinstance(node, zarr.Group) and is_sparse_group(matrix := _member(node, "X")):
        node, address = matrix, address / "X"
    if is_sparse_group(node):
        return StoredMatrix(node, address, None, strict=options.strict)
    return _open_node(node, address, options.feature_dim, options.strict)


def _open_node(node: Any, address: Address, feature_dim: FeatureDim, strict: bool) -> Grid:
    if isinstance(node, zarr.Group):
        return _open_group(node, address, feature_dim, strict)
    above = address.parent
    group = _group_at(above, node.metadata.zarr_format) if node.ndim > 2 or dims_of(node) else None
    if above is None or group is None:
        return _open_lone_array(node, address, feature_dim, strict)
    image = conventions.find_image(group, above)
    if image and address.name in image.levels:
        return _open_image(image, node, address, feature_dim, strict)
    if not dims_of(node):
        return _open_lone_array(node, address, feature_dim, strict)
    wanted = [*conventions.coordinate_names(node), *str(group.attrs.get("coordinates", "")).split()]
    siblings = {name: _member(group, name) for name in dict.fromkeys(wanted) if name != address.name}
    coords = {name: each for name, each in siblings.items() if isinstance(each, zarr.Array)}
    return _open_arrays({address.name: node}, coords, group, above, feature_dim, strict)


def _open_lone_array(array: zarr.Array, address: Address, feature_dim: FeatureDim, strict: bool) -> Grid:
    watch, dims = watch_over([(address, array)]), dims_of(array)
    attributes = attributes_of(array, zero_may_be_missing=False)
    cells = decoded(str(address), open_watched(array, address, watch, strict=strict), dims, attributes)
    if array.ndim < 2:
        return open_matrix(cells)  # which explains what is wrong
    axis = feature_axis(array.shape, dims, feature_dim)
    names: Any = attributes.get(NAMES_ATTRIBUTE)
    if names is not None and len(names) != array.shape[axis]:
        raise InputError(
            f"The attribute {NAMES_ATTRIBUTE!r} has {len(names)} names for {array.shape[axis]} columns. Correct it."
        )
    names = None if names is None else unique_names(names)
    if dims and (array.ndim > 2 or feature_dim is not None):
        return open_labelled({address.name: Labelled(cells, dims, names)}, {}, dims[axis]).watching(watch)
    return open_matrix(cells, names, axis).watching(watch)


def _open_group(group: zarr.Group, address: Address, feature_dim: FeatureDim, strict: bool) -> Grid:
    if image := conventions.find_image(group, address):
        level = address / image.levels[0]
        return _open_image(image, level.open(group.metadata.zarr_format), level, feature_dim, strict)
    if "bioformats2raw.layout" in conventions.ome_attributes(group):  # images numbered from 0
        first = _member(group, "0")
        if isinstance(first, zarr.Group) and _member(group, "1") is None:
            return _open_group(first, address / "0", feature_dim, strict)

    members = _members(group)
    if any(
        parts <= {*members, *group.attrs} for parts in ({"data", "row", "col", "shape"}, {"data", "coords", "shape"})
    ):
        raise InputError(
            f"{address} holds a sparse matrix by coordinates. Save it as CSR, with the arrays data, indices and indptr."
        )
    arrays = {name: each for name, each in members.items() if isinstance(each, zarr.Array)}
    if not members:
        raise InputError(
            f"The Zarr group {address} has no arrays, or its server lists none. "
            "Give the path of an array, or write the group's list with zarr.consolidate_metadata."
        )
    if not arrays:
        raise InputError(
            f"The Zarr group {address} has no arrays; it holds {', '.join(members)}. Give the path of an array."
        )

    wanted = {name for array in arrays.values() for name in conventions.coordinate_names(array)}
    wanted |= set(str(group.attrs.get("coordinates", "")).split())
    coords = {name: array for name, array in arrays.items() if name in wanted and (dims_of(array) or not array.ndim)}
    listed: Any = group.attrs.get(NAMES_ATTRIBUTE, [])
    order = {name: at for at, name in enumerate(listed)}
    names = sorted((name for name in arrays if name not in coords), key=lambda name: order.get(name, len(order)))
    if address.folder:  # consolidated metadata may be out of date, and here each array's own costs little
        arrays = {name: (address / name).open(group.metadata.zarr_format) for name in names}
    return _open_arrays({name: arrays[name] for name in names}, coords, group, address, feature_dim, strict)


def _open_arrays(
    arrays: dict[str, zarr.Array],
    coords: dict[str, zarr.Array],
    group: zarr.Group,
    address: Address,
    feature_dim: FeatureDim,
    strict: bool,
) -> Grid:
    """Some arrays of the group at `address`, with their coordinates."""
    coords = {name: array for name, array in coords.items() if dims_of(array) or not array.ndim}
    watch = watch_over([(address / name, array) for name, array in (arrays | coords).items()])
    variables = {}
    for position, (name, array) in enumerate(arrays.items()):
        shared = inherited(dict(group.attrs), position, len(arrays))
        attributes = shared | attributes_of(array, zero_may_be_missing=True)
        stored, dims = open_watched(array, address / name, watch, strict=strict), dims_of(array)
        cells = decoded(str(address / name), stored, dims, attributes)
        variables[name] = Labelled(cells, dims, attributes.get(NAMES_ATTRIBUTE))
    bounds: Any = [array.attrs.get("bounds") for array in coords.values()]
    labels = conventions.read_coordinates(coords) if coords else {}
    categories: Any = group.attrs.get(CATEGORIES_ATTRIBUTE, ())
    return replace(open_labelled(variables, labels, feature_dim, bounds), categories=categories).watching(watch)


def _open_image(image: Image, array: Any, address: Address, feature_dim: FeatureDim, strict: bool) -> Grid:
    if not isinstance(array, zarr.Array) or array.ndim != len(image.dims):
        raise InputError(f"{address} does not have the axes {', '.join(image.dims)} that its OME-Zarr metadata names.")
    watch = watch_over([(address, array)])
    cells = decoded(str(address), open_watched(array, address, watch, strict=strict), image.dims, dict(array.attrs))
    dim = image.channel_dim if feature_dim is None else image.dims[feature_axis(array.shape, image.dims, feature_dim)]
    if dim is None:  # an image of one channel is a table of one column
        name = image.channels[0] if image.channels else "values"
        return Grid([Variable(cells, [name], None)], layout=Layout(image.dims, {})).watching(watch)
    names = image.channels if dim == image.channel_dim else None
    return open_labelled({address.name: Labelled(cells, image.dims, names)}, {}, dim).watching(watch)


def _group_at(address: Address | None, zarr_format: int) -> zarr.Group | None:
    """None also where we may not look above an array."""
    try:
        node = address.open(zarr_format) if address and address.is_node() else None
    except InputError, OSError:
        return None
    return node if isinstance(node, zarr.Group) else None


def _members(group: zarr.Group) -> dict[str, Any]:
    with warnings.catch_warnings(action="ignore"):  # about files that are no part of the store
        return dict(sorted(group.members(), key=lambda item: natural_order(item[0])))


def _member(group: zarr.Group, name: str) -> Any:
    try:
        return group[name]
    except KeyError:
        return None
