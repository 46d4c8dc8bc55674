"""Arrays with named dimensions, from xarray or from a Zarr group, as tables."""

import math
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from dwkmeans.errors import InputError
from dwkmeans.model.schema import Reason
from dwkmeans.sources.arrays.axes import FeatureDim, feature_axis
from dwkmeans.sources.arrays.grid import Grid
from dwkmeans.sources.arrays.matrix import open_matrix
from dwkmeans.sources.arrays.variable import Stored, Variable
from dwkmeans.sources.arrays.views import Transposed
from dwkmeans.sources.columns import SourceColumn, is_number, kind_of
from dwkmeans.sources.names import unique_names
from dwkmeans.storage.layout import Layout


class Labelled(NamedTuple):
    array: Any
    dims: tuple[str, ...]  # empty if they have no names
    names: Sequence[str] | None = None  # of the features, where no coordinate gives them


def open_xarray(data: Any, feature_dim: FeatureDim) -> Grid:
    from dwkmeans.sources.arrays import xarray_input

    return xarray_input.open_xarray(data, feature_dim)


def open_labelled(
    arrays: dict[str, Labelled], coords: Any, feature_dim: FeatureDim, bounds: Collection[str] = ()
) -> Grid:
    """The largest arrays make the table: as one column each or, if there is one, along its feature dimension.

    The arrays in `bounds` hold the edges of a coordinate's cells, and are no data however large they are.
    """
    if not arrays:
        raise InputError("The dataset has no data variables.")

    def precedence(name: str) -> tuple[bool, bool, int]:
        array = arrays[name].array
        return name not in bounds, is_number(array.dtype) and bool(array.shape), math.prod(array.shape)

    main = arrays[max(arrays, key=precedence)]
    if not main.array.shape:
        raise InputError(f"Expected rows and columns, and found only the single values {', '.join(arrays)}.")
    arrays = {name: _turned(each, main.dims) for name, each in arrays.items()}
    alike = {
        name: each for name, each in arrays.items() if (each.array.shape, each.dims) == (main.array.shape, main.dims)
    }
    others = [
        SourceColumn(name, str(each.array.dtype), kind_of(each.array.dtype), reason=Reason.OTHER_SHAPE)
        for name, each in arrays.items()
        if name not in alike
    ]
    rank = len(main.array.shape)
    if len(alike) == 1 and rank > 1 and not main.dims:
        return replace(open_matrix(main.array, feature_dim=feature_dim), others=others)

    if len(alike) == 1 and rank > 1:
        axis = feature_axis(main.array.shape, main.dims, feature_dim)
        dim = main.dims[axis]
        labels = [_label(dim, each) for each in coords[dim].values.tolist()] if dim in coords else None
        if labels is None and main.names and len(main.names) == main.array.shape[axis]:
            labels = list(main.names)
        variables = [Variable(main.array, unique_names(labels or range(main.array.shape[axis])), axis)]
        named = labels is not None
    elif feature_dim not in (None, ""):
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


def _label(dim: str, value: Any) -> str:
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return value if isinstance(value, str) else f"{dim}_{value}"


def _turned(labelled: Labelled, dims: tuple[str, ...]) -> Labelled:
    if labelled.dims == dims or set(labelled.dims) != set(dims):
        return labelled
    array, axes = labelled.array, [labelled.dims.index(dim) for dim in dims]
    return Labelled(Transposed(array, axes) if isinstance(array, Stored) else array.transpose(axes), dims)
