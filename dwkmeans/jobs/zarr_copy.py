"""Copies columns into a Zarr store, with every value as it was."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from dwkmeans.jobs.inputs import Input
from dwkmeans.model.schema import Kind
from dwkmeans.sources.numbers import is_text
from dwkmeans.storage.locations import Location
from dwkmeans.storage.zarr_output import write_group, write_matrix

LARGEST_EXACT = 2.0**53


class _NotExact(Exception):
    """One array of floats would change some value."""


def copy_to_zarr(data: Input, names: list[str], keep: Sequence[str], edges: np.ndarray, place: Location) -> None:
    """As one array of floats where that is exact, and otherwise as a group with an array for each column."""
    order, n_rows = [*(name for name in keep if name not in names), *names], int(edges[-1])
    try:
        write_matrix(place, _exact_blocks(data, order, names, edges), n_rows, order, data.dtype(order))
    except _NotExact:
        place.remove()
        categories = [column.name for column in data.readings(names) if column.kind is Kind.CATEGORY]
        write_group(place, data.records(names, keep, edges).stream("Copying"), n_rows, categories)


def _exact_blocks(data: Input, order: list[str], names: list[str], edges: np.ndarray) -> Iterator[np.ndarray]:
    columns = data.readings(order)
    kept = [column.name for column in columns if column.name not in names]
    if any(column.dtype is None or column.kind is not Kind.NUMBER for column in columns):
        raise _NotExact
    is_float = np.array([column.stored_as_float for column in columns])
    blocks = data.values(names, edges, data.dtype(order))
    if kept:  # a kept column is copied as it is: no missing code is blanked in it
        blocks = blocks.map(_beside, data.kept(kept, edges))
    for block, is_exact in blocks.map(partial(_with_exactness, np.flatnonzero(~is_float))).stream("Copying"):
        if not is_exact:
            raise _NotExact
        yield block


def _beside(values: np.ndarray, kept: Any) -> np.ndarray | None:
    """None where a kept column is text, such as the id 007."""
    if any(is_text(column.type) for column in kept.columns):
        return None
    columns = [np.asarray(column.cast("double", safe=False)) for column in kept.columns]
    return np.column_stack([*columns, values]).astype(values.dtype)


def _with_exactness(whole: np.ndarray, block: np.ndarray | None) -> tuple[np.ndarray | None, bool]:
    return block, block is not None and not (np.abs(block[:, whole]) >= LARGEST_EXACT).any()
