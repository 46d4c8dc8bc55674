"""What xarray, OME-Zarr and AnnData say through the metadata of a Zarr store."""

import warnings
from typing import Any, NamedTuple

import numpy as np
import zarr

from dwkmeans.errors import InputError
from dwkmeans.sources.arrays.packing import numbers_of

DIMS_ATTRIBUTE = "_ARRAY_DIMENSIONS"


class Image(NamedTuple):
    """An OME-Zarr image."""

    levels: list[str]  # the paths of its arrays, from the full resolution down
    dims: tuple[str, ...]
    channel_dim: str | None
    channels: list[str] | None


def dims_of(array: zarr.Array) -> tuple[str, ...]:
    dims: Any = getattr(array.metadata, "dimension_names", None) or array.attrs.get(DIMS_ATTRIBUTE)
    if not dims or len(dims) != array.ndim or not any(dims):
        return ()
    return tuple(dim or f"dim_{axis}" for axis, dim in enumerate(dims))


def attributes_of(array: zarr.Array, *, zero_may_be_missing: bool) -> dict[str, Any]:
    """With `_FillValue`, which xarray keeps as the fill value in format 2.

    Zero is also the fill value of an array whose writer chose none, so it counts only where xarray would count it.
    """
    attributes: dict[str, Any] = dict(array.attrs)
    by_xarray = array.metadata.zarr_format == 2 and DIMS_ATTRIBUTE in attributes and array.dtype.kind in "iuf"
    if by_xarray and array.fill_value is not None and (array.fill_value != 0 or zero_may_be_missing):
        attributes.setdefault("_FillValue", array.fill_value)
    return attributes


def coordinate_names(array: zarr.Array) -> list[str]:
    return [*dims_of(array), *str(array.attrs.get("coordinates", "")).split()]


def read_coordinates(arrays: dict[str, zarr.Array]) -> dict[str, Any]:
    """Times stay numbers, with their units and calendar, where xarray has no dates for them."""
    import xarray

    from dwkmeans.sources.arrays.xarray_internals import unloaded

    coords = {}
    for name, array in arrays.items():
        attributes = attributes_of(array, zero_may_be_missing=False)
        for key in (DIMS_ATTRIBUTE, "coordinates"):
            attributes.pop(key, None)
        fill = attributes.pop("_FillValue", None)
        if fill is not None and array.dtype.kind in "iuf":
            attributes["_FillValue"] = np.array(numbers_of(name, "_FillValue", fill)[0]).astype(array.dtype)[()]
        raw = xarray.Dataset({name: xarray.Variable(dims_of(array), unloaded(array), attributes)})
        with warnings.catch_warnings(action="ignore"):  # about defaults that will change
            try:
                coords[name] = xarray.decode_cf(raw)[name]
            except ValueError, ImportError, OverflowError:
                coords[name] = xarray.decode_cf(raw, decode_times=False)[name]
    return coords


def ome_attributes(group: zarr.Group) -> Any:
    """Version 0.5 keeps them under a key of their own."""
    return group.attrs.get("ome") or dict(group.attrs)


def find_image(group: zarr.Group, where: object) -> Image | None:
    attributes = ome_attributes(group)
    scales = attributes.get("multiscales")
    if not (isinstance(scales, list) and scales and "datasets" in scales[0]):
        return None
    try:
        levels = [level["path"] for level in scales[0]["datasets"]]
        # The first versions gave only the axes' names, or always had these five.
        axes = [{"name": axis} if isinstance(axis, str) else axis for axis in scales[0].get("axes", "tczyx")]
        dims = tuple(axis["name"] for axis in axes)
    except (KeyError, TypeError) as error:
        raise InputError(f"The OME-Zarr metadata of {where} lacks {error}. Give the path of an array.") from None
    kinds = (axis.get("type", "channel" if axis["name"] == "c" else None) for axis in axes)
    channel_dim = next((dim for dim, kind in zip(dims, kinds, strict=True) if kind == "channel"), None)
    labels = [channel.get("label") for channel in (attributes.get("omero") or {}).get("channels", [])]
    channels = [str(label or f"x{position}") for position, label in enumerate(labels)]
    return Image(levels, dims, channel_dim, channels if any(labels) else None)
