"""Rows in a temporary file, in Arrow's own layout, which costs next to nothing for each column or piece."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from dwkmeans.sources.scratch import OWNER_ONLY


@dataclass(frozen=True, eq=False)
class Spool:
    path: Path  # which other spools may share
    edges: np.ndarray  # the row at which each piece starts, then the number of rows
    offsets: np.ndarray  # the same in bytes

    @staticmethod
    def append(path: Path, pieces: Iterable[pa.Table | pa.RecordBatch]) -> Spool:
        """Each piece is a stream of its own, so that it has its own dictionaries and can be read alone."""
        path.touch(OWNER_ONLY)
        with path.open("ab") as file:
            edges, offsets = [0], [file.tell()]
            try:
                for piece in pieces:
                    with pa.ipc.new_stream(file, piece.schema) as stream:
                        stream.write(piece)
                    edges.append(edges[-1] + len(piece))
                    offsets.append(file.tell())
            except Exception:
                file.truncate(offsets[0])  # the caller may need the room for a second try
                raise
        return Spool(path, np.array(edges), np.array(offsets))

    def read(self, names: Sequence[str], rows: slice) -> pa.Table:
        first, end = covering(self.edges, rows)
        with pa.OSFile(str(self.path)) as file:
            pieces = [self._piece(file, at).select(names) for at in range(first, end)]
        return pa.concat_tables(pieces).slice(rows.start - self.edges[first], rows.stop - rows.start)

    def _piece(self, file: pa.NativeFile, at: int) -> pa.Table:
        file.seek(self.offsets[at])
        return pa.ipc.open_stream(file).read_all()


def covering(edges: np.ndarray, rows: slice) -> tuple[int, int]:
    """The first piece that holds any of these rows, and the one after the last."""
    return int(edges.searchsorted(rows.start, "right")) - 1, int(edges.searchsorted(rows.stop))
