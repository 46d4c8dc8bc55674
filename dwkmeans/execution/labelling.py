"""Labels all rows of an input. The labels are lazy if the input is."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from dwkmeans.execution.blocks import Blocks
from dwkmeans.scan.block import Block
from dwkmeans.sources.missing_codes import blank_block
from dwkmeans.sources.rows import UserChunks
from dwkmeans.sources.source import Source

Label = Callable[[Block], np.ndarray]


def label_blocks(source: Source, blocks: Blocks, label: Label) -> Any:
    labels = blocks.map(label)
    flat = labels.to_dask(np.int32) if source.lazy else np.concatenate(labels.collect("Labels"))
    return source.wrap_labels(flat)


def label_user_chunks(chunks: UserChunks, codes: np.ndarray | None, label: Label) -> Any:
    """The result lines up with the user's collection, and no row needs to be counted for it."""
    label_chunk = partial(_label_chunk, chunks.convert, codes, label)
    if hasattr(chunks.collection, "map_partitions"):
        return chunks.collection.map_partitions(partial(_as_series, label_chunk), meta=("cluster", "int32"))
    return chunks.collection.map_blocks(label_chunk, drop_axis=1, meta=np.empty(0, np.int32))


def _label_chunk(convert: Callable[[Any], Block], codes: np.ndarray | None, label: Label, chunk: Any) -> np.ndarray:
    return label(blank_block(codes, convert(chunk)))


def _as_series(label_chunk: Callable[[Any], np.ndarray], partition: Any) -> Any:
    import pandas as pd

    return pd.Series(label_chunk(partition), index=partition.index, name="cluster")
