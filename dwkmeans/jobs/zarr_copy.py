"""Copies columns into a Zarr store, with every value as it was."""

from collections.abc import Sequence
from functools import partial
from operator import itemgetter
from typing import Any

import numpy as np

from dwkmeans.execution.blocks import Blocks
from dwkmeans.execution.writing import copy_records, write_in_any_order
from dwkmeans.jobs.inputs import Input
from dwkmeans.model.schema import Kind
from dwkmeans.sources.numbers import is_text
from dwkmeans.storage.locations import Location
from dwkmeans.storage.zarr_output import create_matrix, write_group

LARGEST_EXACT = 2.0**53


def copy_to_zarr(data: Input, names: list[str], keep: Sequence[str], edges: np.ndarray, place: Location) -> None:
    """As one array of floats where that is exact, and otherwise as a group with an array for each column."""
    order, n_rows = [*(name for name in keep if name not in names), *names], int(edges[-1])
    if all(column.dtype is not None and column.kind is Kind.NUMBER for column in data.readings(order)):
        blocks = _as_floats(data, order, names, edges)
        if all(blocks.middle().map(itemgetter(1)).collect()):  # one block nearly always tells, and spares a pass
            matrix = create_matrix(place, n_rows, order, data.dtype(order))
            if write_in_any_order(blocks, matrix, place, all, "Copying"):
                return
            place.remove()
    categories = [column.name for column in data.readings(names) if column.kind is Kind.CATEGORY]
    copy_records(data.records(names, keep, edges), partial(write_group, n_rows=n_rows, categories=categories), place)


def _as_floats(data: Input, order: list[str], names: list[str], edges: np.ndarray) -> Blocks:
    """Each with whether it is exact."""
    columns = data.readings(order)
    blocks = data.values(names, edges, data.dtype(order))
    whole = np.flatnonzero([not column.stored_as_float for column in columns])
    # A kept column is copied as it is: no missing code is blanked in it.
    kept = [data.kept(order[: -len(names)], edges)] if len(order) > len(names) else []
    return blocks.map(partial(_with_exactness, whole), *kept)


def _with_exactness(whole: np.ndarray, values: np.ndarray, kept: Any = None) -> tuple[list[np.ndarray], bool]:
    """A kept column of text, such as the id 007, is never exact."""
    columns = kept.columns if kept else []
    if columns:
        numbers = [
            np.zeros(len(values)) if is_text(each.type) else np.asarray(each.cast("double", safe=False))
            for each in columns
        ]
        values = np.column_stack([*numbers, values]).astype(values.dtype)
    has_text = any(is_text(each.type) for each in columns)
    return [values], not has_text and not (np.abs(values[:, whole]) >= LARGEST_EXACT).any()
