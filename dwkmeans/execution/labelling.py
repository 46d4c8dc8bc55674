"""Labels all rows of an input. The labels are lazy if the input is."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from dwkmeans.execution.blocks import Blocks
from dwkmeans.scan.block import Block
from dwkmeans.scan.judge import Judge, Verdicts
from dwkmeans.sources.rows import UserChunks
from dwkmeans.sources.source import Source

Label = Callable[[Block], np.ndarray]


def label_blocks(source: Source, blocks: Blocks, label: Label) -> Any:
    labels = blocks.map(label)
    flat = labels.to_dask(np.int32) if source.lazy else np.concatenate(labels.collect("Labels"))
    return source.wrap_labels(flat)


def label_user_chunks(chunks: UserChunks, label: Label) -> Any:
    """The result lines up with the user's collection, and no row needs to be counted for it."""
    label_chunk = partial(_label_chunk, chunks.convert, label)
    if hasattr(chunks.collection, "map_partitions"):
        return chunks.collection.map_partitions(partial(_as_series, label_chunk), meta=("cluster", "int32"))
    return chunks.collection.map_blocks(label_chunk, drop_axis=1, meta=np.empty(0, np.int32))


def _label_chunk(convert: Callable[[Any], Block], label: Callable[[Block], Any], chunk: Any) -> Any:
    return label(convert(chunk))


def _as_series(label_chunk: Callable[[Any], np.ndarray], partition: Any) -> Any:
    import pandas as pd

    return pd.Series(label_chunk(partition), index=partition.index, name="cluster")


def judge_blocks(source: Source, blocks: Blocks, judge: Judge, dtype: np.dtype) -> Any:
    """A frame with a row of verdicts for each row, under the input's own index if it has one."""
    verdicts = blocks.map(judge.verdicts)
    if source.lazy:
        return verdicts.map(_as_frame).to_dask_frame(_as_frame(Verdicts.none(dtype)))
    return _as_frame(Verdicts(*map(np.concatenate, zip(*verdicts.collect("Labels"), strict=True))), source.index)


def judge_partitions(chunks: UserChunks, judge: Judge, dtype: np.dtype) -> Any:
    """The same for a Dask DataFrame, whose partitions it lines up with."""
    judge_chunk = partial(_label_chunk, chunks.convert, judge.verdicts)
    return chunks.collection.map_partitions(
        partial(_judge_partition, judge_chunk), meta=_as_frame(Verdicts.none(dtype))
    )


def _judge_partition(judge_chunk: Callable[[Any], Verdicts], partition: Any) -> Any:
    return _as_frame(judge_chunk(partition), partition.index)


def _as_frame(verdicts: Verdicts, index: Any = None) -> Any:
    import pandas as pd

    return pd.DataFrame(verdicts._asdict(), index, copy=False)
