"""Parquet with row groups that are far larger than a block.

A read must decode a row group from its start. So the columns in use are copied once, in pieces that can be read alone.
"""

import contextlib
import logging
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from uuid import uuid4

import numpy as np
import pyarrow as pa

from dwkmeans.sources.parquet.part import Part
from dwkmeans.sources.spool import Spool

logger = logging.getLogger(__name__)

LONG_GROUP_BYTES, PIECE_BYTES = 256 << 20, 8 << 20
#: A table with more is read in place: it keeps many workers busy, and one process would take long to copy it.
MOST_LONG_GROUPS = 16
FEWEST_PIECE_ROWS = 256


@dataclass(frozen=True)
class LongPart(Part):
    copies: dict[Spool, list[str]] = field(default_factory=dict)  # and the stored columns that each holds

    @property
    def piece_rows(self) -> int:
        return max(PIECE_BYTES * self.n_rows // sum(self.group_bytes), FEWEST_PIECE_ROWS)

    @property
    def chunk_edges(self) -> np.ndarray:
        return np.append(np.arange(0, self.n_rows, self.piece_rows), self.n_rows)

    def with_copy(self, names: Sequence[str], folder: Path) -> LongPart:
        """Of those of the columns that have none yet."""
        copied = {name for own in self.copies.values() for name in own}
        stored = [self.stored[name] for name in names if name in self.stored and self.stored[name] not in copied]
        if not stored:
            return self
        if shutil.disk_usage(folder).free < 2 * sum(self.group_bytes) * len(stored) / len(self.stored):
            logger.warning(
                "%s has no room for a copy of the long row groups of %s, which slows each pass.", folder, self.title
            )
            return self
        logger.info("Copying the long row groups of %s in pieces", self.title)
        spool = Spool.append(folder / f"{uuid4().hex}.arrow", self.batches(stored, self.piece_rows))
        return replace(self, copies=self.copies | {spool: stored})

    def _read(self, stored: list[str], rows: slice, coded: list[str]) -> pa.Table:
        columns: dict[str, pa.ChunkedArray] = {}
        wanted = set(stored)
        with contextlib.suppress(FileNotFoundError, PermissionError):  # a worker elsewhere sees only the original
            self._check_unchanged()
            for spool, names in self.copies.items():
                if own := [name for name in names if name in wanted]:
                    columns |= zip(own, spool.read(own, rows).columns, strict=True)
        return pa.table(columns) if columns.keys() == wanted else super()._read(stored, rows, [])


def with_long_parts(parts: list[Part]) -> list[Part]:
    counts = [sum(size > LONG_GROUP_BYTES for size in part.group_bytes) for part in parts]
    if sum(counts) > MOST_LONG_GROUPS:
        return parts
    return [LongPart(**vars(part)) if count else part for part, count in zip(parts, counts, strict=True)]
