"""A lazy sequence of row blocks. Reading a block and all that is mapped over it make one task."""

import uuid
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
from dask.task_spec import DataNode, Task, TaskRef
from dask.typing import Key
from numpy.typing import DTypeLike

from dwkmeans.errors import ClusterError
from dwkmeans.execution.memory import FAN_IN
from dwkmeans.execution.progress import Progress
from dwkmeans.execution.scheduling import compute, current_client, thread_count

if TYPE_CHECKING:
    import dask.array as da

#: One task reads and merges a whole branch of the tree, as long as that leaves this many for each thread.
SPANS_PER_THREAD = 8


@dataclass(frozen=True)
class Blocks:
    nodes: Sequence[Any]  # one Dask expression for each block
    edges: np.ndarray  # (blocks + 1,) the row at which each block starts, then the end
    graph: Mapping[Key, Any] = field(default_factory=dict)  # what the expressions refer to
    row_bytes: int = 0  # for progress
    self_contained: bool = False  # whether an expression reads its own data, and so may run on any worker
    guard: Callable[[], None] | None = None  # raises if the stored input has changed

    @staticmethod
    def read(reader: Callable[[slice], Any], edges: np.ndarray) -> Blocks:
        return Blocks(slices(edges), edges, self_contained=True).map(reader)

    @staticmethod
    def hold(values: Sequence[Any], edges: np.ndarray) -> Blocks:
        """Blocks that are in memory already. Nothing is copied or hashed."""
        return Blocks([DataNode(None, value) for value in values], edges)

    @staticmethod
    def of_collection(collection: Any, edges: np.ndarray) -> Blocks:
        """The chunks of a Dask array that is split along one axis, or the partitions of a Dask DataFrame."""
        return Blocks.of_delayed(list(np.array(collection.to_delayed(), dtype=object).ravel()), edges)

    @staticmethod
    def of_delayed(parts: Sequence[Any], edges: np.ndarray) -> Blocks:
        """The parts must share one graph, as those of one collection do."""
        return Blocks([TaskRef(part.key) for part in parts], edges, dict(parts[0].__dask_graph__()))

    def map(self, function: Callable[..., Any], *others: Blocks | Sequence[Any]) -> Blocks:
        """`function(block, *others[i])` for each block. The function is sent to each worker once."""
        key = _fresh("function")
        graph = {**self.graph, key: DataNode(key, function)}
        for other in others:
            graph.update(getattr(other, "graph", {}))
        columns = (self.nodes, *(getattr(other, "nodes", other) for other in others))
        nodes = [Task(None, _call, TaskRef(key), *arguments) for arguments in zip(*columns, strict=True)]
        self_contained = all(getattr(each, "self_contained", True) for each in (self, *others))
        return replace(self, nodes=nodes, graph=graph, self_contained=self_contained)

    def reduce(self, merge: Callable[[Sequence[Any]], Any], title: str) -> Any:
        """Merge the blocks in a fixed tree, so that no order of finishing changes a bit."""
        nodes, fewest = self.nodes, SPANS_PER_THREAD * thread_count()
        while self.self_contained and len(nodes) >= FAN_IN * fewest:
            nodes = _merges(merge, nodes)
        graph, leaves = replace(self, nodes=nodes)._tasks("scan")
        keys = leaves
        while len(keys) > 1:
            merges, keys = Blocks(_merges(merge, [*map(TaskRef, keys)]), self.edges)._tasks("merge")
            graph |= merges
        with self._guarded():
            return compute(graph, keys, self._progress(title), leaves)[0]

    def collect(self, title: str = "") -> list[Any]:
        graph, keys = self._tasks("collect")
        with self._guarded():
            return compute(graph, keys, self._progress(title) if title else None, keys)

    def middle(self) -> Blocks:
        """Only the block in the middle."""
        at = len(self.nodes) // 2
        return replace(self, nodes=self.nodes[at : at + 1], edges=self.edges[at : at + 2] - self.edges[at])

    def stream(self, title: str) -> Iterator[Any]:
        """Each block in order, with a few ahead in the making."""
        progress, size = self._progress(title), min(thread_count(), 32)
        batches = (replace(self, nodes=self.nodes[i : i + size]) for i in range(0, len(self.nodes), size))
        ahead: deque[Future[list[Any]]] = deque()
        done = 0
        progress.report(done)
        with self._guarded(), ThreadPoolExecutor(2) as pool:
            while done < len(self.nodes):
                while len(ahead) < 2 and (batch := next(batches, None)):
                    ahead.append(pool.submit(compute, *batch._tasks("stream")))
                for value in ahead.popleft().result():
                    yield value
                    done += 1
                    progress.report(done)

    @contextmanager
    def kept(self, title: str) -> Iterator[Blocks]:
        """The same blocks, held in memory until the context ends. A cluster can make a lost one again."""
        client = current_client()
        futures = client.get(*self._tasks("block"), sync=False) if client else []
        nodes = futures or [DataNode(None, value) for value in self.collect(title)]
        try:
            yield replace(self, nodes=nodes, graph={}, self_contained=False)
        finally:
            for future in futures:
                future.release()
            nodes.clear()

    def to_dask(self, dtype: DTypeLike, *width: int, meta: Any = None) -> da.Array:
        import dask.array as da

        graph, keys = self._after_guard()._tasks("array", *(0 for _ in width))
        chunks = (tuple(np.diff(self.edges).tolist()), *((size,) for size in width))
        return da.Array(graph, keys[0][0], chunks, meta=np.empty((0, *width), dtype) if meta is None else meta)

    def to_dask_frame(self, meta: Any) -> Any:
        """Of blocks that are pandas frames like `meta`. Its index counts the rows."""
        import dask.dataframe as dd

        *starts, end = self.edges.tolist()
        parts = self.map(_numbered, starts).to_dask(object).to_delayed(optimize_graph=False)
        return dd.from_delayed(list(parts), meta=meta, divisions=(*starts, end - 1))

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        """Checks after a pass, so that a change at any moment of it counts. A change also explains a failed read."""
        try:
            yield
        except Exception as error:
            is_explained = isinstance(error, OSError | ClusterError) or isinstance(error.__cause__, FileNotFoundError)
            if self.guard and not is_explained:
                self.guard()
            raise
        if self.guard:
            self.guard()

    def _after_guard(self) -> Blocks:
        """For a result that the caller computes later: no block is read before the input has been checked."""
        if not self.guard:
            return self
        key = _fresh("guard")
        nodes = [Task(None, _second, TaskRef(key), node) for node in self.nodes]
        return replace(self, nodes=nodes, graph={**self.graph, key: Task(key, self.guard)})

    def _tasks(self, purpose: str, *suffix: int) -> tuple[dict[Key, Any], list[Any]]:
        name = _fresh(purpose)
        tasks: dict[Key, Any] = {
            (key := (name, i, *suffix)): Task(key, _same, node) for i, node in enumerate(self.nodes)
        }
        return {**self.graph, **tasks}, list(tasks)

    def _progress(self, title: str) -> Progress:
        return Progress(title, 0, len(self.nodes), int(self.edges[-1]) * self.row_bytes)


def slices(edges: np.ndarray) -> list[slice]:
    return [slice(start, stop) for start, stop in pairwise(edges.tolist())]


def _fresh(purpose: str) -> str:
    """A name from the content would let a cluster answer from an earlier state of a rewritten store."""
    return f"dwkmeans-{purpose}-{uuid.uuid4().hex}"


def _call(function: Callable[..., Any], *arguments: Any) -> Any:
    return function(*arguments)


def _merges(merge: Callable[[Sequence[Any]], Any], nodes: Sequence[Any]) -> list[Task]:
    return [Task(None, _merge, merge, *nodes[start : start + FAN_IN]) for start in range(0, len(nodes), FAN_IN)]


def _merge(merge: Callable[[Sequence[Any]], Any], *parts: Any) -> Any:
    return merge(parts)


def _numbered(frame: Any, start: int) -> Any:
    return frame.set_axis(range(start, start + len(frame)))


def _same(value: Any) -> Any:
    return value


def _second(_: None, value: Any) -> Any:
    return value
