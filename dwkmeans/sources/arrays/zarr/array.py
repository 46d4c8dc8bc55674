"""Reads a Zarr array chunk by chunk, so that a lost or damaged chunk is an error that names it.

zarr-python reads a missing chunk as the fill value. Plain chunks are also decoded here, straight into
the block and on the task's own thread, which is 1.3 to 2.5 times as fast; other codecs go through it.
"""

import asyncio
import itertools
import logging
import math
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numcodecs
import numpy as np
import zarr
from zarr.abc.store import RangeByteRequest
from zarr.storage import MemoryStore

from dwkmeans.errors import InputError
from dwkmeans.sources.arrays.variable import Region
from dwkmeans.sources.arrays.zarr.address import Address, address_of_node
from dwkmeans.sources.arrays.zarr.internals import get, sync
from dwkmeans.sources.columns import is_number
from dwkmeans.sources.rows import CompressedChunks
from dwkmeans.sources.watch import changed
from dwkmeans.storage.locations import unreadable

logger = logging.getLogger(__name__)

#: Bytes of chunks that are fetched from a remote store at once.
FETCH_BYTES = 32 << 20
BLOSC_SIZE_FIELD = slice(12, 16)


class Piece(NamedTuple):
    """The part of a region that lies in one stored chunk or shard."""

    key: str
    in_chunk: Region
    in_array: Region
    in_block: Region


class PlainCodec(NamedTuple):
    compressor: Any  # of numcodecs, or None
    dtype: np.dtype
    order: Any

    def decode(self, raw: bytes, shape: tuple[int, ...], target: np.ndarray, part: Region) -> None:
        if isinstance(self.compressor, numcodecs.Blosc) and int.from_bytes(raw[BLOSC_SIZE_FIELD], "little") != len(raw):
            raise ValueError("its length is not the one in its header")  # Blosc would read past the end
        fits = target.shape == shape and target.dtype == self.dtype and self.order == "C" and target.flags.c_contiguous
        if fits and isinstance(self.compressor, numcodecs.Zstd) and _zstd_size(raw) == target.nbytes:
            self.compressor.decode(raw, target)
        else:
            decoded = self.compressor.decode(raw) if self.compressor else raw
            target[...] = np.frombuffer(decoded, self.dtype).reshape(shape, order=self.order)[part]


