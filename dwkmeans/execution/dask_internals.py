"""All that we use of Dask's private API. tests/test_internals.py fails if a part of it moves."""

import threading
from collections.abc import Callable
from typing import Any

import dask.base
import dask.threaded


def chosen_scheduler() -> Callable[..., Any] | None:
    """The `get` of the current client, or of the scheduler that Dask's settings name."""
    return dask.base.get_scheduler()


def forget_inherited_pools() -> None:
    """A forked child has its parent's thread pools without their threads. Dask makes new ones when it finds none."""
    pools = [dask.threaded.default_pool]
    pools += [pool for by_size in list(dask.threaded.pools.values()) for pool in list(by_size.values())]
    if any(_has_lost_threads(pool) for pool in pools if pool):
        dask.threaded.default_pool = None
        dask.threaded.pools.clear()
        dask.threaded.pools_lock = threading.Lock()  # a thread of the parent may have held it


def _has_lost_threads(pool: Any) -> bool:
    return not pool._shutdown and not all(thread.is_alive() for thread in list(pool._threads))
