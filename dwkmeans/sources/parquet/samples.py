"""The cells from which the kind of a column of text is told."""

from collections.abc import Sequence
from functools import cached_property
from itertools import batched, pairwise

import numpy as np
import pyarrow as pa

from dwkmeans.sources.numbers import is_bytes, is_text, some_cells
from dwkmeans.sources.parquet.part import Part

SAMPLED_ROWS = 200_000  # of one row group
CELLS_PER_READ = 2_000_000


class Samples:
    """Neighbouring columns are read together, since each read costs in proportion to the width of the whole table."""

    def __init__(self, parts: Sequence[Part], types: dict[str, pa.DataType]) -> None:
        self._parts, self._types = parts, types
        self._batch: tuple[str, ...] = ()
        self._held: dict[tuple[int, int], dict[str, pa.ChunkedArray]] = {}

    def cells(self, name: str) -> pa.Array:
        """From the start, middle and end of the table, and from further on if those are empty."""
        if self._batches[name] is not self._batch:
            self._batch, self._held = self._batches[name], {}
        groups, found = groups_with(self._parts, name), [pa.array([], pa.large_string())]
        order = [0, len(groups) // 2, len(groups) - 1, *range(len(groups))] if groups else []
        for tried, at in enumerate(dict.fromkeys(order)):
            if tried >= 3 and any(map(len, found)):
                break
            part, rows = groups[at]
            if tried >= 3:
                found.append(some_cells(_head(part, [name], rows)[name]))
                continue
            if (key := (id(part), rows.start)) not in self._held:
                self._held[key] = _head(part, [each for each in self._batch if _has(part, each)], rows)
            found.append(some_cells(self._held[key][name]))
        return pa.concat_arrays(found)

    @cached_property
    def _batches(self) -> dict[str, tuple[str, ...]]:
        longest = max(np.diff(part.group_edges).max(initial=1) for part in self._parts)
        size = CELLS_PER_READ // min(int(longest), SAMPLED_ROWS)
        texts = (name for name, kind in self._types.items() if _holds_text(kind))
        return {name: batch for batch in batched(texts, size, strict=False) for name in batch}


def groups_with(parts: Sequence[Part], name: str) -> list[tuple[Part, slice]]:
    """The row groups that have this column."""
    own = (part for part in parts if _has(part, name))
    return [(part, slice(*rows)) for part in own for rows in pairwise(part.group_edges.tolist()) if rows[0] < rows[1]]


def _has(part: Part, name: str) -> bool:
    return name in part.stored or name in part.constants


def _holds_text(kind: pa.DataType) -> bool:
    return _holds_text(kind.value_type) if pa.types.is_dictionary(kind) else is_text(kind) or is_bytes(kind)


def _head(part: Part, names: list[str], rows: slice) -> dict[str, pa.ChunkedArray]:
    columns = part.read(names, slice(rows.start, min(rows.stop, rows.start + SAMPLED_ROWS)))
    return dict(zip(names, columns, strict=True))
