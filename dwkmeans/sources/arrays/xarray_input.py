"""xarray objects as tables, whether their cells are in memory, in Dask, or still on disk."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import xarray

from dwkmeans.errors import InputError
from dwkmeans.sources.arrays.axes import FeatureDim
from dwkmeans.sources.arrays.backing import watch_backing
from dwkmeans.sources.arrays.grid import Grid
from dwkmeans.sources.arrays.labelled import Labelled, open_labelled
from dwkmeans.sources.arrays.packing import CF_ATTRIBUTES, RASTER_ATTRIBUTES, inherited, unpacked_codes
from dwkmeans.sources.arrays.views import OnDisk, decoded
from dwkmeans.sources.arrays.xarray_internals import is_loaded, lazy_cells
from dwkmeans.sources.names import unique_names


def open_xarray(data: Any, feature_dim: FeatureDim) -> Grid:
    originals = _variables(data)
    names = dict(zip(originals, unique_names(originals), strict=True))
    has_chunks = any(variable.chunks for variable in originals.values())
    arrays = {}
    for key, attributes in _attributes(data).items():
        variable = originals[key].chunk() if has_chunks else originals[key]
        dims = tuple(map(str, variable.dims))
        arrays[names[key]] = Labelled(decoded(names[key], _cells(variable), dims, attributes), dims)
    bounds = [coord.attrs.get("bounds") for coord in data.coords.values()]
    grid = open_labelled(arrays, data.coords, feature_dim, bounds)

    main = grid.variables[0]
    dim = (
        None
        if main.axis is None
        else next(each.dims[main.axis] for each in arrays.values() if each.array is main.array)
    )
    keys = {name: key for key, name in names.items()}
    grid = replace(grid, subset=partial(_subset, data, dim, main.names if dim else keys))
    if unloaded := [variable for variable in originals.values() if not is_loaded(variable)]:
        sources = [each.encoding.get("source") for each in (data, *unloaded)]
        watch_backing(grid, [lazy_cells(variable) for variable in unloaded], sources)
    return grid


def _variables(data: Any) -> dict[Any, Any]:
    if isinstance(data, xarray.Dataset):
        return {key: array.variable for key, array in data.data_vars.items()}
    return {data.name or "values": data.variable}


def _attributes(data: Any) -> dict[Any, dict[str, Any]]:
    """For each variable, what is still to be decoded."""
    variables = _variables(data)
    shared = data.attrs if isinstance(data, xarray.Dataset) else {}
    found = {}
    for position, (key, variable) in enumerate(variables.items()):
        attributes = inherited(shared, position, len(variables)) | variable.attrs
        is_raster = any(name in attributes for name in RASTER_ATTRIBUTES)
        found[key] = attributes | (unpacked_codes(str(key), attributes, variable.encoding) if is_raster else {})
    return found


def _cells(variable: Any) -> Any:
    if hasattr(lazy_cells(variable), "tocsr"):
        raise InputError(
            "The xarray object holds a sparse array. Give its .data if that is a matrix, or make it dense."
        )
    if not (variable.chunks or is_loaded(variable)):
        return OnDisk(variable, variable.shape, variable.dtype)
    return variable.data if variable.chunks else variable.values


def _subset(data: Any, dim: str | None, columns: Any, names: list[str]) -> Any:
    """`columns` lists the features along `dim`, or else has each column's key in the dataset."""
    attributes = _attributes(data)
    variables = {key: _decoded_variable(str(key), each, attributes[key]) for key, each in _variables(data).items()}
    if isinstance(data, xarray.Dataset):
        data = data.assign(variables)
        data.attrs = _without(data.attrs, RASTER_ATTRIBUTES)
    elif (variable := variables.popitem()[1]) is not data.variable:
        data = xarray.DataArray(variable, coords=data.coords, name=data.name)
    if dim:
        return data.isel({dim: [columns.index(name) for name in names]})
    return data[[columns[name] for name in names]] if isinstance(data, xarray.Dataset) else data


def _decoded_variable(name: str, variable: Any, attributes: Mapping[str, Any]) -> Any:
    if not any(key in attributes for key in (*CF_ATTRIBUTES, *RASTER_ATTRIBUTES)):
        return variable
    cells = _cells(variable if is_loaded(variable) else variable.chunk())
    values = decoded(name, cells, tuple(map(str, variable.dims)), attributes)
    return xarray.Variable(variable.dims, values, _without(variable.attrs, (*CF_ATTRIBUTES, *RASTER_ATTRIBUTES)))


def _without(attributes: Mapping[str, Any], keys: tuple[str, ...]) -> dict[str, Any]:
    return {key: value for key, value in attributes.items() if key not in keys}
