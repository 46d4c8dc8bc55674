"""Holds BLAS to one thread. The limit is usually the whole process's, so fits on several threads must share it."""

import contextlib
import threading
from collections.abc import Iterator
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

from dwkmeans.execution.forks import after_fork


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


class _Keeper(threading.Thread):
    """Holds the limit for all fits: any of them may end first, and only the thread that set it can restore it."""

    def __init__(self) -> None:
        super().__init__(name="dwkmeans-blas", daemon=True)
        self.ready, self.released = threading.Event(), threading.Event()
        self.limit: Any = None

    def run(self) -> None:
        try:
            with _blas().limit(limits=1) as self.limit:
                self.ready.set()
                self.released.wait()
        finally:
            self.ready.set()


class _SharedLimit:
    """The first holder starts a keeper, and the last one ends it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._holders = 0
        self._keeper: _Keeper | None = None

    @contextlib.contextmanager
    def held(self) -> Iterator[None]:
        with contextlib.ExitStack() as stack:
            with self._lock:
                self._holders += 1
                stack.callback(self._leave)
                if not self._keeper:
                    self._keeper = _Keeper()
                    self._keeper.start()
                self._keeper.ready.wait()
            with _blas().limit(limits=1):  # MKL, and a BLAS on OpenMP, have a limit for each thread
                yield

    def _leave(self) -> None:
        with self._lock:
            self._holders -= 1
            if self._keeper and not self._holders:
                keeper, self._keeper = self._keeper, None
                keeper.released.set()
                keeper.join()

    def forget_parent(self) -> None:
        """The fits that held the limit do not go on in a forked child."""
        if self._keeper and self._keeper.limit:
            with self._keeper.limit:  # leaving it restores the number of threads
                pass
        self._lock, self._holders, self._keeper = threading.Lock(), 0, None


_limit = _SharedLimit()
after_fork(_limit.forget_parent)
one_blas_thread = _limit.held
