"""Where a Zarr array or group lies, and what that kind of place can tell of its chunks."""

import asyncio
import hashlib
import itertools
import math
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import zarr
from fsspec.implementations.asyn_wrapper import AsyncFileSystemWrapper
from zarr.storage import FsspecStore, LocalStore, ZipStore

from dwkmeans.errors import InputError
from dwkmeans.sources.arrays.zarr import web as zarr_web
from dwkmeans.sources.arrays.zarr.internals import get, sync
from dwkmeans.sources.arrays.zarr.place import find_zipped, has_metadata
from dwkmeans.sources.arrays.zarr.stores import ArchiveStore, BlockingStore, CheckedStore, WebStore
from dwkmeans.storage.locations import ZARR_MARKERS, Location, digest, redact

#: Chunks of an array on a web server whose headers a watch compares.
WATCHED_CHUNKS = 32
KEYS_AT_ONCE = 64
UNLISTED = "unlisted"  # the stamp of a folder whose files may be read and not listed
UNREADABLE = (ValueError, KeyError, TypeError, FileNotFoundError, zipfile.BadZipFile)


@dataclass(frozen=True, repr=False)
class Address:
    """In a store with no files that we could look at, such as one in memory."""

    store: Any
    path: str  # in the store
    root: Any = None  # the Location of the store, in the subclasses

    def __repr__(self) -> str:
        return f"{self.root or self.store.name}/{self.path}".rstrip("/")

    def __truediv__(self, name: str) -> Address:
        return replace(self, path=self.key(name))

    def key(self, name: str) -> str:
        return f"{self.path}/{name}".strip("/")

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2] or (self.root.name if self.root else "")

    @property
    def parent(self) -> Address | None:
        return replace(self, path=self.path.rpartition("/")[0]) if self.path else None

    @property
    def folder(self) -> str | None:
        """On this machine's disk, where chunks are read with no store between."""
        return None

    def open(self, zarr_format: Any = None) -> Any:
        options: Any = {"path": self.path, "mode": "r", "zarr_format": zarr_format}
        try:
            return zarr.open(self.store, **options)
        except InputError:
            raise
        except UNREADABLE as error:
            with suppress(*UNREADABLE):  # consolidated metadata may be at fault, where each array's own is sound
                return zarr.open_group(self.store, use_consolidated=False, **options)
            raise InputError(f"{self} is not a Zarr store that can be read: {redact(str(error))}") from error

    def is_node(self) -> bool:
        return any(sync(self.store.exists(self.key(name))) for name in ZARR_MARKERS)

    def place(self, array: zarr.Array) -> Location | None:
        """What a worker must be able to see."""
        return None

    def absent(self, array: zarr.Array) -> list[str]:
        keys = list(chunk_keys(array))
        return [key for key, is_there in zip(keys, self.exist(keys), strict=True) if not is_there]

    def exist(self, keys: Sequence[str]) -> list[bool]:
        async def ask(batch: Sequence[str]) -> list[bool]:
            return await asyncio.gather(*(self.store.exists(self.key(key)) for key in batch))

        starts = range(0, len(keys), KEYS_AT_ONCE)
        return [answer for start in starts for answer in sync(ask(keys[start : start + KEYS_AT_ONCE]))]

    def fingerprint(self, array: zarr.Array) -> str:
        """Only the content tells such arrays apart."""
        content = hashlib.sha256(repr(array.metadata.to_dict()).encode())
        for key in chunk_keys(array):
            raw = sync(get(self.store, self.key(key)))
            content.update(repr((key, raw is not None and len(raw))).encode())
            content.update(raw or b"")
        return content.hexdigest()

    def stamper(self, array: zarr.Array) -> Any:
        """A small function whose result changes with the array's files, if it has any. It reads no chunk."""
        return None


class FolderAddress(Address):
    @property
    def parent(self) -> Address | None:
        return super().parent or (_folder(self.root.parent) if self.root.parent != self.root else None)

    @property
    def folder(self) -> str | None:
        return self._place.path if self.root.is_local else None

    @property
    def _place(self) -> Location:
        return self.root / self.path if self.path else self.root

    def is_node(self) -> bool:
        return has_metadata(self._place)

    def place(self, array: zarr.Array) -> Location:
        return self._place

    def absent(self, array: zarr.Array) -> list[str]:
        prefix = f"{self._place.path.strip('/')}/".lstrip("/")
        present: set[str] = set()
        with self.root.one_at_a_time(), suppress(PermissionError):
            present = {path.lstrip("/").removeprefix(prefix) for path in self._place.files()}
        if not present & {"zarr.json", ".zarray"}:  # it cannot be listed, so every chunk must be there
            return []
        return [key for key in chunk_keys(array) if key not in present]

    def fingerprint(self, array: zarr.Array) -> str:
        stamp = _stamp(self._place)
        return super().fingerprint(array) if stamp == UNLISTED else stamp

    def stamper(self, array: zarr.Array) -> Any:
        return partial(_stamp, self._place)


