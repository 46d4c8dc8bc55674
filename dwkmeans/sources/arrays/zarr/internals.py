"""All that we use of zarr-python beyond its public interface. tests/test_array_internals.py notices a move."""

from typing import Any

from zarr.core.buffer import default_buffer_prototype
from zarr.core.sync import sync

__all__ = ["get", "sync"]


async def get(store: Any, key: str, byte_range: Any = None) -> bytes | None:
    """What a store holds under `key`, or None if it is absent."""
    buffer = await store.get(key, default_buffer_prototype(), byte_range)
    return None if buffer is None else buffer.to_bytes()
