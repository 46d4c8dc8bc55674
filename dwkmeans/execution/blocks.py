"""A lazy sequence of row blocks. One task reads a span of them in turn, and does all that is mapped over each."""

import itertools
import uuid
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from dask.task_spec import DataNode, Task, TaskRef
from dask.typing import Key
from numpy.typing import DTypeLike

from dwkmeans.errors import ClusterError
from dwkmeans.execution.progress import Progress
from dwkmeans.execution.scheduling import compute, current_client, thread_count
from dwkmeans.execution.tree import FAN_IN, Merge, fold, span_length

if TYPE_CHECKING:
    import dask.array as da

#: Enough for threads to end together. A cluster gets more, since it may grow during a pass.
SPANS_PER_THREAD, FEWEST_SPANS_ON_CLUSTER = 8, 32

#: From the numbers of some blocks to one Dask expression, whose value yields those blocks.
Span = Callable[[slice], Any]


@dataclass(frozen=True)
class Blocks:
    span: Span
    edges: np.ndarray  # (blocks + 1,) the row at which each block starts, then the end
    graph: Mapping[Key, Any] = field(default_factory=dict)  # what the expressions refer to
    row_bytes: int = 0  # for progress
    self_contained: bool = True  # whether an expression reads or holds its own data, and so may run on any worker
    guard: Callable[[], None] | None = None  # raises if the stored input has changed

    def __len__(self) -> int:
        return len(self.edges) - 1

    @staticmethod
    def rows(edges: np.ndarray) -> Blocks:
        """Each is the slice of its rows."""
        return Blocks(lambda part: Task(None, slices, edges[part.start : part.stop + 1]), edges)

    @staticmethod
    def read(reader: Callable[[slice], Any], edges: np.ndarray) -> Blocks:
        return Blocks.rows(edges).map(reader)

    @staticmethod
    def hold(values: Any, edges: np.ndarray) -> Blocks:
        """Blocks that are in memory already, in anything that can be sliced. Nothing is copied or hashed."""
        return Blocks(lambda part: DataNode(None, values[part]), edges)

    @staticmethod
    def of_collection(collection: Any, edges: np.ndarray) -> Blocks:
        """The chunks of a Dask array that is split along one axis, or the partitions of a Dask DataFrame."""
        return Blocks.of_delayed(list(np.array(collection.to_delayed(), dtype=object).ravel()), edges)

    @staticmethod
    def of_delayed(parts: Sequence[Any], edges: np.ndarray) -> Blocks:
        """The parts must share one graph, as those of one collection do."""
        references = [TaskRef(part.key) for part in parts]
        return Blocks(_referring_to(references), edges, dict(parts[0].__dask_graph__()), self_contained=False)

    def map(self, function: Callable[..., Any], *others: Any) -> Blocks:
        """`function(block, *others[i])` for each block. The function is sent to each worker once."""
        key = _fresh("function")
        columns = [self, *(each if isinstance(each, Blocks) else Blocks.hold(each, self.edges) for each in others)]
        graph = {name: node for column in columns for name, node in column.graph.items()}
        return replace(
            self,
            span=lambda part: Task(None, _each, TaskRef(key), *(column.span(part) for column in columns)),
            graph=graph | {key: DataNode(key, function)},
            self_contained=all(column.self_contained for column in columns),
        )

    def reduce(self, merge: Merge, title: str) -> Any:
        """Each task folds a whole branch of the tree, so the tasks follow the threads and not the blocks."""
        fewest = max(SPANS_PER_THREAD * thread_count(), FEWEST_SPANS_ON_CLUSTER if current_client() else 0)
        length = span_length(len(self), fewest) if self.self_contained else 1
        key = _fresh("function")
        branches = [Task(None, fold, TaskRef(key), self.span(part)) for part in self._parts(length)]
        graph, leaves = self._named("scan", branches)
        graph[key], keys = DataNode(key, merge), leaves
        while len(keys) > 1:
            groups = itertools.batched(map(TaskRef, keys), FAN_IN, strict=False)
            merges, keys = self._named(
                "merge", [Task(None, fold, TaskRef(key), Task(None, _listed, *each)) for each in groups]
            )
            graph |= merges
        with self._guarded():
            return compute(graph, keys, self._progress(title) if title else None, leaves)[0]

    def collect(self, title: str = "") -> list[Any]:
        graph, keys = self._tasks("collect")
        with self._guarded():
            return compute(graph, keys, self._progress(title) if title else None, keys)

    def middle(self) -> Blocks:
        """Only the block in the middle."""
        at = len(self) // 2
        return replace(
            self, span=lambda _: self.span(slice(at, at + 1)), edges=self.edges[at : at + 2] - self.edges[at]
        )

    @contextmanager
    def with_middle_kept(self) -> Iterator[tuple[Blocks, Blocks]]:
        """All the blocks, and the middle one alone. It is read once for both."""
        at = len(self) // 2

        def span(part: slice) -> Any:
            if not part.start <= at < part.stop:
                return self.span(part)
            pieces = self.span(slice(part.start, at)), middle.span(slice(0, 1)), self.span(slice(at + 1, part.stop))
            return Task(None, itertools.chain, *pieces)

        with self.middle().kept() as middle:
            yield replace(self, span=span), middle

    def stream(self, title: str) -> Iterator[Any]:
        """Each block in order, with a few ahead in the making."""
        progress = self._progress(title)
        batches = itertools.batched(self._parts(1), min(thread_count(), 32), strict=False)
        ahead: deque[Future[list[Any]]] = deque()
        done = 0
        progress.report(done)
        with self._guarded(), ThreadPoolExecutor(2) as pool:
            while done < len(self):
                while len(ahead) < 2 and (batch := next(batches, None)):
                    ahead.append(pool.submit(compute, *self._named("stream", [*map(self._one, batch)])))
                for value in ahead.popleft().result():
                    yield value
                    done += 1
                    progress.report(done)

    @contextmanager
    def kept(self, title: str = "") -> Iterator[Blocks]:
        """The same blocks, held in memory until the context ends. A cluster can make a lost one again."""
        client = current_client()
        held = client.get(*self._tasks("block"), sync=False) if client else self.collect(title)
        try:
            span = _referring_to(held) if client else Blocks.hold(held, self.edges).span
            yield replace(self, span=span, graph={}, self_contained=not client)
        finally:
            for future in held if client else ():
                future.release()
            held.clear()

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
        graph = {**self.graph, key: Task(key, self.guard)}
        return replace(self, span=lambda part: Task(None, _second, TaskRef(key), self.span(part)), graph=graph)

    def _parts(self, length: int) -> list[slice]:
        return slices(np.append(np.arange(0, len(self), length), len(self)))

    def _one(self, part: slice) -> Task:
        return Task(None, _only, self.span(part))

    def _tasks(self, purpose: str, *suffix: int) -> tuple[dict[Key, Any], list[Any]]:
        """One for each block."""
        return self._named(purpose, [*map(self._one, self._parts(1))], *suffix)

    def _named(self, purpose: str, nodes: Sequence[Task], *suffix: int) -> tuple[dict[Key, Any], list[Any]]:
        name = _fresh(purpose)
        tasks: dict[Key, Any] = {
            (key := (name, i, *suffix)): Task(key, node.func, *node.args) for i, node in enumerate(nodes)
        }
        return {**self.graph, **tasks}, list(tasks)

    def _progress(self, title: str) -> Progress:
        return Progress(title, 0, len(self), int(self.edges[-1]) * self.row_bytes)


def slices(edges: np.ndarray) -> list[slice]:
    return [slice(start, stop) for start, stop in itertools.pairwise(edges.tolist())]


def _fresh(purpose: str) -> str:
    """A name from the content would let a cluster answer from an earlier state of a rewritten store."""
    return f"dwkmeans-{purpose}-{uuid.uuid4().hex}"


def _referring_to(results: Sequence[Any]) -> Span:
    return lambda part: Task(None, _listed, *results[part])


def _listed(*values: Any) -> Sequence[Any]:
    return values


def _each(function: Callable[..., Any], *columns: Iterable[Any]) -> Iterator[Any]:
    """Lazy, so that a span holds one block at a time."""
    return map(partial(_call, function), *columns, strict=True)


def _call(function: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return function(*arguments)
    except StopIteration as error:  # it would pass for the end of the span, and lose the other blocks
        raise RuntimeError(f"{function!r} raised StopIteration") from error


def _only(span: Iterable[Any]) -> Any:
    (block,) = span
    return block


def _numbered(frame: Any, start: int) -> Any:
    return frame.set_axis(range(start, start + len(frame)))


def _second(_: None, value: Any) -> Any:
    return value
