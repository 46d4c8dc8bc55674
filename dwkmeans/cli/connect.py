"""Where a command runs: on threads, on worker processes of its own, or on a cluster that it joins."""

import contextlib
import logging
import multiprocessing.resource_tracker
import os
import signal
import sys
import time
from collections.abc import Iterator
from typing import Any

import dask.config
from dask.system import CPU_COUNT
from dask.utils import parse_bytes

from dwkmeans.errors import ClusterError, InputError
from dwkmeans.execution.scheduling import (
    POLL_SECONDS,
    WORKER_TIMEOUT_KEY,
    keeping_a_worker,
    wait_for_workers,
    worker_timeout,
)

logger = logging.getLogger(__name__)

LOOPBACK = "127.0.0.1"
#: Shorter than the wait for workers, which may sit in a queue: silence here is more often a wrong address.
CONNECT_SECONDS = 30


def _joins_a_cluster(options: dict[str, Any]) -> bool:
    given = options.get("scheduler") or options.get("scheduler_file")
    return bool(given or ("workers" not in options and dask.config.get("scheduler-address", None)))


@contextlib.contextmanager
def connected(options: dict[str, Any]) -> Iterator[None]:
    if sum(bool(options.get(name)) for name in ("workers", "scheduler", "scheduler_file")) > 1:
        raise InputError("Give only one of --workers, --scheduler and --scheduler-file.")
    if "memory_limit" in options and not options.get("workers"):
        raise InputError("--memory-limit is for the processes that --workers starts. Give --workers too.")
    with contextlib.ExitStack() as stack:
        if "wait" in options:
            stack.enter_context(dask.config.set({WORKER_TIMEOUT_KEY: options["wait"]}))
        if options.get("workers") or _joins_a_cluster(options):
            client = _start(options, stack) if options.get("workers") else _join(options, stack)
            stack.enter_context(keeping_a_worker())
            if not client.nthreads():
                logger.info("Waiting up to %g s for a worker", worker_timeout())
            wait_for_workers(client)
            threads = client.nthreads()
            logger.info("Running on %d worker(s) with %d thread(s)", len(threads), sum(threads.values()))
        yield


def _start(options: dict[str, Any], stack: contextlib.ExitStack) -> Any:
    import distributed

    limit = options.get("memory_limit")
    try:
        limit = parse_bytes(limit) if limit else "auto"
    except ValueError:
        raise InputError(f"--memory-limit must be a size such as 2GB; got {limit!r}.") from None
    _hush_dask()
    with _deaf_to_ctrl_c():
        cluster = distributed.LocalCluster(
            n_workers=options["workers"],
            threads_per_worker=max(CPU_COUNT // options["workers"], 1),
            memory_limit=limit,
            host=LOOPBACK,
            dashboard_address=f"{LOOPBACK}:0",
            worker_dashboard_address=None,
            scheduler_kwargs={"dashboard": False},
            silence_logs=logging.CRITICAL + 1,
        )
        stack.enter_context(cluster)
    return stack.enter_context(distributed.Client(cluster))


@contextlib.contextmanager
def _deaf_to_ctrl_c() -> Iterator[None]:
    """Workers inherit this, so that Ctrl-C reaches us alone and we stop them in order."""
    if sys.platform == "win32":
        yield
        return
    multiprocessing.resource_tracker.ensure_running()  # its start would lift the block
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _join(options: dict[str, Any], stack: contextlib.ExitStack) -> Any:
    import distributed

    _hush_dask()
    file, timeout = options.get("scheduler_file"), worker_timeout()
    address = None if file else options.get("scheduler") or dask.config.get("scheduler-address")
    logger.info("Joining the cluster at %s", file or address)
    deadline = time.monotonic() + timeout
    while file and not (os.path.exists(file) and os.path.getsize(file)):  # Dask would wait for ever
        if time.monotonic() > deadline:
            raise ClusterError(
                f"The scheduler file {file} did not appear in {timeout:g} s. Start the scheduler, or raise --wait."
            )
        time.sleep(POLL_SECONDS)
    try:
        with dask.config.set({"scheduler-address": None}):
            client = distributed.Client(address, scheduler_file=file, timeout=options.get("wait", CONNECT_SECONDS))
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise ClusterError(
            f"Cannot join the scheduler at {file or address}: {error}. "
            "Check the address and Dask's TLS settings, or raise --wait."
        ) from error
    return stack.enter_context(client)


def _hush_dask() -> None:
    """Its logs repeat, with tracebacks, the errors that reach us anyway."""
    logging.getLogger("distributed").setLevel(logging.CRITICAL + 1)
    for name in [*logging.root.manager.loggerDict]:
        if name.startswith(("distributed.", "tornado", "asyncio")):
            logging.getLogger(name).setLevel(logging.CRITICAL + 1)
