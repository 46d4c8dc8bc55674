"""Zarr arrays and groups as tables."""

import warnings
from typing import Any

import zarr

from dwkmeans.core.errors import InputError
from dwkmeans.io.grid import Grid, open_matrix
from dwkmeans.io.labelled import Labelled, open_labelled
from dwkmeans.io.locations import Location, natural_order
from dwkmeans.io.source import unique_names
from dwkmeans.io.views import Decoded
from dwkmeans.io.zarr_array import ZarrArray
from dwkmeans.io.zarr_output import NAMES_ATTRIBUTE


def open_zarr_path(place: Location, feature_dim: str | None, *, strict: bool) -> Grid:
    node = _open(place)
    if isinstance(node, zarr.Array) and _dims(node) and place.parent.is_zarr():
        return _open_group(_open(place.parent), place.parent, feature_dim, strict, only=place.name)
    return open_zarr(node, feature_dim, strict=strict, place=place)


def open_zarr(
    node: zarr.Array | zarr.Group, feature_dim: str | None, *, strict: bool, place: Location | None = None
) -> Grid:
    if isinstance(node, zarr.Group):
        return _open_group(node, place, feature_dim, strict)
    array, dims = Decoded.if_packed(ZarrArray(node, place, strict=strict), dict(node.attrs)), _dims(node)
    if dims and (node.ndim > 2 or feature_dim):
        return open_labelled({node.basename: Labelled(array, dims)}, {}, feature_dim)
    names: Any = node.attrs.get(NAMES_ATTRIBUTE)
    if names is not None and node.ndim == 2 and len(names) != node.shape[1]:
        raise InputError(
            f"The attribute {NAMES_ATTRIBUTE!r} has {len(names)} names for {node.shape[1]} columns. Correct it."
        )
    return open_matrix(array, None if names is None else unique_names(names))


def _open(place: Location) -> Any:
    try:
        return zarr.open(place.zarr_store(read_only=True), mode="r")
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{place} is not a Zarr store that can be read: {error}") from error


def _dims(array: zarr.Array) -> tuple[str, ...]:
    dims: Any = getattr(array.metadata, "dimension_names", None) or array.attrs.get("_ARRAY_DIMENSIONS")
    return tuple(dims) if dims and None not in dims else ()


def _open_group(
    group: zarr.Group, place: Location | None, feature_dim: str | None, strict: bool, only: str | None = None
) -> Grid:
    arrays = dict(sorted(group.arrays(), key=lambda item: natural_order(item[0])))
    if not arrays:
        inside = ", ".join(sorted(group.group_keys())) or "nothing"
        raise InputError(f"The Zarr group {place or ''} has no arrays; it holds {inside}. Give the path of an array.")
    attributes: dict[str, Any] = {name: dict(array.attrs) for name, array in arrays.items()}
    coords: Any = {}
    if all(_dims(array) or not array.ndim for array in arrays.values()) and any(map(_dims, arrays.values())):
        import xarray

        with warnings.catch_warnings(action="ignore"):  # about metadata that is not consolidated
            raw = xarray.open_zarr(group.store, group=group.path or None, chunks=None, decode_cf=False)
            decoded = xarray.decode_cf(raw)
        attributes, coords = {str(name): raw[name].attrs for name in decoded.data_vars}, decoded.coords
    order = {name: at for at, name in enumerate(group.attrs.get(NAMES_ATTRIBUTE, []))}  # type: ignore[arg-type]
    variables = {}
    for name in sorted(
        (name for name in arrays if name in attributes and only in (None, name)),
        key=lambda name: order.get(name, len(order)),
    ):
        stored = ZarrArray(arrays[name], place and place / name, strict=strict)
        variables[name] = Labelled(Decoded.if_packed(stored, attributes[name]), _dims(arrays[name]))
    return open_labelled(variables, coords, feature_dim)