class ZarrArray:
    def __init__(self, array: zarr.Array, address: Address | None, *, strict: bool) -> None:
        """`array` is opened at `address`, if that is given."""
        if address is None:
            address = address_of_node(array)
            array = address.open(array.metadata.zarr_format)
        self.shape, self.dtype, self._array, self._address = array.shape, array.dtype, array, address
        self.place, self._name, self._folder = address.place(array), str(address), address.folder
        self._grid = array.shards or array.chunks
        self._codec = _plain_codec(array)
        self._count = math.prod(-(-size // max(step, 1)) for size, step in zip(self.shape, self._grid, strict=True))
        self._absent = frozenset(address.absent(array))
        self._is_digested = False
        if self._absent and self.shape:  # a single value, such as a marker of the projection, is never read
            count, first = len(self._absent), min(self._absent)
            news = f"{count:,} of the {self._count:,} chunks of {self._name} are absent, such as {first}"
            if strict:
                raise InputError(f"{news}. Restore them, or turn strict off to read them as the fill value.")
            logger.warning("%s. They read as the fill value, %s; --strict refuses them.", news, array.fill_value)

    def __getstate__(self) -> dict[str, Any]:
        # Each copy of a store in memory takes its checksums along. They must exist before the first copy is made.
        if not self._is_digested and isinstance(getattr(self._address.store, "inner", None), MemoryStore):
            self.fingerprint()
        return self.__dict__

    def read(self, region: Region) -> np.ndarray:
        wanted = [
            np.arange(*part.indices(size)) if isinstance(part, slice) else part
            for part, size in zip(region, self.shape, strict=True)
        ]
        block = np.empty([len(indices) for indices in wanted], self.dtype)
        pieces = []
        for piece in self._pieces(wanted):
            if piece.key in self._absent:
                block[piece.in_block] = self._fill(piece.key)
            else:
                pieces.append(piece)
        fetched = self._fetch([piece.key for piece in pieces])
        for piece in pieces:
            try:
                if self._codec:
                    self._codec.decode(next(fetched), self._grid, block[piece.in_block], piece.in_chunk)
                    continue
                block[piece.in_block] = self._array.oindex[piece.in_array]
                self._check_whole(piece.key)
            except* Exception as errors:  # each codec has errors of its own, and zarr-python groups them
                error = _first(errors)
                if isinstance(error, MemoryError | InputError):
                    raise error from None
                raise unreadable(f"Chunk {piece.key} of {self._name}", error) from error
        return block

    def row_chunks(self, axis: int, slice_rows: int) -> CompressedChunks:
        return CompressedChunks(
            self._name,
            rows=self._array.chunks[axis] * slice_rows,
            shard_rows=self._grid[axis] * slice_rows,
            decoded_bytes=math.prod(self._array.chunks) * self.dtype.itemsize,
        )

    def fingerprint(self) -> str:
        self._is_digested = True
        return self._address.fingerprint(self._array)

    def lost_chunk(self) -> str | None:
        """One that was there when the array was opened, and is gone."""
        with suppress(OSError):
            for key in self._address.absent(self._array):
                if key not in self._absent:
                    return f"Chunk {key} of {self._name}"
        return None

    def facts(self) -> dict[str, str]:
        chunks = f"{self._count:,} of {' × '.join(map(str, self._grid))}, {len(self._absent):,} absent"
        return {
            "format": f"Zarr {self._array.metadata.zarr_format}",
            "shards" if self._array.shards else "chunks": chunks,
        }

    def _fill(self, key: str) -> Any:
        """What an absent chunk reads as. With no files to watch, only this notices that it has been written."""
        if not self.place and any(self._address.exist([key])):
            raise changed(f"Chunk {key} of {self._name}")
        return np.zeros((), self.dtype) if self._array.fill_value is None else self._array.fill_value

    def _check_whole(self, key: str) -> None:
        """zarr-python also reads an empty shard as the fill value, and chunks past the end of a shard."""
        path = self._array.store_path / key
        size, needed = sync(path.store.getsize(path.path)), 1
        codec: Any = self._array.shards and self._array.metadata.codecs[0]  # type: ignore[union-attr]
        if size and codec and codec.to_dict()["configuration"].get("index_location") == "start":
            length = 16 * math.prod(self._grid) // math.prod(self._array.chunks)
            index: Any = sync(get(path.store, path.path, RangeByteRequest(0, length)))
            spans = np.frombuffer(index, "<i8").reshape(-1, 2)  # an absent chunk has −1 twice
            needed = spans.sum(axis=1).max()
        if size < needed:
            raise ValueError("it ends too soon")

    def _pieces(self, wanted: list[np.ndarray]) -> Iterator[Piece]:
        for parts in itertools.product(
            *(_split(indices, step) for indices, step in zip(wanted, self._grid, strict=True))
        ):
            coords, *regions = zip(*parts, strict=True)
            yield Piece(self._array.metadata.encode_chunk_key(coords), *regions)

    def _fetch(self, keys: list[str]) -> Iterator[bytes]:
        if self._folder:
            yield from (Path(self._folder, key).read_bytes() for key in keys)
            return

        async def get_all(batch: list[str]) -> list[bytes | None]:
            return await asyncio.gather(*(get(self._address.store, self._address.key(key)) for key in batch))

        step = min(max(FETCH_BYTES // (math.prod(self._grid) * self.dtype.itemsize), 1), 64)
        for start in range(0, len(keys), step):
            for content in sync(get_all(keys[start : start + step])):
                if content is None:
                    raise FileNotFoundError
                yield content


def _first(error: Exception) -> Exception:
    return _first(error.exceptions[0]) if isinstance(error, ExceptionGroup) else error


def _split(indices: np.ndarray, step: int) -> Iterator[tuple[int, Any, Any, slice]]:
    """Sorted indices along one axis by chunk: its number, and their place in it, the array and the block."""
    chunks = np.arange(indices[0] // step, indices[-1] // step + 2)
    for chunk, (start, stop) in zip(
        chunks.tolist(), itertools.pairwise(indices.searchsorted(chunks * step).tolist()), strict=False
    ):
        own, corner = indices[start:stop], chunk * step
        if len(own) and own[-1] - own[0] == len(own) - 1:
            first, end = int(own[0]), int(own[-1]) + 1
            yield chunk, slice(first - corner, end - corner), slice(first, end), slice(start, stop)
        elif len(own):
            yield chunk, own - corner, own, slice(start, stop)


def _plain_codec(array: zarr.Array) -> PlainCodec | None:
    """How to decode a chunk that is only numbers, compressed at most once."""
    if array.filters or array.shards or not is_number(array.dtype) or len(array.compressors) > 1:
        return None
    metadata: Any = array.metadata
    if metadata.zarr_format == 2:
        return PlainCodec(metadata.compressor, array.dtype, metadata.order)
    serializer, *compressors = (codec.to_dict() for codec in metadata.codecs)
    name = compressors[0]["name"] if compressors else None
    if serializer["name"] != "bytes" or name not in (None, "zstd", "blosc", "gzip"):
        return None
    is_big = serializer.get("configuration", {}).get("endian") == "big"
    return PlainCodec(name and numcodecs.get_codec({"id": name}), array.dtype.newbyteorder(">" if is_big else "<"), "C")


def _zstd_size(frame: bytes) -> int | None:
    """The decoded size in a frame's header (RFC 8878). Decoding a smaller one would leave the block part unset."""
    flags = frame[4]
    start = 5 + (not flags & 0x20) + (0, 1, 2, 4)[flags & 3]
    width = (0, 2, 4, 8)[flags >> 6]
    return int.from_bytes(frame[start : start + width], "little") + 256 * (width == 2) if width else None
