"""All that we use of Numba's private API. tests/test_internals.py fails if a part of it moves."""

import contextlib
import logging
import pickle
import zlib
from collections.abc import Callable
from typing import Any

import numba
from numba.core.caching import FunctionCache
from numba.core.cgutils import get_or_insert_function, unpack_tuple
from numba.core.serialize import dumps

__all__ = ["array_data", "get_or_insert_function", "kernel", "step", "unpack_tuple"]

logger = logging.getLogger(__name__)

# Without reference counts, a call that passes arrays costs no atomic operations. A division has no check for 0.
_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


def step(function: Callable[..., Any]) -> Any:
    """A part of a kernel, which is inlined there. Python cannot call it."""
    return numba.njit(no_cpython_wrapper=True, forceinline=True, **_OPTIONS)(function)


def kernel(function: Callable[..., Any]) -> Any:
    """A compiled function that releases the GIL, and is cached on disk where that works."""
    compiled = numba.njit(nogil=True, **_OPTIONS)(function)
    with contextlib.suppress(RuntimeError, OSError):  # no folder is writable, as on many cluster nodes
        compiled._cache = _OptionalCache(function)
    return compiled


def array_data(context: Any, builder: Any, kind: Any, array: Any) -> Any:
    """The pointer to an array's first element."""
    return context.make_array(kind)(context, builder, array).data


class _OptionalCache(FunctionCache):
    """A cache only saves time, so whatever goes wrong with it costs a compilation and no more."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file: Any = _CheckedFiles(self._cache_file)

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return super().load_overload(signature, context)
        except Exception as error:  # a damaged pickle can raise anything
            logger.debug("Cannot load a kernel from %s: %r", self.cache_path, error)
        with contextlib.suppress(OSError):
            self.flush()  # a damaged index would also stop the new kernel from being saved
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        try:
            super().save_overload(signature, compiled)
        except Exception as error:  # saving reads the index too
            logger.debug("Cannot save a kernel in %s: %r", self.cache_path, error)


class _CheckedFiles:
    """Gives each saved kernel a checksum and a label, since wrong machine code crashes rather than raises.

    Numba writes the index first. If the disk fills up then, the index points at some older kernel's file.
    """

    def __init__(self, files: Any) -> None:
        self._files = files
        self._origin = (numba.__version__, files._source_stamp)

    def save(self, key: Any, code: Any) -> None:
        content = dumps(((self._origin, key), code))
        self._files.save(key, (zlib.crc32(content), content))

    def load(self, key: Any) -> Any:
        saved = self._files.load(key)
        if saved is None:
            return None
        checksum, content = saved
        if zlib.crc32(content) != checksum:
            return None
        label, code = pickle.loads(content)
        return code if label == (self._origin, key) else None

    def flush(self) -> None:
        self._files.flush()
