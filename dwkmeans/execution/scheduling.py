"""Runs a graph on the caller's Dask client, or on threads if there is none."""

import contextlib
import itertools
import sys
import time
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import CancelledError
from typing import TYPE_CHECKING, Any

import dask
import dask.threaded
from dask.callbacks import Callback
from dask.system import CPU_COUNT
from dask.typing import Key
from dask.utils import parse_timedelta

from dwkmeans.errors import ClusterError
from dwkmeans.execution.dask_internals import chosen_scheduler, forget_inherited_pools
from dwkmeans.execution.distributed_internals import forget_inherited_clients, is_inside_task
from dwkmeans.execution.forks import after_fork
from dwkmeans.execution.progress import Progress, is_watched

if TYPE_CHECKING:
    from distributed import Client

WORKER_TIMEOUT_KEY, WORKER_TIMEOUT = "dwkmeans.worker-timeout", "10 minutes"
POLL_SECONDS = 0.25
#: Progress on a cluster is read off this many blocks at most, since each costs the client a future.
MOST_WATCHED = 256


def _forget_parent() -> None:
    """Dask would wait for ever on the threads that a fork left behind, also to compute a lazy result."""
    forget_inherited_pools()
    forget_inherited_clients()


after_fork(_forget_parent)
_forget_parent()  # the fork may have come before this import


def _scheduler() -> Callable[..., Any]:
    if "distributed" not in sys.modules and not dask.config.get("scheduler", None):
        return dask.threaded.get  # asking Dask would import `distributed`, which takes half a second
    return chosen_scheduler() or dask.threaded.get


def current_client() -> Client | None:
    owner = getattr(_scheduler(), "__self__", None)
    return owner if hasattr(owner, "scheduler_info") else None


def thread_count() -> int:
    client = current_client()
    return max(sum(client.nthreads().values()), 1) if client else dask.config.get("num_workers", None) or CPU_COUNT


def compute(
    graph: Mapping[Key, Any], keys: list[Key], progress: Progress | None = None, per_block: Sequence[Key] = ()
) -> list[Any]:
    """The values of `keys`. `per_block` has the tasks whose ends make up the progress."""
    progress = progress if is_watched() else None
    if progress:
        progress.report(0)
    if client := current_client():
        values = _compute_on(client, graph, keys, progress, per_block)
    else:
        with _counting(progress, set(per_block)) if progress else contextlib.nullcontext():
            values = list(_scheduler()(graph, keys))
    if progress:
        progress.report(progress.blocks)
    return values


def worker_timeout() -> float:
    return parse_timedelta(dask.config.get(WORKER_TIMEOUT_KEY, WORKER_TIMEOUT))


@contextlib.contextmanager
def keeping_a_worker() -> Iterator[None]:
    """Make an adaptive cluster start a worker, and keep one until the context ends.

    It starts none until a task is waiting, and retires the last one unless that holds a result.
    """
    client = current_client()
    if not client:
        yield
        return
    try:
        # A built-in function, which also runs where dwkmeans is missing.
        placeholder = client.submit(bytes, 1, key=f"dwkmeans-placeholder-{uuid.uuid4().hex}")
    except Exception as error:  # Dask has several for a scheduler that is gone
        raise ClusterError(f"The scheduler went away ({error}).") from error
    try:
        yield
    finally:
        placeholder.release()


def wait_for_workers(client: Client) -> None:
    """Dask by itself would wait for ever."""
    if _has_workers(client):
        return
    timeout = worker_timeout()
    deadline = time.monotonic() + timeout
    with keeping_a_worker():
        while not _has_workers(client):
            if time.monotonic() > deadline:
                raise ClusterError(
                    f"The cluster has had no workers for {timeout:g} s. Start some, or wait longer with "
                    f"--wait (in Python, the Dask setting {WORKER_TIMEOUT_KEY})."
                )
            time.sleep(POLL_SECONDS)


def _has_workers(client: Client) -> bool:
    try:
        return bool(client.nthreads())
    except Exception as error:  # Dask has several for a scheduler that is gone
        raise ClusterError(f"The scheduler went away ({error}).") from error


def _counting(progress: Progress, tasks: set[Key]) -> Callback:
    ended = itertools.count(1)

    def count(key: Key, *_: Any) -> None:
        if key in tasks:
            progress.report_share(next(ended) / len(tasks))

    return Callback(posttask=count)


def _compute_on(
    client: Client, graph: Mapping[Key, Any], keys: list[Key], progress: Progress | None, per_block: Sequence[Key]
) -> list[Any]:
    import distributed

    if is_inside_task():  # whose thread only `get` frees
        return list(client.get(graph, keys))
    watched = [*per_block[:: -(-len(per_block) // MOST_WATCHED) or 1]] if progress else []
    wanted, pending = client.get(graph, [keys, watched], sync=False)
    try:
        while not any(future.status == "error" for future in wanted):
            with contextlib.suppress(TimeoutError):
                distributed.wait(wanted, timeout=POLL_SECONDS)
                break
            wait_for_workers(client)
            if progress and watched:
                pending = [future for future in pending if not future.done()]  # frees their results
                progress.report_share(1 - len(pending) / len(watched))
        return list(client.gather(wanted))
    except distributed.KilledWorker as error:
        raise ClusterError(
            "Workers keep dying on one block, most likely for lack of memory. Give them more. "
            "A worker that joined late also dies if it lacks dwkmeans."
        ) from error
    except (CancelledError, distributed.comm.CommClosedError) as error:
        raise ClusterError(f"The scheduler dropped the job or went away ({error}).") from error
    finally:
        for future in (*wanted, *pending):
            future.release()  # a traceback would keep them, and their data, alive
