"""Arrays with named dimensions, from xarray or from a Zarr group, as tables."""

import math
from dataclasses import replace
from typing import Any, NamedTuple

from dwkmeans.core.errors import InputError
from dwkmeans.io.grid import Grid, Layout, Stored, Variable, open_matrix
from dwkmeans.io.source import Column, unique_names
from dwkmeans.io.views import Decoded, OnDisk, Transposed

FEATURE_DIMS = {"band", "channel", "column", "feature", "variable", "wavelength"}


class Labelled(NamedTuple):
    array: Any
    dims: tuple[str, ...]  # empty if they have no names


def open_xarray(data: Any, feature_dim: str | None) -> Grid:
    import xarray

    is_dataset = isinstance(data, xarray.Dataset)
    arrays = dict(data.data_vars) if is_dataset else {data.name or "values": data}
    arrays = dict(zip(unique_names(arrays), arrays.values(), strict=True))
    if any(array.chunks for array in arrays.values()):
        arrays = {name: array.chunk() for name, array in arrays.items()}
    variables = {name: Labelled(_cells(array.variable), tuple(map(str, array.dims))) for name, array in arrays.items()}
    grid = open_labelled(variables, data.coords, feature_dim)
    main, layout = grid.variables[0], grid.layout

    def subset(names: list[str]) -> Any:
        if main.axis is None:
            return data[[arrays[name].name for name in names]] if is_dataset else data
        (dim,) = set(_largest(variables).dims) - set(layout.dims if layout else ())
        return data.isel({dim: [main.names.index(name) for name in names]})

    return replace(grid, subset=subset)


def _cells(variable: Any) -> Any:
    if variable.chunks or variable._in_memory:
        decode = {"scale_factor", "add_offset", "_FillValue", "missing_value"} & set(variable.attrs)
        if decode:
            import xarray

            variable = xarray.decode_cf(xarray.Dataset({"cells": variable}), decode_times=False)["cells"]
        return variable.data if variable.chunks else variable.values
    return Decoded.if_packed(OnDisk(variable, variable.shape, variable.dtype), variable.attrs)


def open_labelled(arrays: dict[str, Labelled], coords: Any, feature_dim: str | None) -> Grid:
    """The largest arrays make the table: as one column each or, if there is one, along its feature dimension."""
    if not arrays:
        raise InputError("The dataset has no data variables.")
    main = _largest(arrays)
    arrays = {name: _turned(each, main.dims) for name, each in arrays.items()}
    alike = {
        name: each for name, each in arrays.items() if (each.array.shape, each.dims) == (main.array.shape, main.dims)
    }
    others = [
        Column(name, str(each.array.dtype), None, "another shape") for name, each in arrays.items() if name not in alike
    ]
    rank = len(main.array.shape)
    if len(alike) == 1 and rank > 1 and not main.dims:
        return replace(open_matrix(main.array), others=others)

    if len(alike) == 1 and rank > 1:
        dim = _feature_dim(main.dims, feature_dim)
        axis = main.dims.index(dim)
        labels = (
            [f"{dim}_{label}" if not isinstance(label, str) else label for label in coords[dim].values.tolist()]
            if dim in coords
            else None
        )
        variables = [Variable(main.array, unique_names(labels or range(main.array.shape[axis])), axis)]
        named = labels is not None
    elif feature_dim:
        raise InputError(
            f"feature_dim needs one array with that dimension, and here {', '.join(alike)} would each be a column. "
            "Give the path of one array, or leave the option out."
        )
    else:
        variables, dim, named = ([Variable(each.array, [name], None) for name, each in alike.items()], None, True)
    dims = tuple(each for each in main.dims if each != dim) or tuple(f"dim_{axis}" for axis in range(rank) if rank > 1)
    kept = {name: coord.variable for name, coord in coords.items() if set(coord.dims) <= set(dims)}
    others = [column for column in others if column.name not in variables[0].names]
    return Grid(variables, named, Layout(dims, kept) if dims else None, others)


def _largest(arrays: dict[str, Labelled]) -> Labelled:
    return max(arrays.values(), key=lambda each: math.prod(each.array.shape))


def _turned(labelled: Labelled, dims: tuple[str, ...]) -> Labelled:
    if labelled.dims == dims or set(labelled.dims) != set(dims):
        return labelled
    array, axes = labelled.array, [labelled.dims.index(dim) for dim in dims]
    return Labelled(Transposed(array, axes) if isinstance(array, Stored) else array.transpose(axes), dims)


def _feature_dim(dims: tuple[str, ...], given: str | None) -> str:
    if given in dims:
        return given
    likely = [dim for dim in dims if dim.lower().removesuffix("s") in FEATURE_DIMS]
    if not given and (len(likely) == 1 or len(dims) == 2):
        return likely[0] if len(likely) == 1 else dims[1]
    raise InputError(
        f"{f'There is no dimension {given!r}. ' if given else ''}Say which of the dimensions {', '.join(dims)} "
        "holds the features, with --feature-dim (in Python, open_table(..., feature_dim=...))."
    )