class ZipAddress(Address):
    def place(self, array: zarr.Array) -> Location:
        return self.root

    def absent(self, array: zarr.Array) -> list[str]:
        present = set(self.store.zip.namelist())
        return [key for key in chunk_keys(array) if self.key(key) not in present]

    def fingerprint(self, array: zarr.Array) -> str:
        members = self.store.zip.infolist()
        return digest([self.path, *((member.filename, member.file_size, member.CRC) for member in members)])

    def stamper(self, array: zarr.Array) -> Any:
        return partial(_stamp, self.root)


class WebAddress(Address):
    """No listing is trusted, since most servers give none. Each chunk is asked for by name."""

    @property
    def parent(self) -> Address | None:
        above = zarr_web.above(self.root)
        return super().parent or (_folder(above) if above else None)

    def is_node(self) -> bool:
        return has_metadata(self._file(""))

    def place(self, array: zarr.Array) -> Location:
        return self._file("zarr.json" if array.metadata.zarr_format == 3 else ".zarray")

    def exist(self, keys: Sequence[str]) -> list[bool]:
        return [version is not None for version in zarr_web.versions([self._file(key) for key in keys])]

    def fingerprint(self, array: zarr.Array) -> str:
        versions = zarr_web.versions([self._file(key) for key in chunk_keys(array)])
        if all(version is None or "ETag" in version for version in versions):
            return digest([str(self), array.metadata.to_dict(), versions])
        return super().fingerprint(array)  # Last-Modified counts whole seconds, and may be left out

    def stamper(self, array: zarr.Array) -> Any:
        keys = list(chunk_keys(array))
        stride = max(math.ceil(len(keys) / WATCHED_CHUNKS), 1)
        return partial(_web_stamp, [self.place(array), *map(self._file, keys[::stride])])

    def _file(self, name: str) -> Location:
        key = self.key(name)
        return self.root / key if key else self.root


def address_of_path(place: Location) -> Address:
    if zipped := find_zipped(place):
        archive, path = zipped
        return ZipAddress(ArchiveStore(archive), path, archive)
    return _folder(place)


def address_of_node(node: zarr.Array | zarr.Group) -> Address:
    """By absolute paths, since a relative one would mean another place on a worker."""
    store = node.store
    if isinstance(store, LocalStore):
        return _folder(Location.of(store.root.absolute())) / node.path
    if isinstance(store, ZipStore) and store.path and (store.read_only or zipfile.is_zipfile(store.path)):
        archive = Location.of(store.path.absolute())
        return ZipAddress(ArchiveStore(archive), node.path, archive)
    # A reference filesystem only points into other files, and knows nothing of their versions.
    if isinstance(store, FsspecStore) and "reference" not in store.fs.protocol:
        fs = _blocking(store.fs)
        return _folder(Location(fs, fs.get_mapper(store.path).root)) / node.path
    return Address(CheckedStore(store, redact(str(store))), node.path)


def chunk_keys(array: zarr.Array) -> Iterator[str]:
    """Of the stored chunks or shards, below the array's own path."""
    steps = array.shards or array.chunks
    counts = (math.ceil(size / max(step, 1)) for size, step in zip(array.shape, steps, strict=True))
    return map(array.metadata.encode_chunk_key, itertools.product(*map(range, counts)))


def _folder(place: Location) -> Address:
    if place.is_web:
        return WebAddress(CheckedStore(WebStore(place), str(place)), "", place)
    is_blocking = not (place.is_local or place.fs.async_impl)
    return FolderAddress(BlockingStore(place) if is_blocking else place.zarr_store(read_only=True), "", place)


def _blocking(fs: Any) -> Any:
    """The same filesystem, for use outside zarr-python's event loop."""
    if isinstance(fs, AsyncFileSystemWrapper):
        return fs.sync_fs
    fresh = {"asynchronous": False, "skip_instance_cache": True, "use_listings_cache": False}
    return type(fs)(*fs.storage_args, **fs.storage_options | fresh)


def _stamp(place: Location) -> str:
    try:
        with place.one_at_a_time():
            return place.fingerprint()
    except FileNotFoundError:
        return "absent"
    except PermissionError:
        return UNLISTED


def _web_stamp(files: list[Location]) -> str:
    return digest(zarr_web.versions(files))
