"""Makes blocks of the rows that a source describes."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from dwkmeans.errors import InputError
from dwkmeans.execution.blocks import Blocks, slices
from dwkmeans.scan.block import Block
from dwkmeans.sources.columns import SourceColumn
from dwkmeans.sources.missing_codes import blank_block
from dwkmeans.sources.rows import Converted, InDask, InMemory, InStorage, Rows
from dwkmeans.sources.source import Source


def read_blocks(
    source: Source, columns: Sequence[SourceColumn], dtype: np.dtype, edges: np.ndarray, codes: np.ndarray | None
) -> Blocks:
    """Of `Block`, with NaN for a missing cell and for each of the missing `codes`."""
    blocks = _blocks(source.blocks(columns, dtype), edges).map(_of_length, np.diff(edges))
    if codes is not None:
        blocks = blocks.map(partial(blank_block, codes))
    return replace(_guarded(blocks, source), row_bytes=len(columns) * dtype.itemsize)


def read_records(source: Source, names: Sequence[str], edges: np.ndarray) -> Blocks:
    """Arrow tables of the columns as they are stored."""
    return _guarded(_blocks(source.records(names), edges), source)


def _blocks(rows: Rows, edges: np.ndarray) -> Blocks:
    match rows:
        case InStorage(read):
            return Blocks.read(read, edges)
        case InMemory(view):
            return Blocks.hold([view(block) for block in slices(edges)], edges)
        case InDask(split):
            return Blocks.of_delayed(split(edges), edges)
        case Converted(convert, parts):
            first, *others = (_blocks(part, edges) for part in parts)
            return first.map(convert, *others)


def _guarded(blocks: Blocks, source: Source) -> Blocks:
    return replace(blocks, guard=source.watch.check) if source.watch else blocks


def _of_length(block: Block, length: int) -> Block:
    if len(block.values) != length:
        raise InputError(
            f"A block had {length} rows and now has {len(block.values)}. The input must not change during a job."
        )
    return block
