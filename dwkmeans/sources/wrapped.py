"""A source that adds columns to another."""

from typing import Any

import numpy as np
from scipy import sparse

from dwkmeans.model.sparse_rows import SparseRows
from dwkmeans.scan.block import Block
from dwkmeans.sources.source import Source
from dwkmeans.storage.locations import Location


class Wrapped(Source):
    """Whatever a subclass does not change is the inner source's."""

    def __init__(self, inner: Source) -> None:
        self.inner = inner
        for name in (
            "names",
            "named",
            "lazy",
            "tabular",
            "worth_caching",
            "index",
            "watch",
            "is_sparse",
            "stored_per_row",
        ):
            setattr(self, name, getattr(inner, name))

    def fingerprint(self) -> str:
        return self.inner.fingerprint()

    def unsized_arrays(self) -> list[Any]:
        return self.inner.unsized_arrays()

    def origins(self, rows: slice) -> list[tuple[str, slice]]:
        return self.inner.origins(rows)

    def places(self) -> list[Location]:
        return self.inner.places()

    def facts(self) -> dict[str, str]:
        return self.inner.facts()


def interleaved(is_second: np.ndarray, first: Block, second: Block) -> Block:
    """The columns of two blocks of the same rows, as `is_second` mixes them. Only the first may be sparse."""
    firsts, seconds = np.flatnonzero(~is_second), np.flatnonzero(is_second)
    dictionaries = {
        int(places[at]): texts
        for places, block in ((firsts, first), (seconds, second))
        for at, texts in block.dictionaries.items()
    }
    if isinstance(first.values, SparseRows):
        own = first.values.matrix
        columns = own.indices if not is_second[: len(firsts)].any() else firsts[own.indices].astype(own.indices.dtype)
        matrix = sparse.csr_array((own.data, columns, own.indptr), (own.shape[0], len(is_second)))
        return Block(SparseRows(matrix, seconds, second.values), None, dictionaries)
    values = np.empty((len(first.values), len(is_second)), first.values.dtype)
    values[:, firsts], values[:, seconds] = first.values, second.values
    return Block(values, None, dictionaries)


def with_columns(names: list[str], *parts: Any) -> Any:
    """Arrow tables of the same rows as one, with its columns in this order."""
    import pyarrow as pa

    columns = {name: part[name] for part in parts for name in part.column_names}
    return pa.table([columns[name] for name in names], names=names)
