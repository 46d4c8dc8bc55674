"""All that we use of distributed's private API. tests/test_internals.py fails if a part of it moves."""

import sys
import threading
from typing import Any

import dask.config


def is_inside_task() -> bool:
    from distributed.worker import thread_state

    return hasattr(thread_state, "key")


def forget_inherited_clients() -> None:
    """A forked child has its parent's clients without the thread that talks to the scheduler."""
    if "distributed" not in sys.modules:
        return
    from distributed.client import _current_client, _global_clients

    inherited = [key for key, client in list(_global_clients.items()) if _has_lost_thread(client)]
    for key in inherited:
        del _global_clients[key]
    if _has_lost_thread(_current_client.get()):
        _current_client.set(None)
    chosen = dask.config.get("scheduler", None)
    names_a_client = chosen in ("dask.distributed", "distributed")
    if _has_lost_thread(chosen) or (names_a_client and inherited and not _global_clients):
        dask.config.set(scheduler=None)


def _has_lost_thread(client: Any) -> bool:
    if getattr(client, "status", None) != "running":
        return False
    owner = client.loop.asyncio_loop._thread_id
    return owner not in {thread.ident for thread in threading.enumerate()}
