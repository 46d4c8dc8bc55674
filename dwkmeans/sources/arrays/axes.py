"""Which axis of an array holds the features."""

import re
from collections.abc import Sequence

from dwkmeans.errors import InputError

FEATURE_DIMS = {"band", "channel", "column", "feature", "variable", "wavelength"}
HOW = "with --feature-dim (in Python, open_table(..., feature_dim=...))"

FeatureDim = str | int | None


def likely_feature_axes(dims: Sequence[str]) -> list[int]:
    return [axis for axis, dim in enumerate(dims) if dim.lower().removesuffix("s") in FEATURE_DIMS]


def feature_axis(shape: tuple[int, ...], dims: Sequence[str], given: FeatureDim) -> int:
    """`given` is a name or an axis number, which the command line gives as text. `dims` may be empty."""
    rank = len(shape)
    if given is None or given == "":
        likely = likely_feature_axes(dims)
        if len(likely) == 1 or rank == 2:
            return likely[0] if len(likely) == 1 else 1
    elif given in dims:
        return dims.index(given)
    elif re.fullmatch(r"-?[0-9]+", str(given)) and -rank <= int(given) < rank:
        return int(given) % rank
    if dims:
        unknown = "" if given is None else f"There is no dimension {given!r}. "
        raise InputError(f"{unknown}Say which of the dimensions {', '.join(dims)} holds the features, {HOW}.")
    found = "Expected a 2D array of rows by columns" if given is None else f"There is no axis {given!r}"
    raise InputError(
        f"{found}: the array has shape {shape} and no dimension names. "
        f"Say which axis holds the features, as a number from 0 to {rank - 1}, {HOW}."
    )
