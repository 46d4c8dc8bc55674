"""Chooses where the blocks of a source begin, from its stored chunks and the memory that a block may take."""

import logging
import math
from collections.abc import Sequence

import numpy as np

from dwkmeans.execution.memory import BlockSize
from dwkmeans.sources.rows import Chunking, Chunks, CompressedChunks
from dwkmeans.sources.source import Source

logger = logging.getLogger(__name__)

#: Decoding a chunk more often than this in one pass earns a warning.
MOST_DECODINGS = 2


def plan_blocks(source: Source, names: Sequence[str], size: BlockSize) -> np.ndarray:
    """The row at which each block starts, then the number of rows."""
    for array in source.unsized_arrays():
        array.compute_chunk_sizes()
    chunking = source.chunking(names)
    if chunking.fixed_edges is not None:
        return chunking.fixed_edges
    if not chunking.n_rows:
        return np.zeros(1, int)
    if chunking.stored_bytes is not None:
        return size.by_stored_cells(chunking.stored_bytes)
    return _follow(chunking, size.aim(chunking.n_rows), size)


def _follow(chunking: Chunking, aim: int, size: BlockSize) -> np.ndarray:
    step = chunking.slice_rows
    # Where a chunk spans several slices, a block within one would decode it again for each.
    is_free = all(_longest(chunks) <= step for chunks in chunking.chunks)
    if chunking.within_slice and step > (size.rows if is_free else size.most_rows):
        starts = _follow(chunking.within_slice, aim, size)[:-1] + np.arange(0, chunking.n_rows, step)[:, None]
        return np.append(starts, chunking.n_rows)
    if not chunking.chunks:
        return size.split(chunking.n_rows, aim, step)
    stored_edges = [_edges(chunks, chunking.n_rows, size) for chunks in chunking.chunks]
    return size.plan(min(stored_edges, key=len), aim, step)


def _longest(chunks: Chunks) -> int:
    return chunks.rows if isinstance(chunks, CompressedChunks) else np.diff(chunks).max()


def _edges(chunks: Chunks, n_rows: int, size: BlockSize) -> np.ndarray:
    if not isinstance(chunks, CompressedChunks):
        return chunks
    size.check_chunk(chunks.decoded_bytes, chunks.array_name)
    step = chunks.shard_rows if chunks.shard_rows <= size.rows else chunks.rows
    decodings = math.ceil(min(step, n_rows) / size.most_rows)
    if decodings > MOST_DECODINGS:
        logger.warning(
            "The chunks of %s are so long that each is decoded %d times in a pass. "
            "`dwkmeans convert` rewrites it in chunks that are read once.", chunks.array_name, decodings,
        )  # fmt: skip
    return np.append(np.arange(0, n_rows, step), n_rows)
