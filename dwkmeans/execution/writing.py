"""Takes blocks to an output. The workers write wherever they reach it, and the client does where they do not.

Each block is a pair: what to write, and a summary. The summaries merge in the fixed tree, whoever writes.
"""

import logging
import uuid
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, Protocol

import numpy as np

from dwkmeans.execution.blocks import Blocks, slices
from dwkmeans.execution.scheduling import current_client
from dwkmeans.execution.tree import Merge, Tree, fold
from dwkmeans.storage.locations import Location

logger = logging.getLogger(__name__)


class Sink(Protocol):
    """Takes blocks in any order and on any machine. To put one again does no harm."""

    def put(self, rows: slice, value: Any, /) -> Any:
        """Returns what it cannot write without the blocks beside this one."""

    def merge(self, parts: Sequence[Any], /) -> Any: ...


def write_in_any_order(blocks: Blocks, sink: Sink, place: Location, merge: Merge, title: str) -> Any:
    """`place` is where the sink writes."""
    if current_client() and not _workers_reach(place):
        results = map(partial(_put, sink), blocks.stream(title), slices(blocks.edges), strict=True)
        return fold(partial(_merge_pairs, sink, merge), results)[1]
    return _write_in_tasks(blocks, sink, merge, title)


def write_in_order(blocks: Blocks, write: Callable[..., None], place: Location, merge: Merge, title: str) -> Any:
    """`write(place, tables)` takes the Arrow tables of all blocks."""
    if current_client() and _workers_reach(place):
        from dwkmeans.storage.parts import Parts

        (parts := Parts(_beside(place))).create()
        summary = _write_in_tasks(blocks, parts, merge, title)
        Blocks.hold([blocks.edges], blocks.edges[[0, -1]]).map(partial(_join, parts, write, place)).collect()
        parts.folder.remove()
        return summary
    summaries = Tree(merge)

    def tables() -> Iterator[Any]:
        for table, summary in blocks.stream(title):
            summaries.add(summary)
            yield table

    write(place, tables())
    return summaries.root()


def copy_records(records: Blocks, write: Callable[..., None], place: Location) -> None:
    """As `write_in_order`, of blocks that are Arrow tables alone."""
    write_in_order(records.map(_with_no_summary), write, place, any, "Copying")


def _with_no_summary(table: Any) -> tuple[Any, None]:
    return table, None


def _write_in_tasks(blocks: Blocks, sink: Sink, merge: Merge, title: str) -> Any:
    results = blocks.map(partial(_put, sink), Blocks.rows(blocks.edges))
    return results.reduce(partial(_merge_pairs, sink, merge), title)[1]


def _put(sink: Sink, block: tuple[Any, Any], rows: slice) -> tuple[Any, Any]:
    return sink.put(rows, block[0]), block[1]


def _merge_pairs(sink: Sink, merge: Merge, parts: Sequence[tuple[Any, Any]]) -> tuple[Any, Any]:
    unwritten, summaries = zip(*parts, strict=True)
    return sink.merge(unwritten), merge(summaries)


def _join(parts: Any, write: Callable[..., None], place: Location, edges: np.ndarray) -> None:
    write(place, parts.tables(slices(edges)))


def _beside(place: Location) -> Location:
    return place.parent / f".{uuid.uuid4().hex}"


def _workers_reach(place: Location) -> bool:
    """Whether each of them sees a file of ours beside the output, and can add one."""
    client, probe = current_client(), _beside(place)
    assert client
    (probe / "client").write(b"")
    try:
        answers = client.run(_can_write, probe, on_error="return")
    finally:
        probe.remove()
    do_reach = bool(answers) and all(answer is True for answer in answers.values())
    if not do_reach:
        logger.info("Not every worker can write to the output, so the rows go through this process")
    return do_reach


def _can_write(probe: Location) -> bool:
    if is_seen := (probe / "client").exists():
        (probe / uuid.uuid4().hex).write(b"")
    return is_seen
