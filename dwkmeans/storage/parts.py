"""A folder in which workers leave their blocks, for one of them to join into a file that must be written in order."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import pyarrow as pa

from dwkmeans.storage.locations import Location, out_of_reach

MARKER = "open"


@dataclass(frozen=True)
class Parts:
    folder: Location

    def create(self) -> None:
        (self.folder / MARKER).write(b"")

    def put(self, rows: slice, table: pa.Table) -> None:
        if not (self.folder / MARKER).exists():
            raise out_of_reach(self.folder)
        buffer = pa.BufferOutputStream()
        with pa.ipc.new_stream(buffer, table.schema, options=pa.ipc.IpcWriteOptions(compression="lz4")) as writer:
            writer.write_table(table)
        (self.folder / str(rows.start)).write(buffer.getvalue().to_pybytes())

    def merge(self, parts: Sequence[None]) -> None:
        """A block leaves nothing over."""

    def tables(self, blocks: Sequence[slice]) -> Iterator[pa.Table]:
        return (pa.ipc.open_stream((self.folder / str(rows.start)).read()).read_all() for rows in blocks)
